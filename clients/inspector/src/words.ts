// How the API's numbers and names are put to a reader.
import type { Call } from "./types.js";

export const count = (value: number): string => value.toLocaleString("en");
export const compact = (value: number): string =>
  value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
export const percent = (part: number, whole: number): string =>
  whole > 0 ? `${Math.round((100 * part) / whole)}%` : "–";
export const plural = (value: number, noun: string, nouns = `${noun}s`): string =>
  `${count(value)} ${value === 1 ? noun : nouns}`;
export const dollars = (value: number): string =>
  value.toLocaleString("en", {
    style: "currency",
    currency: "USD",
    maximumFractionDigits: Math.abs(value) < 0.1 ? 4 : 2,
  });
export const when = (time?: Date): string =>
  time?.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) ?? "";

/** "SLOT_SYSTEM" after "SLOT_" is "system". */
export const word = (name: string, prefix: string): string =>
  name.slice(prefix.length).toLowerCase().replaceAll("_", " ");

export const SLOTS = ["system", "tools", "record", "history", "retrieved", "guidance", "task"] as const;
export type SlotName = (typeof SLOTS)[number];

/** The record of folded messages is part of the history slot, and is shown apart from it. */
export function tokensIn(call: Call, name: SlotName): number {
  if (name === "record") return call.summaryTokens;
  const tokens = call.slots.find((each) => word(each.slot, "SLOT_") === name)?.tokens ?? 0;
  return name === "history" ? tokens - call.summaryTokens : tokens;
}

const CAUSES: Record<string, string> = {
  EPOCH_CAUSE_FOLD: "a fold",
  EPOCH_CAUSE_TOOL_NEEDED: "a tool was added",
  EPOCH_CAUSE_TOOL_REVOKED: "a tool was withdrawn",
  EPOCH_CAUSE_MEMORY_DELETED: "a memory on show was deleted",
  EPOCH_CAUSE_AGENT_CHANGED: "the prompt or tools changed",
  EPOCH_CAUSE_CONTENT_REPLACED: "something already sent was replaced",
};

/** Why the provider's cache of the call before could not be used. */
export function cacheBreaks(call: Call): string[] {
  const others = ["EPOCH_CAUSE_FIRST_CALL", "EPOCH_CAUSE_CACHE_EXPIRED"];
  const causes = call.epochCauses
    .filter((cause) => (!wasOriginal(call) || call.sent === "SENT_UNCHANGED") && !others.includes(cause))
    .map((cause) => CAUSES[cause] ?? word(cause, "EPOCH_CAUSE_"));
  if (call.cacheExpired) causes.push("the cache had expired");
  // The provider may count in other tokens, so shares are compared.
  const expected = call.expectedCachedTokens / call.inputTokens;
  if (call.usage && call.usage.cachedInputTokens < (expected * call.usage.inputTokens) / 2)
    causes.push("the provider missed its cache");
  return causes;
}

export const SENT: Record<string, string> = {
  SENT_UNCHANGED: "The client's own request went out, since it needed no change.",
  SENT_SHADOW: "Shadow mode: the client's own request went out. The slots are those that contextd would have sent.",
  SENT_FALLBACK_SLOW: "Assembly was too slow, so the client's own request went out.",
  SENT_FALLBACK_REFUSED: "The provider refused the assembled request, so the client's own went out.",
  SENT_FALLBACK_CHECK: "The edited request failed the last check, so the client's own went out.",
  SENT_FALLBACK_STOPPED: "The provider kept refusing this session's edited requests, so the client's own went out.",
  SENT_FALLBACK_LOSING: "This session's edits were losing money, so the client's own request went out.",
  SENT_CACHED_ANSWER: "The answer cache had a reply, so this request was not sent.",
};

export const wasOriginal = (call: Call): boolean => !["SENT_ASSEMBLED", "SENT_CACHED_ANSWER"].includes(call.sent);

export const GATE: Record<string, string> = {
  GATE_DECISION_OPEN_CUE: "The gate opened: the request refers to the past.",
  GATE_DECISION_OPEN_EVIDENCE: "The gate opened: a memory is close to the request.",
  GATE_DECISION_OPEN_FORCED: "The gate opened: the caller asked to recall in any case.",
  GATE_DECISION_OPEN_PROFILE: "The gate opened for a profile field.",
  GATE_DECISION_OPEN_PERSONAL: "The gate opened: the reply may depend on who asks, so the person's page was sent.",
  GATE_DECISION_CLOSED_SMALL_TALK: "The gate stayed closed: the request is small talk.",
  GATE_DECISION_CLOSED_NO_EVIDENCE: "The gate stayed closed: no memory is close to the request.",
  GATE_DECISION_CLOSED_DISABLED: "The gate stayed closed: recall is off, or has no room.",
};

export const NOT_SENT: Record<string, string> = {
  OMISSION_REASON_TOOL_NOT_ROUTED: "Tools that matched the request less well than those on offer",
  OMISSION_REASON_TOOL_NOT_ALLOWED: "Tools that the caller did not allow",
  OMISSION_REASON_DOCUMENT_NOT_SELECTED: "Documents that matched less well, or had no room",
  OMISSION_REASON_DOCUMENT_EXCERPTED: "Documents of which only a passage was sent",
  OMISSION_REASON_DOCUMENT_DUPLICATE: "Documents that repeat one that was sent",
  OMISSION_REASON_RULE_NO_ROOM: "Rules that had no room",
};
