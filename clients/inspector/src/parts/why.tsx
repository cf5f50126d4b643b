import type { JSX } from "preact";

import { atMessage, messageLink, type Route } from "../route.js";
import { useCall } from "../server.js";
import type { SessionKey, Source } from "../types.js";
import { count, plural } from "../words.js";
import { Loaded } from "./common.js";
import { showSought } from "./conversation.js";
import { Text } from "./message.js";

const PRESENCE: Record<string, [words: string, tone: string]> = {
  PRESENCE_RAW: ["raw", "history"],
  PRESENCE_RECORD: ["in the record", "record"],
  PRESENCE_RECALLED: ["recalled", "retrieved"],
  PRESENCE_DOCUMENTS: ["in a document", "retrieved"],
  PRESENCE_INSTRUCTIONS: ["in the instructions", "system"],
  PRESENCE_TOOLS: ["in a tool's definition", "tools"],
};

function Presence(props: { of: string }): JSX.Element {
  const [words, tone] = PRESENCE[props.of] ?? ["left out", "break"];
  return <span class={`badge ${tone}`}>{words}</span>;
}

function Place(props: { source: Source; of: SessionKey; route: Route }): JSX.Element {
  const { sequence, sessionId, memoryId, place } = props.source;
  if (place) return <strong>{place}</strong>;
  if (!memoryId)
    return (
      <a href={props.route.with(atMessage(sequence))} onClick={showSought}>
        Message {count(sequence)}
      </a>
    );
  if (!sessionId) return <strong>Memory {memoryId}</strong>;
  return (
    <a href={messageLink({ ...props.of, sessionId }, sequence)}>
      Message {count(sequence)} of {sessionId}
    </a>
  );
}

export function Why(props: { of: SessionKey; call: number; phrase: string; route: Route }): JSX.Element {
  const { phrase } = props;
  return (
    <Loaded from={useCall("explainPhrase", { ...props.of, call: props.call, phrase })}>
      {(found) => (
        <div role="status">
          <p class="row">
            <strong>{found.sightings.length > 0 ? "The model saw it:" : "The model did not see it."}</strong>
            {found.sightings.map((each) => (
              <Presence of={each.presence} />
            ))}
          </p>
          {found.sources.length + found.sightings.length === 0 && (
            <p>It is in no message of this session, no memory of this user and nothing that the agent has stored.</p>
          )}
          {found.unsearched.map((each) => (
            <p class="faint">Not searched: {each}.</p>
          ))}
          {found.sources.map((source) => (
            <article class="message">
              <header>
                <Place source={source} of={props.of} route={props.route} />
                <span class="faint">{source.speaker}</span>
                <Presence of={source.presence} />
              </header>
              <Text text={source.excerpt} phrase={phrase} />
              {source.reason && (
                <p>
                  <b>Why:</b> {source.reason}.
                </p>
              )}
              {source.score.length > 0 && (
                <p>
                  <b>Its score:</b> {source.score.reduce((sum, term) => sum + term.points, 0)} (
                  {source.score.map((term) => `${term.name} ${term.points > 0 ? "+" : ""}${term.points}`).join(", ")}).
                  The lowest go first.
                </p>
              )}
              {source.setting && (
                <p>
                  <b>To keep it:</b> {source.setting}.
                </p>
              )}
              {source.agentPatchJson && <Text text={`Merge into the agent: ${source.agentPatchJson}`} code />}
            </article>
          ))}
          {found.moreSources > 0 && <p class="faint">It was said in {plural(found.moreSources, "more place")}.</p>}
        </div>
      )}
    </Loaded>
  );
}
