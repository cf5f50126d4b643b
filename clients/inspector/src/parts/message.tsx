import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";

import type { Message } from "../types.js";
import { count, word } from "../words.js";

const SHOWN_CHARACTERS = 600;
const SHOWN_LINES = 8;

function Marked(props: { text: string; phrase: string }): JSX.Element {
  const words = props.phrase.split(/\s+/).filter(Boolean);
  if (words.length === 0) return <>{props.text}</>;
  const pattern = words.map((each) => each.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("\\s+");
  return (
    <>{props.text.split(new RegExp(`(${pattern})`, "i")).map((part, at) => (at % 2 ? <mark>{part}</mark> : part))}</>
  );
}

/** A long text shows its start until it is opened, or holds the phrase that is looked for. */
export function Text(props: { text: string; phrase?: string; code?: boolean; lines?: number }): JSX.Element {
  const { text, phrase = "", lines = SHOWN_LINES } = props;
  const [opened, open] = useState<boolean>();
  const start = text
    .slice(0, (SHOWN_CHARACTERS * lines) / SHOWN_LINES)
    .toWellFormed()
    .split("\n", lines)
    .join("\n");
  const long = text.length - start.length > SHOWN_CHARACTERS / 4;
  const whole = !long || (opened ?? (phrase !== "" && text.toLowerCase().includes(phrase.toLowerCase())));
  return (
    <>
      <div class={props.code ? "text code" : "text"}>
        <Marked text={whole ? text : `${start}…`} phrase={phrase} />
      </div>
      {long && (
        <button class="quiet" aria-expanded={whole} onClick={() => open(!whole)}>
          {whole ? "Show less" : `Show all ${count(text.length)} characters`}
        </button>
      )}
    </>
  );
}

export const textOf = (message: Message): string => message.parts.flatMap((part) => part.text ?? []).join("\n");

/** A call with each argument on a line of its own, and its strings without their escapes. */
function callText({ name, argumentsJson }: Message["toolCalls"][number]): string {
  try {
    const values = Object.entries(JSON.parse(argumentsJson));
    // Parsing would round a long number.
    if (values.every(([, value]) => typeof value === "string" || typeof value === "boolean"))
      return [`→ ${name}`, ...values.map(([key, value]) => `${key}: ${value}`)].join("\n");
  } catch {
    // They are shown as the model wrote them.
  }
  return `→ ${name} ${argumentsJson}`;
}

export function MessageView(props: {
  message: Message;
  /** In place of its role. */
  speaker?: string;
  /** Colours its edge. */
  tone?: string;
  phrase?: string;
  lines?: number;
  children?: ComponentChildren;
}): JSX.Element {
  const { message, phrase } = props;
  const result = message.role === "ROLE_TOOL";
  const role = result ? "result" : word(message.role, "ROLE_");
  return (
    <article class={`message ${props.tone ?? ""}`}>
      <header>
        <strong>{props.speaker ?? [role, message.name].filter(Boolean).join(" · ")}</strong>
        {props.children}
      </header>
      {message.parts.map((part) =>
        part.text !== undefined ? (
          <Text
            text={part.text}
            phrase={phrase}
            code={result || part.text.startsWith("<excerpts>")}
            lines={props.lines}
          />
        ) : (
          <p class="faint">
            [
            {part.image ? "image" : part.reasoning !== undefined || part.opaque?.reasoning ? "reasoning" : "attachment"}
            ]
          </p>
        ),
      )}
      {message.toolCalls.map((call) => (
        <Text text={callText(call)} phrase={phrase} lines={props.lines} code />
      ))}
    </article>
  );
}
