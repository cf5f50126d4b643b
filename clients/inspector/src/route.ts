import { useEffect, useState } from "preact/hooks";

import type { SessionKey } from "./types.js";

export type Query = Record<string, string | number | undefined>;

/** What the part of the URL after # says, as in #/call?user=ann&session=s1&n=3. */
export interface Route {
  view: string;
  /** Empty if the URL lacks it. */
  get: (name: string) => string;
  /** The URL of the same view with these changes. */
  with: (changes: Query) => string;
}

export function link(view: string, query: Query = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return `#/${view}${pairs.length > 0 ? "?" : ""}${new URLSearchParams(pairs)}`;
}

export const userLink = (user: string, query: Query = {}): string => link("user", { user, ...query });
export const sessionLink = (key: SessionKey): string => link("session", { user: key.userId, session: key.sessionId });
/** The parameters that show one message of a conversation. */
export const atMessage = (sequence: number): Query => ({ from: Math.max(sequence - 2, 1), m: sequence });
export const messageLink = (key: SessionKey, sequence: number): string =>
  userLink(key.userId, { session: key.sessionId, ...atMessage(sequence) });
export const callLink = (key: SessionKey, n: number, query: Query = {}): string =>
  link("call", { user: key.userId, session: key.sessionId, n, ...query });

export const keyOf = (route: Route): SessionKey => ({ userId: route.get("user"), sessionId: route.get("session") });

/** A count from the URL, or 0. */
export const numberIn = (route: Route, name: string): number => Math.max(Number.parseInt(route.get(name)) || 0, 0);

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const [, view = "", text = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const query = new URLSearchParams(text);
  return {
    view,
    get: (name) => query.get(name) ?? "",
    with: (changes) => link(view, { ...Object.fromEntries(query), ...changes }),
  };
}
