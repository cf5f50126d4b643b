import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";

import { type Route, sessionLink } from "../route.js";
import { ask, useCall, useLoad } from "../server.js";
import type { Memory } from "../types.js";
import { GATE, when, word } from "../words.js";
import { Card, Loaded, onValue, Pager, Search } from "./common.js";
import { Text, textOf } from "./message.js";

function WhyWithheld({ userId, why }: { userId: string; why: NonNullable<Memory["withheld"]> }): JSX.Element {
  const request = useLoad(
    async () => (why.request ? ask("getMemory", { userId, memoryId: why.request }) : undefined),
    [userId, why.request],
  );
  const words = request.value?.memory?.text;
  const asked = why.request
    ? `the user asked${words ? `: “${words}”` : "."}`
    : `a caller asked${why.subject ? ` to forget “${why.subject}”.` : "."}`;
  return (
    <p class="faint">
      {why.echo ? "It answers or repeats what is withheld" : "It is withheld"}, because {asked}
    </p>
  );
}

function MemoryView(props: { userId: string; memory: Memory; changed: () => void }): JSX.Element {
  const { userId, memory } = props;
  const { memoryId, sessionId } = memory;
  const [editing, edit] = useState(false);
  const [error, fail] = useState("");
  const dialog = useRef<HTMLDialogElement>(null);
  const finish = (change: Promise<unknown>): void => {
    dialog.current?.close();
    change.then(
      () => {
        edit(false);
        fail("");
        props.changed();
      },
      (failure: Error) => fail(failure.message),
    );
  };
  return (
    <article class="message retrieved">
      <header>
        <strong>{memory.key || memory.speaker || memoryId}</strong>
        <span class="badge">{word(memory.kind, "MEMORY_KIND_")}</span>
        {memory.scope && (
          <span class="badge">
            {memory.shared ? "shared in" : "only in"} {memory.scope}
          </span>
        )}
        <span class="faint">{when(memory.time)}</span>
        {sessionId && (
          <a class="plain" href={sessionLink({ userId, sessionId })}>
            {sessionId} #{memory.sequence}
          </a>
        )}
        <span class="row actions">
          {memory.withheld && (
            <button class="quiet" onClick={() => finish(ask("updateMemory", { userId, memoryId, withheld: false }))}>
              Restore
            </button>
          )}
          <button class="quiet" onClick={() => edit(!editing)}>
            {editing ? "Cancel" : "Correct"}
          </button>
          <button class="quiet danger" onClick={() => dialog.current?.showModal()}>
            Delete
          </button>
        </span>
      </header>
      {editing ? (
        <form onSubmit={onValue((text) => finish(ask("updateMemory", { userId, memoryId, text })))}>
          <textarea name="value" aria-label="The memory's text" rows={4} required defaultValue={memory.text} />
          <button class="primary">Save</button>
        </form>
      ) : (
        <Text text={memory.text} />
      )}
      {memory.withheld && <WhyWithheld userId={userId} why={memory.withheld} />}
      {error && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      <dialog ref={dialog} aria-label="Delete this memory?">
        <h2>Delete this memory?</h2>
        <p>
          It will never be recalled again, and it leaves the past calls that showed it.{" "}
          {sessionId && "The message that it came from stays in its session."}
        </p>
        <div class="row">
          <button onClick={() => dialog.current?.close()}>Keep it</button>
          <button class="primary danger" onClick={() => finish(ask("deleteMemory", { userId, memoryId }))}>
            Delete it
          </button>
        </div>
      </dialog>
    </article>
  );
}

/** A preview in a session that does not exist, so nothing is stored. */
function GateTrial(props: { userId: string; memoryNamespace: string; model: string; question: string }): JSX.Element {
  const { question, ...fields } = props;
  const turn = { messagesJson: JSON.stringify({ role: "user", content: question }) };
  return (
    <Loaded
      from={useCall("assembleContext", { ...fields, sessionId: "inspector: a trial of the gate", preview: true, turn })}
    >
      {({ gate, messages }) => (
        <div role="status">
          <p>
            <strong>{GATE[gate]}</strong>
          </p>
          {messages
            .filter((each) => each.sequence === 0)
            .map((each) => (
              <Text text={textOf(each)} lines={30} code />
            ))}
        </div>
      )}
    </Loaded>
  );
}

export function Memories(props: { userId: string; memoryNamespace: string; model: string; route: Route }): JSX.Element {
  const { route, model, ...scope } = props;
  const [query, pageToken] = [route.get("q"), route.get("page")];
  const loading = useLoad(async () => {
    if (!query) return ask("listMemories", { ...scope, pageSize: 50, pageToken, filter: { withheld: false } });
    const { matches } = await ask("searchMemories", { ...scope, query, limit: 20 });
    return { memories: matches.flatMap((match) => match.memory ?? []), nextPageToken: "" };
  }, [scope, query, pageToken]);
  const page = useCall("getPage", scope);
  const withheld = useCall("listMemories", { ...scope, pageSize: 200, filter: { withheld: true } });
  const reload = (): void => [loading, page, withheld].forEach((each) => each.reload());
  return (
    <>
      <Card
        title="The person's page"
        note="What they have said of themselves, and what was done for them. A session gets it once, whole if it fits."
      >
        <Loaded from={page}>
          {({ text }) => (text ? <Text text={text} lines={12} /> : <p class="faint">It is empty.</p>)}
        </Loaded>
      </Card>
      {!!withheld.value?.memories.length && (
        <Card
          title="Withheld"
          note="These are kept out of every request and search. Restore one, or delete it for good."
        >
          {withheld.value.memories.map((memory) => (
            <MemoryView key={memory.memoryId} userId={scope.userId} memory={memory} changed={reload} />
          ))}
        </Card>
      )}
      <Card
        title="Try a question against the gate"
        note="The gate decides whether a request gets any memories. This shows what a new session would recall, and stores nothing."
      >
        <Search route={route} name="ask" label="What this user might ask" action="Try" />
        {route.get("ask") && <GateTrial {...scope} model={model} question={route.get("ask")} />}
      </Card>
      <Card
        title="Memories"
        note={
          scope.memoryNamespace && (
            <>
              These are in the chosen session's namespace, {scope.memoryNamespace}.{" "}
              <a href={route.with({ ns: "default", page: "" })}>Show the default one.</a>
            </>
          )
        }
      >
        <Search route={route} name="q" label="Search by words or meaning" />
        <Loaded from={loading}>
          {({ memories, nextPageToken }) => (
            <>
              {memories.length === 0 && <p class="faint">There are none.</p>}
              {memories.map((memory) => (
                <MemoryView key={memory.memoryId} userId={scope.userId} memory={memory} changed={reload} />
              ))}
              <Pager route={route} next={nextPageToken} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
