import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import { ContextdError } from "../../../typescript/src/errors.js";
import type { Route } from "../route.js";
import { hasKey, type Loading, setKey } from "../server.js";

/** Hands over the one field of a form, without sending the form anywhere. */
export function onValue(take: (value: string) => void): (event: JSX.TargetedSubmitEvent<HTMLFormElement>) => void {
  return (event) => {
    event.preventDefault();
    take(String(new FormData(event.currentTarget).get("value")).trim());
  };
}

function KeyForm(): JSX.Element {
  return (
    <form class="card key" onSubmit={onValue(setKey)}>
      <h2>This server needs an API key</h2>
      <p class={hasKey() ? "error" : "faint"}>
        {hasKey()
          ? "That key was not accepted."
          : "You will see what that key's tenant has stored. The key stays in this tab."}
      </p>
      <div class="row">
        <input name="value" type="password" aria-label="API key" required pattern="\s*[!-~]+\s*" />
        <button class="primary">Continue</button>
      </div>
    </form>
  );
}

export function Loaded<T>(props: { from: Loading<T>; children: (value: T) => ComponentChildren }): JSX.Element {
  const { value, error } = props.from;
  if (error instanceof ContextdError && error.code === "unauthenticated") return <KeyForm />;
  if (error)
    return (
      <p class="error" role="alert">
        {error.message}
      </p>
    );
  return value === undefined ? (
    <p class="faint" aria-busy="true">
      Loading…
    </p>
  ) : (
    <>{props.children(value)}</>
  );
}

export function Heading(props: {
  title: string;
  trail?: [string, string][];
  children?: ComponentChildren;
}): JSX.Element {
  useEffect(() => void (document.title = `${props.title} · contextd`), [props.title]);
  return (
    <div class="heading">
      <div>
        {props.trail && (
          <nav class="trail" aria-label="Breadcrumb">
            {props.trail.map(([text, href]) => (
              <a href={href}>{text}</a>
            ))}
          </nav>
        )}
        <h1>{props.title}</h1>
      </div>
      <div class="row">{props.children}</div>
    </div>
  );
}

export function Card(props: { title: string; note?: ComponentChildren; children: ComponentChildren }): JSX.Element {
  return (
    <section class="card" aria-label={props.title}>
      <h2>{props.title}</h2>
      {props.note && <p class="faint">{props.note}</p>}
      {props.children}
    </section>
  );
}

export function Stat(props: { label: string; value: string; note: string }): JSX.Element {
  return (
    <div class="card stat" role="group" aria-label={props.label}>
      <span class="faint">{props.label}</span>
      <strong>{props.value}</strong>
      <span class="faint">{props.note}</span>
    </div>
  );
}

/** A box whose text is one parameter of the URL. */
export function Search(props: { route: Route; name: string; label: string; action?: string }): JSX.Element {
  const { route, name, label } = props;
  return (
    <form
      class="row search"
      role="search"
      onSubmit={onValue((value) => (location.hash = route.with({ [name]: value, page: "" })))}
    >
      <input
        key={route.get(name)}
        name="value"
        type="search"
        aria-label={label}
        placeholder={label}
        defaultValue={route.get(name)}
      />
      <button>{props.action ?? "Search"}</button>
    </form>
  );
}

/** Without an address it is disabled, and keeps its place. */
export function LinkButton(props: { href: string | false; children: string }): JSX.Element {
  return (
    <a class="button" role="link" href={props.href || undefined} aria-disabled={!props.href}>
      {props.children}
    </a>
  );
}

export function Pager(props: { route: Route; next: string }): JSX.Element {
  return (
    <nav class="row pager" aria-label="Pages">
      {props.route.get("page") && (
        <a class="button" href={props.route.with({ page: "" })}>
          First page
        </a>
      )}
      {props.next && (
        <a class="button" href={props.route.with({ page: props.next })}>
          Next page
        </a>
      )}
    </nav>
  );
}

/** A column whose name starts with # holds figures. */
export function Table(props: { columns: string[]; rows: ComponentChildren[][]; empty: string }): JSX.Element {
  const kinds = props.columns.map((name) => (name.startsWith("#") ? "figure" : undefined));
  if (props.rows.length === 0) return <p class="faint">{props.empty}</p>;
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {props.columns.map((name, at) => (
              <th class={kinds[at]}>{name.replace("#", "")}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((cells) => (
            <tr>
              {cells.map((cell, at) => (
                <td class={kinds[at]}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Copy(props: { label: string; text?: string }): JSX.Element {
  const [said, say] = useState("");
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(props.text ?? "");
      say("Copied");
    } catch {
      say("This page may not use the clipboard");
    }
    setTimeout(say, 2000, "");
  };
  return (
    <button class="copy" onClick={copy} disabled={props.text === undefined} aria-live="polite">
      {said || props.label}
    </button>
  );
}
