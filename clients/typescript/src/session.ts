import type { ReplyOf, RequestOf } from "./api.js";
import type { Client } from "./client.js";
import { Context } from "./context.js";

export type Format = "openai_chat" | "openai_responses" | "anthropic" | "gemini";

export interface SessionOptions<Request> {
  agentId?: string;
  model?: string;
  /** Default: "openai_chat". */
  format?: Format;
  /** Sends a request to the model, so that the model writes its own summaries. */
  summarise?: (request: Request) => Promise<unknown>;
}

/** A user's text, a message or whole response as an SDK spells it, or a list of those. */
type Said = string | object;

type Assembly = RequestOf<"assembleContext">;
type Own = "userId" | "sessionId";
type Turn = NonNullable<Assembly["turn"]>;
/** These of the turn's fields may be given by themselves. */
type TurnOptions = Pick<Turn, "doNotRemember" | "timeZone" | "scope" | "space">;

function withTurn<T extends TurnOptions & { turn?: Turn }>(options: T) {
  const { doNotRemember, timeZone, scope, space, turn, ...rest } = options;
  const given = Object.entries({ doNotRemember, timeZone, scope, space }).filter(([, value]) => value !== undefined);
  return { ...rest, turn: given.length > 0 ? { ...Object.fromEntries(given), ...turn } : turn };
}

/** AssembleContextRequest's fields. `params` is for the provider. */
export type AssembleOptions = Omit<Assembly, Own | "model" | "format"> & TurnOptions & { params?: object };
/** AppendTurnRequest's fields, but `usage` is the SDK's own object. */
export type AppendOptions = Omit<RequestOf<"appendTurn">, Own | "usage"> & TurnOptions & { usage?: object | null };

/** One conversation: the SDKs' objects in, the next request out. */
export class Session<Request = Record<string, unknown>> {
  /** These two may change between any two calls. */
  model: string;
  format: Format;
  /** Settles when the summary that is being written has been stored. An edge runtime should wait for it. */
  summarised: Promise<void> = Promise.resolve();

  readonly #client: Client;
  readonly #options: SessionOptions<Request>;
  // Its summary request waits until the model has answered its own request, which fills the provider's cache.
  #answering?: Context<Request>;

  constructor(
    client: Client,
    readonly userId: string,
    readonly sessionId: string,
    options: SessionOptions<Request>,
  ) {
    this.#client = client;
    this.#options = options;
    this.model = options.model ?? "";
    this.format = options.format ?? "openai_chat";
  }

  /** Stores what was said, and returns the next request. */
  async assemble(said: Said = [], options: AssembleOptions = {}): Promise<Context<Request>> {
    const { params, turn, ...fields } = withTurn(options);
    this.#startSummary();
    const reply = await this.#client.call("assembleContext", {
      ...this.#key,
      model: this.model,
      format: this.#format,
      agentId: fields.agent ? undefined : this.#options.agentId,
      ownSummaries: this.#options.summarise !== undefined,
      paramsJson: params && JSON.stringify(params),
      turn: this.#turn(said, turn),
      ...fields,
    });
    return (this.#answering = new Context<Request>(reply, this.model));
  }

  /** Stores what was said. The reply's `pendingCalls` are the tools to run. */
  async append(said: Said = [], options: AppendOptions = {}): Promise<ReplyOf<"appendTurn">> {
    const { usage, turn, ...fields } = withTurn(options);
    const usageJson = usage ? JSON.stringify(usage) : undefined;
    const reply = await this.#client.call("appendTurn", {
      ...this.#key,
      usageJson,
      turn: this.#turn(said, turn),
      ...fields,
    });
    this.#startSummary();
    return reply;
  }

  get #key(): Record<Own, string> {
    return { userId: this.userId, sessionId: this.sessionId };
  }

  get #format(): `FORMAT_${Uppercase<Format>}` {
    return `FORMAT_${this.format.toUpperCase() as Uppercase<Format>}`;
  }

  #turn(said: Said, fields: Assembly["turn"]): Assembly["turn"] {
    const typed = (text: string): object =>
      this.format === "gemini" ? { role: "user", parts: [{ text }] } : { role: "user", content: text };
    const items = [said].flat(2).map((each) => (typeof each === "string" ? typed(each) : each));
    if (items.length === 0 && !fields) return undefined;
    return {
      requestId: crypto.randomUUID(),
      format: this.#format,
      messagesJson: items.length > 0 ? JSON.stringify(items) : "",
      ...fields,
    };
  }

  #startSummary(): void {
    const [context, { summarise }] = [this.#answering, this.#options];
    const request = context?.summaryRequest;
    this.#answering = undefined;
    if (!request || !summarise) return;
    const write = async (): Promise<void> => {
      const responseJson = JSON.stringify(await summarise(request));
      const { accepted, reason } = await this.#client.call("putSummary", {
        ...this.#key,
        id: context.reply.summaryRequest?.id,
        responseJson,
      });
      if (!accepted) console.warn(`contextd: the model's summary was dropped: ${reason}`);
    };
    // The next fold quotes instead, so the conversation need not fail with it.
    this.summarised = write().catch((error) => console.warn("contextd: the model's summary failed", error));
  }
}
