import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { messageLink } from "../route.js";
import { ask, useLoad } from "../server.js";
import type { Memory } from "../types.js";
import { plural, when, word } from "../words.js";
import { Loaded, onValue } from "./common.js";
import { Text } from "./message.js";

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

/** Deleting the current value of a key would make the one before it current. */
function Deletion(props: { userId: string; memory: Memory; finish: (change?: Promise<unknown>) => void }): JSX.Element {
  const { userId, memory, finish } = props;
  const { key, memoryNamespace } = memory;
  const earlier = useLoad(async () => {
    if (!key) return [];
    const all = await ask("listMemories", {
      userId,
      memoryNamespace,
      pageSize: 1000,
      filter: { key, includeSuperseded: true },
    });
    return all.memories.filter((each) => each.memoryId !== memory.memoryId);
  }, memory.memoryId);
  const remove = async (memories: Memory[]): Promise<void> => {
    for (const { memoryId } of memories) await ask("deleteMemory", { userId, memoryId });
  };
  return (
    <>
      <h2>Delete this memory?</h2>
      <p>
        It will never be recalled again, and it leaves the past calls that showed it.{" "}
        {memory.sessionId && "The message that it came from stays in its session."}
      </p>
      <div class="row">
        <button onClick={() => finish()}>Keep it</button>
        <Loaded from={earlier}>
          {(others) => {
            const before = others.find((each) => each.supersededBy === memory.memoryId);
            return (
              <>
                <button class="primary danger" onClick={() => finish(remove([...others, memory]))}>
                  {others.length > 0 ? `Delete it, and ${plural(others.length, "earlier value")}` : "Delete it"}
                </button>
                {before && <button onClick={() => finish(remove([memory]))}>Go back to “{before.text}”</button>}
              </>
            );
          }}
        </Loaded>
      </div>
    </>
  );
}

/** `changed` hears whether the memory has left its list. A corrected one stays where it is. */
export function MemoryView(props: { userId: string; memory: Memory; changed: (left: boolean) => void }): JSX.Element {
  const { userId } = props;
  const [corrected, setCorrected] = useState<Memory>();
  const memory = corrected ?? props.memory;
  const { memoryId, sessionId } = memory;
  const [doing, start] = useState<"editing" | "deleting">();
  const [error, fail] = useState("");
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => (doing === "deleting" ? dialog.current?.showModal() : dialog.current?.close()), [doing]);
  const finish = (change?: Promise<unknown>, left = true): void => {
    if (left) start(undefined);
    change?.then(
      () => {
        start(undefined);
        fail("");
        props.changed(left);
      },
      (failure: Error) => fail(failure.message),
    );
  };
  const correct = (text: string): void =>
    finish(
      ask("updateMemory", { userId, memoryId, text }).then((reply) => setCorrected(reply.memory)),
      false,
    );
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
          <a class="plain" href={messageLink({ userId, sessionId }, memory.sequence)}>
            {sessionId} #{memory.sequence}
          </a>
        )}
        <span class="row actions">
          {memory.withheld && (
            <button class="quiet" onClick={() => finish(ask("updateMemory", { userId, memoryId, withheld: false }))}>
              Restore
            </button>
          )}
          <button class="quiet" onClick={() => start(doing ? undefined : "editing")}>
            {doing === "editing" ? "Cancel" : "Correct"}
          </button>
          <button class="quiet danger" onClick={() => start("deleting")}>
            Delete
          </button>
        </span>
      </header>
      {doing === "editing" ? (
        <form onSubmit={onValue(correct)}>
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
      <dialog ref={dialog} aria-label="Delete this memory?" onClose={() => start(undefined)}>
        {doing === "deleting" && <Deletion userId={userId} memory={memory} finish={finish} />}
      </dialog>
    </article>
  );
}
