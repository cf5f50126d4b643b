import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";

import type { GetCallResponse, Message } from "../types.js";
import { count, plural, SLOTS, tokensIn } from "../words.js";
import { envelopeChanges, envelopeOf, EnvelopeView } from "./envelope.js";
import { MessageView, Text, textOf } from "./message.js";

const AT_ONCE = 300;

const BLOCKS: Record<string, [speaker: string, tone: string]> = {
  summary: ["Record of folded messages", "record"],
  excerpts: ["Texts kept from folded messages", "record"],
  memory: ["Recalled memories", "retrieved"],
  documents: ["Documents", "retrieved"],
  rules: ["Rules", "guidance"],
  examples: ["Examples", "guidance"],
  task: ["Task", "task"],
  turn_context: ["The turn's context", "task"],
};

const blockOf = (message: Message): [string, string] | undefined => {
  const tag = /^<(\w+)>\n/.exec(textOf(message))?.[1] ?? "";
  return message.role === "ROLE_USER" && Object.hasOwn(BLOCKS, tag) ? BLOCKS[tag] : undefined;
};

/** Some formats join neighbouring messages into one. Each block that contextd added is shown on its own. */
export function messagesIn(report: GetCallResponse): Message[] {
  return report.messages.flatMap((message) => {
    const apart = message.parts.map((part) => ({ ...message, parts: [part] }));
    return apart.some(blockOf) ? apart : message;
  });
}

/** Those of `messages` that `others` lack, counting repeats. */
export function notIn(messages: Message[], others: Message[]): Set<Message> {
  const nameOf = (message: Message): string =>
    JSON.stringify([message.role, textOf(message), message.toolCalls.map((call) => call.argumentsJson)]);
  const left = new Map<string, number>();
  for (const name of others.map(nameOf)) left.set(name, (left.get(name) ?? 0) + 1);
  return new Set(
    messages.filter((message) => {
      const name = nameOf(message);
      const copies = left.get(name) ?? 0;
      left.set(name, copies - 1);
      return copies <= 0;
    }),
  );
}

export function RequestMessages(props: {
  report: GetCallResponse;
  messages: Message[];
  added: Set<Message>;
  phrase: string;
}): JSX.Element {
  const { report, messages } = props;
  const [shown, show] = useState(AT_ONCE);
  const envelope = useMemo(() => envelopeOf(report.requestJson), [report]);
  if (messages.length === 0) return <Text text={report.requestJson} code />;
  return (
    <>
      <EnvelopeView of={envelope} routed={report.routing?.routed ?? false} phrase={props.phrase} />
      {messages.slice(0, shown).map((message) => {
        const [speaker, tone] = blockOf(message) ?? [undefined, message.role === "ROLE_SYSTEM" ? "system" : "history"];
        return (
          <MessageView
            message={message}
            speaker={speaker}
            tone={tone}
            phrase={props.phrase}
            lines={speaker ? 30 : undefined}
          >
            {props.added.has(message) && <span class="badge new">new</span>}
          </MessageView>
        );
      })}
      {messages.length > shown && (
        <button onClick={() => show(shown + AT_ONCE)}>Show more of the other {count(messages.length - shown)}</button>
      )}
    </>
  );
}

export function Changes(props: {
  now: GetCallResponse;
  before: GetCallResponse;
  added: Set<Message>;
  gone: Set<Message>;
}): JSX.Element {
  const { now, before, added, gone } = props;
  const others = useMemo(() => envelopeChanges(envelopeOf(now.requestJson), envelopeOf(before.requestJson)), [now]);
  const slots = SLOTS.flatMap((name) => {
    const change = now.call && before.call ? tokensIn(now.call, name) - tokensIn(before.call, name) : 0;
    return change === 0 ? [] : `${name} ${change > 0 ? "+" : "−"}${count(Math.abs(change))}`;
  });
  return (
    <>
      <ul>
        <li>
          {plural(added.size, "message is", "messages are")} new
          {gone.size > 0
            ? `, and ${plural(gone.size, "is", "are")} gone or changed.`
            : others.length > 0
              ? ", and the earlier ones are sent again."
              : ". All that was sent before is sent again."}
        </li>
        {slots.length > 0 && <li>Tokens: {slots.join(", ")}.</li>}
        {others.map((change) => (
          <li>{change}</li>
        ))}
      </ul>
      {gone.size > 0 && (
        <details>
          <summary>What is no longer sent</summary>
          {[...gone].slice(0, AT_ONCE).map((message) => (
            <MessageView message={message} speaker={blockOf(message)?.[0]} tone="absent" lines={3} />
          ))}
        </details>
      )}
    </>
  );
}
