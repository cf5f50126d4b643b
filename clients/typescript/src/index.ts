// A thin client for contextd. It converts and calls; every decision is the server's.
export type { Method, ReplyOf, RequestOf } from "./api.js";
export { Client, type ClientOptions } from "./client.js";
export { Context } from "./context.js";
export { ContextdError } from "./errors.js";
export { type AppendOptions, type AssembleOptions, type Format, Session, type SessionOptions } from "./session.js";
export { SoftLimit } from "./soft_limit.js";
