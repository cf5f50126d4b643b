import { type ApiOptions, callApi, type Method, type ReplyOf, type RequestOf } from "./api.js";
import { ContextdError } from "./errors.js";
import { Session, type SessionOptions } from "./session.js";

export type ClientOptions = ApiOptions;

const RETRY_PAUSES_MS = [100, 400, 1500];

// An edge runtime has no `process`.
const variable = (name: string): string | undefined =>
  (globalThis as { process?: { env?: Record<string, string | undefined> } }).process?.env?.[name]?.trim() || undefined;

export class Client {
  readonly #options: ApiOptions;

  /** The defaults are CONTEXTD_URL and CONTEXTD_API_KEY. */
  constructor({
    url = variable("CONTEXTD_URL"),
    apiKey = variable("CONTEXTD_API_KEY"),
    timeoutMs,
  }: ClientOptions = {}) {
    this.#options = { url, apiKey, timeoutMs };
  }

  /** Calls any RPC, as in `call("putAgent", { agentId, agent })`. It tries again while the server is unavailable. */
  async call<M extends Method>(method: M, request: RequestOf<M>): Promise<ReplyOf<M>> {
    for (const pause of RETRY_PAUSES_MS) {
      try {
        return await callApi(this.#options, method, request);
      } catch (error) {
        if (!(error instanceof ContextdError) || error.code !== "unavailable") throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
    return callApi(this.#options, method, request);
  }

  /** `Request` is the type of the SDK's parameters, which `context.request` is then given as. */
  session<Request = Record<string, unknown>>(
    userId: string,
    sessionId: string,
    options: SessionOptions<Request> = {},
  ): Session<Request> {
    return new Session(this, userId, sessionId, options);
  }
}
