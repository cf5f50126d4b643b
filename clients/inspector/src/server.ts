import { useEffect, useState } from "preact/hooks";

import { callApi, type Method, type ReplyOf, type RequestOf } from "../../typescript/src/api.js";

// The key stays in this tab, and is never part of a URL.
const KEY = "contextd-key";

/** The address that the page came from, which may have a path before /ui/. */
export const serverUrl = new URL("..", location.href).href.replace(/\/$/, "");

export const hasKey = (): boolean => sessionStorage.getItem(KEY) !== null;

export function setKey(key: string | null): void {
  if (key === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, key);
  location.reload();
}

export function ask<M extends Method>(method: M, request: RequestOf<M>): Promise<ReplyOf<M>> {
  return callApi({ url: serverUrl, apiKey: sessionStorage.getItem(KEY) ?? undefined }, method, request);
}

export interface Loading<T> {
  value?: T;
  error?: Error;
  reload: () => void;
}

/** Loads again whenever `inputs` change. What was loaded for other inputs is never shown. */
export function useLoad<T>(load: () => Promise<T>, inputs: unknown): Loading<T> {
  const name = JSON.stringify(inputs);
  const [round, setRound] = useState(0);
  const [state, setState] = useState<{ name?: string; value?: T; error?: Error }>({});
  useEffect(() => {
    let wanted = true;
    load().then(
      (value) => wanted && setState({ name, value }),
      (error: Error) => wanted && setState({ name, error }),
    );
    return () => (wanted = false);
  }, [name, round]);
  return { ...(state.name === name ? state : {}), reload: () => setRound((last) => last + 1) };
}

export function useCall<M extends Method>(method: M, request: RequestOf<M>): Loading<ReplyOf<M>> {
  return useLoad(() => ask(method, request), [method, request]);
}
