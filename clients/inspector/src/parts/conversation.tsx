import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { numberIn, type Route } from "../route.js";
import { useCall } from "../server.js";
import type { Call, GetCallResponse, Omission, SessionKey } from "../types.js";
import { count, wasOriginal } from "../words.js";
import { Loaded } from "./common.js";
import { MessageView } from "./message.js";

const PAGE = 200;

export interface Fate {
  badge: string;
  tone: string;
  why?: string;
}

const CHANGES: Record<string, [badge: string, why: string]> = {
  OMISSION_REASON_MASKED: ["masked", "a fold put a marker in place of its bulk"],
  OMISSION_REASON_SHORTENED: ["shortened", "too long for its slot or its tool's max_tokens"],
  OMISSION_REASON_FIELDS_FILTERED: ["shortened", "reduced to its tool's fields"],
  OMISSION_REASON_INPUT_SHAPED: ["shortened", "changed by the agent's input options"],
  OMISSION_REASON_OTHER_FORMAT: ["shortened", "only another provider can read a part of it"],
  OMISSION_REASON_EMPTY_MESSAGE: ["left out", "it says nothing"],
};

function changeOf(omission: Omission): Fate | undefined {
  const [badge, why] = CHANGES[omission.reason] ?? [];
  return badge
    ? {
        badge,
        tone: "changed",
        why: `${why}: ${count(omission.sentTokens)} of ${count(omission.originalTokens)} tokens`,
      }
    : undefined;
}

/** Tells what one call did with each message of its session. */
export function fatesIn(report: GetCallResponse, call: Call, sessionId: string): (sequence: number) => Fate {
  const changes = new Map(report.omissions.filter(changeOf).map((each) => [each.firstSequence, changeOf(each)]));
  const quoted = new Set(report.quotedSequences);
  const recalled = new Set(report.recalled.filter((each) => each.sessionId === sessionId).map((each) => each.sequence));
  return (sequence) => {
    if (sequence > call.lastSequence)
      return { badge: sequence === call.lastSequence + 1 ? "came next" : "later", tone: "absent" };
    if (wasOriginal(call) || sequence === 0) return { badge: "kept", tone: "history" };
    if (
      sequence > call.foldedThrough ||
      sequence === report.pinnedSequence ||
      report.standingSequences.includes(sequence)
    )
      return changes.get(sequence) ?? { badge: "kept", tone: "history" };
    if (report.excerptedSequences.includes(sequence))
      return { badge: "quoted", tone: "record", why: "folded; a file's text in it is still sent" };
    if (recalled.has(sequence))
      return { badge: "recalled", tone: "retrieved", why: "folded, then brought back from memory" };
    if (quoted.has(sequence))
      return { badge: "quoted", tone: "record", why: "folded; the record has some or all of it" };
    return { badge: "left out", tone: "absent", why: "folded; none of it is quoted" };
  };
}

export const showSought = (): void => document.querySelector(".sought")?.scrollIntoView({ block: "center" });

/** One page of a session's log. With `from` 0, it is the one that ends at `last`. */
export function Conversation(props: {
  of: SessionKey;
  from: number;
  last: number;
  fateOf: (sequence: number) => Fate;
  route: Route;
  phrase?: string;
}): JSX.Element {
  const from = props.from || Math.max(props.last - PAGE + 1, 0);
  const page = useCall("listMessages", { ...props.of, firstSequence: from > 1 ? from : 0, pageSize: PAGE });
  const end = useRef<HTMLDivElement>(null);
  // Of a long conversation in a pane, the newest messages are shown first.
  useEffect(() => {
    if (!props.from && from > 1) end.current?.closest(".pane")?.scrollTo(0, Number.MAX_SAFE_INTEGER);
  }, [page.value]);
  const sought = numberIn(props.route, "m");
  useEffect(showSought, [page.value, sought]);
  return (
    <Loaded from={page}>
      {({ messages, nextPageToken }) => (
        <>
          {from > 1 && (
            <a class="button" href={props.route.with({ from: Math.max(from - PAGE, 1), m: "" })}>
              Earlier messages
            </a>
          )}
          {messages.map((message) => {
            const { badge, tone, why } = props.fateOf(message.sequence);
            return (
              <MessageView
                key={message.sequence}
                message={message}
                tone={sought > 0 && message.sequence === sought ? `${tone} sought` : tone}
                phrase={props.phrase}
                lines={4}
              >
                {message.sequence > 0 && <span class="faint">#{message.sequence}</span>}
                <span class={`badge ${tone}`}>{badge}</span>
                <span class="faint">{why}</span>
              </MessageView>
            );
          })}
          <div ref={end} />
          {nextPageToken && (
            <a class="button" href={props.route.with({ from: (messages.at(-1)?.sequence ?? 0) + 1, m: "" })}>
              Later messages
            </a>
          )}
        </>
      )}
    </Loaded>
  );
}
