import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { Card, Heading, Loaded } from "../parts/common.js";
import { Conversation } from "../parts/conversation.js";
import { Memories } from "../parts/memories.js";
import { Text } from "../parts/message.js";
import { link, numberIn, type Route, sessionLink, userLink } from "../route.js";
import { ask, useLoad } from "../server.js";
import { count, plural } from "../words.js";

const TIERS = { turns: "Raw turns", summaries: "Summaries", memories: "Memories" };

async function load(userId: string, sessionId: string) {
  const { sessions } = await ask("listSessions", { userId, newestFirst: true });
  const chosen = sessionId || sessions[0]?.sessionId;
  return { sessions, kept: chosen ? await ask("getSession", { userId, sessionId: chosen }) : undefined };
}

type Kept = NonNullable<Awaited<ReturnType<typeof load>>["kept"]>;

const FIRST_LINES = 12;

function List({ lines }: { lines: string[] }): JSX.Element {
  const [whole, open] = useState(false);
  return (
    <>
      <ul>
        {lines.slice(0, whole ? undefined : FIRST_LINES).map((line) => (
          <li>
            <Text text={line} lines={4} />
          </li>
        ))}
      </ul>
      {lines.length > FIRST_LINES && (
        <button class="quiet" aria-expanded={whole} onClick={() => open(!whole)}>
          {whole ? "Show fewer" : `Show all ${count(lines.length)}`}
        </button>
      )}
    </>
  );
}

function Lines(props: { of: Record<string, string[]> }): JSX.Element {
  return (
    <dl>
      {Object.entries(props.of)
        .filter(([, lines]) => lines.length > 0)
        .map(([name, lines]) => (
          <>
            <dt>{name}</dt>
            <dd>
              <List lines={lines} />
            </dd>
          </>
        ))}
    </dl>
  );
}

function Summaries({ kept }: { kept: Kept }): JSX.Element {
  const standing = {
    Rules: kept.constraints,
    Plan: kept.plan?.steps.map(({ text, conclusion }) => (conclusion ? `${text} → ${conclusion}` : text)) ?? [],
  };
  return (
    <>
      {kept.summaries.length === 0 && (
        <p class="notice">This session has no summary yet. One is made when its older messages are folded.</p>
      )}
      {kept.summaries.map((summary) => (
        <Card
          title={
            summary.lastSequence > 0
              ? `Messages ${count(summary.firstSequence)} to ${count(summary.lastSequence)}`
              : "Handed over"
          }
        >
          <Lines
            of={{
              Goal: summary.goal ? [summary.goal] : [],
              Conclusions: summary.conclusions,
              Decisions: summary.decisions,
              "To do": summary.todos,
              Rules: summary.rules,
            }}
          />
        </Card>
      ))}
      {Object.values(standing).some((lines) => lines.length > 0) && (
        <Card title="For the whole session">
          <Lines of={standing} />
        </Card>
      )}
      {kept.entities.length > 0 && (
        <details class="card">
          <summary>
            {plural(kept.entities.length, "identifier or figure", "identifiers and figures")} from folded messages
          </summary>
          <List lines={kept.entities.map(({ key, value }) => (key ? `${key}: ${value}` : value))} />
        </details>
      )}
    </>
  );
}

export function User({ route }: { route: Route }): JSX.Element {
  const userId = route.get("user");
  const tier = route.get("tier") || "turns";
  const loading = useLoad(() => load(userId, route.get("session")), [userId, route.get("session")]);
  const session = loading.value?.kept?.session;
  const others = loading.value?.sessions.map((each) => each.sessionId) ?? [];
  return (
    <>
      <Heading title={userId} trail={[["Users", link("users")]]}>
        {session && (
          <>
            <select
              aria-label="Session"
              value={session.sessionId}
              onChange={(event) => (location.hash = userLink(userId, { tier, session: event.currentTarget.value }))}
            >
              {[...new Set([...others, session.sessionId])].map((id) => (
                <option value={id}>{id}</option>
              ))}
            </select>
            <a class="button" href={sessionLink(session)}>
              Its calls
            </a>
          </>
        )}
      </Heading>
      <nav class="tabs" aria-label="Tier">
        {Object.entries(TIERS).map(([name, title]) => (
          <a href={userLink(userId, { tier: name, session: route.get("session") })} aria-current={name === tier}>
            {title}
          </a>
        ))}
      </nav>
      <Loaded from={loading}>
        {({ kept }) => {
          if (tier === "memories") return <Memories userId={userId} session={session} route={route} />;
          if (!kept || !session) return <p class="notice">This user has no session.</p>;
          if (tier === "summaries") return <Summaries kept={kept} />;
          const fateOf = (sequence: number) =>
            sequence > 0 && sequence < kept.firstRawSequence
              ? { badge: "folded", tone: "record" }
              : { badge: "raw", tone: "history" };
          return (
            <Card
              title="Raw turns"
              note="Every message is stored whole. The next request sends those marked raw, and the record in place of the others."
            >
              <Conversation
                of={{ userId, sessionId: session.sessionId }}
                from={numberIn(route, "from")}
                last={session.lastSequence}
                fateOf={fateOf}
                route={route}
              />
            </Card>
          );
        }}
      </Loaded>
    </>
  );
}
