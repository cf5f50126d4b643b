import { ContextdError } from "./errors.js";
import { ContextServiceDefinition } from "./gen/contextd/v1/service.js";

type Methods = typeof ContextServiceDefinition.methods;
export type Method = keyof Methods;
export type RequestOf<M extends Method> = Parameters<Methods[M]["requestType"]["fromPartial"]>[0];
export type ReplyOf<M extends Method> = ReturnType<Methods[M]["responseType"]["fromJSON"]>;

export interface ApiOptions {
  /** The server's HTTP port. Default: http://127.0.0.1:8787. */
  url?: string;
  apiKey?: string;
  /** For each call. Default: 30,000. */
  timeoutMs?: number;
}

interface Codec {
  fromPartial(fields: unknown): unknown;
  toJSON(message: unknown): unknown;
}

/** Makes one call of the JSON API. Every field of the reply is filled, with its default if need be. */
export async function callApi<M extends Method>(
  options: ApiOptions,
  method: M,
  request: RequestOf<M>,
): Promise<ReplyOf<M>> {
  const { url = "http://127.0.0.1:8787", apiKey, timeoutMs = 30_000 } = options;
  const { name, requestType, responseType } = ContextServiceDefinition.methods[method];
  const codec: Codec = requestType;
  let response: Response;
  let text: string;
  try {
    response = await fetch(`${url.replace(/\/$/, "")}/${ContextServiceDefinition.fullName}/${name}`, {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        "Connect-Timeout-Ms": String(timeoutMs),
        ...(apiKey ? { Authorization: `Bearer ${apiKey}` } : {}),
      },
      body: JSON.stringify(codec.toJSON(codec.fromPartial(request))),
      signal: AbortSignal.timeout(timeoutMs),
    });
    text = await response.text();
  } catch (cause) {
    if (cause instanceof DOMException && cause.name === "TimeoutError")
      throw new ContextdError("deadline_exceeded", `${url} did not answer in ${timeoutMs} ms`, { cause });
    throw new ContextdError("unavailable", `no server answers at ${url}`, { cause });
  }
  if (!response.headers.get("Content-Type")?.startsWith("application/json"))
    throw new ContextdError("unavailable", `${url} answered ${response.status}, and not as contextd does`);
  const body = JSON.parse(text);
  if (!response.ok) throw new ContextdError(body.code, body.message);
  return responseType.fromJSON(body) as ReplyOf<M>;
}
