// A conversation through the package, on the OpenAI SDK. The tests run it from the packed tarball.
import { Client, type ContextdError, SoftLimit } from "contextd";
import OpenAI from "openai";

type Request = OpenAI.ChatCompletionCreateParamsNonStreaming;

const openai = new OpenAI();
const client = new Client();
const parameters = { type: "object", properties: { city: { type: "string" } } };
await client.call("putAgent", {
  agentId: "weather",
  agent: { system: "You tell the weather.", toolsJson: JSON.stringify([{ name: "get_weather", parameters }]) },
});
await client.call("putMemory", { userId: "ann", memory: { text: "Lives in 杭州.", ttl: { seconds: 3600 } } });

const session = client.session<Request>("ann", "s1", {
  agentId: "weather",
  model: "gpt-4o",
  summarise: (request) => openai.chat.completions.create(request),
});
let said: string | object[] = "What is the weather like?";
while (said.length > 0) {
  const context = await session.assemble(said);
  const reply = await openai.chat.completions.create(context.request);
  const { pendingCalls } = await session.append(reply);
  said = pendingCalls.map((call) => ({ role: "tool", tool_call_id: call.id, content: "It is 18 °C and sunny." }));
  if (said.length === 0) console.log(`${reply.choices[0]?.message.content}\n${context.slotTable()}`);
}

const limit = new SoftLimit(await session.assemble("And tomorrow?", { output: { softLimit: {} } }));
while (!limit.reached("rain ")) continue;
console.log((await session.assemble([], limit.wrapUp())).request.max_completion_tokens, "tokens for the ending");

await client
  .call("getSession", { userId: "ann", sessionId: "none" })
  .catch((error: ContextdError) => console.log(error.code));
