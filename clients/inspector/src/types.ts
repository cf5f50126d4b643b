export type { Omission } from "../../typescript/src/gen/contextd/v1/assemble.js";
export type { Finding, Holdout } from "../../typescript/src/gen/contextd/v1/audit.js";
export type { Call, GetCallResponse, Source } from "../../typescript/src/gen/contextd/v1/calls.js";
export type { Memory } from "../../typescript/src/gen/contextd/v1/memory.js";
export type { Message } from "../../typescript/src/gen/contextd/v1/message.js";
export type { CallTotals, SessionInfo } from "../../typescript/src/gen/contextd/v1/session.js";

export interface SessionKey {
  userId: string;
  sessionId: string;
}
