import type { JSX } from "preact";
import { useMemo } from "preact/hooks";

import { Card, Copy, Heading, LinkButton, Loaded, Search } from "../parts/common.js";
import { Conversation, fatesIn } from "../parts/conversation.js";
import { Changes, messagesIn, notIn, RequestMessages } from "../parts/request.js";
import { Why } from "../parts/why.js";
import { callLink, keyOf, link, numberIn, type Route, sessionLink, userLink } from "../route.js";
import { ask, useLoad } from "../server.js";
import type { Call, GetCallResponse, Message, SessionKey } from "../types.js";
import { count, GATE, NOT_SENT, percent, SENT, SLOTS, tokensIn, when, word } from "../words.js";
import { eventsOf } from "./session.js";

async function load(key: SessionKey, number: number) {
  const [report, { session }] = await Promise.all([
    ask("getCall", { ...key, call: number, withMessages: true }),
    ask("getSession", key),
  ]);
  const call = report.call as Call;
  // The call before may have expired.
  const before =
    call.call > 1
      ? await ask("getCall", { ...key, call: call.call - 1, withMessages: true }).catch(() => undefined)
      : undefined;
  return { report, call, before, isLast: call.call === session?.lastCall };
}

function Facts({ report, call }: { report: GetCallResponse; call: Call }): JSX.Element {
  const slots = SLOTS.filter((name) => tokensIn(call, name) > 0);
  const named = report.omissions.filter((each) => each.firstSequence === 0 && each.names.length > 0);
  return (
    <Card
      title={`${count(call.inputTokens)} tokens`}
      note={`${call.model} · ${when(call.time)} · sending everything takes ${count(call.fullHistoryTokens)}`}
    >
      <div class="slots" aria-hidden="true">
        {slots.map((name) => (
          <span class={name} style={{ flexGrow: tokensIn(call, name) }} />
        ))}
      </div>
      <p class="row">
        {slots.map((name) => (
          <span class={`badge ${name}`}>
            {name} {count(tokensIn(call, name))}
          </span>
        ))}
        {eventsOf(call)}
      </p>
      <ul>
        <li>
          {percent(call.expectedCachedTokens, call.inputTokens)} was expected from the cache.
          {call.usage &&
            ` The provider billed ${count(call.usage.inputTokens)} tokens, ${percent(call.usage.cachedInputTokens, call.usage.inputTokens)} of them cached.`}
        </li>
        {report.gate in GATE && <li>{GATE[report.gate]}</li>}
        {report.warnings.map((warning) => (
          <li>
            <span class="badge changed">warning</span> {warning.message}
          </li>
        ))}
      </ul>
      {named.map((each) => (
        <details>
          <summary>
            {NOT_SENT[each.reason] ?? word(each.reason, "OMISSION_REASON_")}: {count(each.names.length)}
          </summary>
          {each.names.join(", ")}
        </details>
      ))}
    </Card>
  );
}

function Details(props: { report: GetCallResponse; call: Call; before?: GetCallResponse; route: Route }): JSX.Element {
  const { report, call, before, route } = props;
  const key = keyOf(route);
  const phrase = route.get("q");
  const { messages, added, gone } = useMemo(() => {
    const [now, earlier] = [messagesIn(report), before ? messagesIn(before) : []];
    return { messages: now, added: before ? notIn(now, earlier) : new Set<Message>(), gone: notIn(earlier, now) };
  }, [report]);
  return (
    <>
      {report.redacted && (
        <p class="notice">
          This is no longer exactly what was sent: a message in it has been redacted since, or a memory deleted.
        </p>
      )}
      {call.sent in SENT && (
        <p class="notice">
          {SENT[call.sent]}
          {call.fault && ` Cause: ${call.fault}.`}
        </p>
      )}
      <div class="columns">
        <Facts report={report} call={call} />
        <Card title="Since the call before">
          {before ? (
            <Changes now={report} before={before} added={added} gone={gone} />
          ) : (
            <p class="faint">No earlier call is kept.</p>
          )}
        </Card>
      </div>
      <Card title="Why did it forget that?">
        <Search route={route} name="q" label="A phrase that the model should have known" action="Explain" />
        {phrase && <Why of={key} call={call.call} phrase={phrase} route={route} />}
      </Card>
      <div class="columns">
        <Card title="What the model was sent">
          <div class="pane" tabIndex={0}>
            <RequestMessages report={report} messages={messages} added={added} phrase={phrase} />
          </div>
        </Card>
        <Card title="The full conversation">
          <div class="pane" tabIndex={0} key={route.get("from")}>
            <Conversation
              of={key}
              from={numberIn(route, "from")}
              last={call.lastSequence + 1}
              fateOf={fatesIn(report, call, key.sessionId)}
              route={route}
              phrase={phrase}
            />
          </div>
        </Card>
      </div>
    </>
  );
}

export function CallView({ route }: { route: Route }): JSX.Element {
  const key = keyOf(route);
  const loading = useLoad(() => load(key, numberIn(route, "n")), [key, route.get("n")]);
  const number = loading.value?.call.call ?? numberIn(route, "n");
  const step = (by: number): string => callLink(key, number + by, { q: route.get("q") });
  return (
    <>
      <Heading
        title={number ? `Call ${count(number)}` : "The last call"}
        trail={[
          ["Sessions", link("sessions")],
          [key.userId, userLink(key.userId)],
          [key.sessionId, sessionLink(key)],
        ]}
      >
        <LinkButton href={number > 1 && step(-1)}>Previous call</LinkButton>
        <LinkButton href={number > 0 && !loading.value?.isLast && !loading.error && step(1)}>Next call</LinkButton>
        <Copy label="Copy as JSON" text={loading.value?.report.requestJson} />
      </Heading>
      <Loaded from={loading}>{(loaded) => <Details {...loaded} route={route} />}</Loaded>
    </>
  );
}
