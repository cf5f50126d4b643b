import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Route } from "../route.js";
import { ask, useCall, useLoad } from "../server.js";
import type { Memory, SessionInfo } from "../types.js";
import { GATE } from "../words.js";
import { Card, Loaded, Pager, Search } from "./common.js";
import { TERMS } from "./glossary.js";
import { MemoryView } from "./memory.js";
import { Text, textOf } from "./message.js";

// A search ranks every memory. One that shares no word with it must be at least this close in meaning.
const RELATED = 0.3;
// An empty parameter leaves the URL, so this stands for the default namespace.
const DEFAULT = " ";

interface Owner {
  userId: string;
  memoryNamespace: string;
}

/** A preview in a session that does not exist, so nothing is stored. */
function GateTrial(props: { of: Owner; like?: SessionInfo; question: string; edits: number }): JSX.Element {
  const { model, agentId, scope, shared } = props.like ?? {};
  const request = {
    ...props.of,
    sessionId: "inspector: a trial of the gate",
    model: model || "gpt-4o",
    agentId: agentId || undefined,
    preview: true,
    turn: {
      messagesJson: JSON.stringify({ role: "user", content: props.question }),
      [shared ? "space" : "scope"]: scope,
    },
  };
  return (
    <Loaded from={useLoad(() => ask("assembleContext", request), [request, props.edits])}>
      {({ gate, messages }) => (
        <div role="status">
          <p>
            <strong>{GATE[gate]}</strong>
          </p>
          {messages
            .flatMap((each) => each.parts.map((part) => textOf({ ...each, parts: [part] })))
            .filter((text) => text !== props.question && /^<(?:memory|documents)>/.test(text))
            .map((text) => (
              <Text text={text} lines={30} code />
            ))}
        </div>
      )}
    </Loaded>
  );
}

async function find(owner: Owner, query: string, pageToken: string) {
  if (!query) return ask("listMemories", { ...owner, pageSize: 50, pageToken, filter: { withheld: false } });
  const { matches } = await ask("searchMemories", { ...owner, query, limit: 20 });
  const close = matches.filter((match) => match.coverage > 0 || (match.similarity ?? 0) >= RELATED);
  return { memories: close.flatMap((match) => match.memory ?? []), nextPageToken: "" };
}

export function Memories(props: { userId: string; session?: SessionInfo; route: Route }): JSX.Element {
  const { userId, session, route } = props;
  const chosen = route.get("ns") || session?.memoryNamespace || DEFAULT;
  const owner = { userId, memoryNamespace: chosen === DEFAULT ? "" : chosen };
  const [query, pageToken] = [route.get("q"), route.get("page")];
  const [edits, setEdits] = useState(0);
  const listed = useLoad(() => find(owner, query, pageToken), [owner, query, pageToken]);
  const page = useCall("getPage", owner);
  const withheld = useCall("listMemories", { ...owner, pageSize: 200, filter: { withheld: true } });
  const namespaces = new Set([chosen, ...(withheld.value?.memoryNamespaces ?? []).map((name) => name || DEFAULT)]);
  const changed = (left: boolean): void => {
    setEdits((count) => count + 1);
    for (const each of left ? [page, listed, withheld] : [page]) each.reload();
  };
  const view = (memory: Memory): JSX.Element => (
    <MemoryView key={memory.memoryId} userId={userId} memory={memory} changed={changed} />
  );
  return (
    <>
      {namespaces.size > 1 && (
        <label class="row">
          Namespace
          <select
            value={chosen}
            onChange={(event) => (location.hash = route.with({ ns: event.currentTarget.value, page: "" }))}
          >
            {[...namespaces].sort().map((name) => (
              <option value={name}>{name === DEFAULT ? "The default one" : name}</option>
            ))}
          </select>
        </label>
      )}
      <Card title="The person's page" note={`${TERMS.Page} A session gets it once, whole if it fits.`}>
        <Loaded from={page}>
          {({ text }) => (text ? <Text text={text} lines={12} /> : <p class="faint">It is empty.</p>)}
        </Loaded>
      </Card>
      {!!withheld.value?.memories.length && (
        <Card
          title="Withheld"
          note="These are kept out of every request and search. Restore one, or delete it for good."
        >
          {withheld.value.memories.map(view)}
        </Card>
      )}
      <Card
        title="Try a question against the gate"
        note={`The gate decides whether a request gets any memories. This shows what a new session would get with ${session?.agentId ? `the agent ${session.agentId}` : "the default settings"}${session?.scope ? `, in the scope ${session.scope}` : ""}, and stores nothing.`}
      >
        <Search route={route} name="ask" label="What this user might ask" action="Try" />
        {route.get("ask") && <GateTrial of={owner} like={session} question={route.get("ask")} edits={edits} />}
      </Card>
      <Card title="Memories">
        <Search route={route} name="q" label="Search by words or meaning" />
        <Loaded from={listed}>
          {({ memories, nextPageToken }) => (
            <>
              {memories.length === 0 && <p class="faint">{query ? "No memory matches." : "There are none."}</p>}
              {memories.map(view)}
              <Pager route={route} next={nextPageToken} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
