// An agent with one tool. `make example-typescript` runs it.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { credentials, Metadata, type CallOptions, type ServiceError } from "@grpc/grpc-js";
import OpenAI from "openai";
import { AssembleContextRequest, Slot, type SlotUsage } from "./gen/contextd/v1/assemble.js";
import { Format } from "./gen/contextd/v1/message.js";
import { ContextServiceClient } from "./gen/contextd/v1/service.js";
import { AppendTurnRequest } from "./gen/contextd/v1/session.js";

const { CONTEXTD_SERVER, CONTEXTD_API_KEY, CONTEXTD_CA_FILE, SESSION, MODEL } = process.env;
const session = { userId: "ann", sessionId: SESSION ?? "typescript" };
const agent = { system: "You are a weather assistant.", toolsJson: readFileSync("../weather.json", "utf8") };

const contextd = new ContextServiceClient(
  CONTEXTD_SERVER ?? "127.0.0.1:50051",
  CONTEXTD_CA_FILE ? credentials.createSsl(readFileSync(CONTEXTD_CA_FILE)) : credentials.createInsecure(),
  {
    "grpc.service_config": readFileSync("../../proto/service_config.json", "utf8"),
    "grpc.max_receive_message_length": 32 << 20,
  },
);

type Done<Reply> = (error: ServiceError | null, reply: Reply) => void;

function call<Request, Reply>(
  method: (request: Request, metadata: Metadata, options: CallOptions, done: Done<Reply>) => unknown,
  request: Request,
): Promise<Reply> {
  const metadata = new Metadata();
  if (CONTEXTD_API_KEY) metadata.set("authorization", `Bearer ${CONTEXTD_API_KEY}`);
  return new Promise((resolve, reject) => {
    const done: Done<Reply> = (error, reply) => (error ? reject(error) : resolve(reply));
    method.call(contextd, request, metadata, { deadline: Date.now() + 10_000 }, done);
  });
}

// The request id makes a retry safe.
const turn = (messages: unknown) => ({ requestId: randomUUID(), messagesJson: JSON.stringify(messages) });

const getWeather = ({ city }: { city: string }): string => `It is 18 °C and sunny in ${city}.`;

async function answer(question: string): Promise<[string | null, SlotUsage[]]> {
  const openai = new OpenAI();
  const target = { ...session, agent, model: MODEL ?? "gpt-4o-mini", format: Format.FORMAT_OPENAI_CHAT };
  let messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "user", content: question }];
  for (;;) {
    const request = AssembleContextRequest.create({ ...target, turn: turn(messages) });
    const context = await call(contextd.assembleContext, request);
    if (context.cachedAnswer) return [context.cachedAnswer.text, context.slots];
    const reply = await openai.chat.completions.create(JSON.parse(context.requestJson));
    // A whole response brings its usage with it.
    const stored = await call(contextd.appendTurn, AppendTurnRequest.create({ ...session, turn: turn(reply) }));
    const { message } = reply.choices[0];
    if (!message.tool_calls?.length) return [message.content, context.slots];
    messages = stored.pendingCalls.map(({ id, argumentsJson }) => ({
      role: "tool",
      tool_call_id: id,
      content: getWeather(JSON.parse(argumentsJson)),
    }));
  }
}

const row = (name: string, ...figures: unknown[]) => name.padEnd(10) + figures.map((x) => `${x}`.padStart(7)).join("");
const [text, slots] = await answer("What is the weather in Hangzhou?");
console.log(`${text}\n${row("slot", "tokens", "budget")}`);
for (const { slot, tokens, budget } of slots) console.log(row(Slot[slot].slice(5).toLowerCase(), tokens, budget));
contextd.close();
