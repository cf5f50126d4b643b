import type { JSX } from "preact";

import { SlotChart } from "../parts/chart.js";
import { Card, Heading, Loaded, Pager, Table } from "../parts/common.js";
import { TERMS } from "../parts/glossary.js";
import { Totals } from "../parts/totals.js";
import { callLink, keyOf, link, numberIn, type Route, userLink } from "../route.js";
import { ask, useLoad } from "../server.js";
import type { Call, SessionKey } from "../types.js";
import { cacheBreaks, count, percent, plural, when, word } from "../words.js";

const ROWS = 50;

async function allCalls(key: SessionKey): Promise<Call[]> {
  const calls: Call[] = [];
  let pageToken = "";
  do {
    const page = await ask("listCalls", { ...key, pageSize: 1000, pageToken });
    calls.push(...page.calls);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return calls;
}

export function eventsOf(call: Call): JSX.Element[] {
  const usual = ["SENT_ASSEMBLED", "SENT_UNCHANGED"].includes(call.sent);
  return [
    ...(call.folded
      ? [
          <span class="badge fold" title={TERMS.Fold}>
            fold through message {count(call.foldedThrough)}
          </span>,
        ]
      : []),
    ...cacheBreaks(call).map((cause) => (
      <span class="badge break" title={TERMS["Cache break"]}>
        cache break: {cause}
      </span>
    )),
    ...(usual ? [] : [<span class="badge changed">{word(call.sent, "SENT_")}</span>]),
  ];
}

function CallTable(props: { calls: Call[]; of: SessionKey; route: Route }): JSX.Element {
  const { route } = props;
  const eventful = route.get("only") !== "";
  const calls = eventful ? props.calls.filter((call) => eventsOf(call).length > 0) : props.calls;
  const first = numberIn(route, "page");
  return (
    <Card title="Calls">
      <nav class="tabs" aria-label="Which calls">
        <a href={route.with({ only: "", page: "" })} aria-current={!eventful}>
          All
        </a>
        <a href={route.with({ only: "events", page: "" })} aria-current={eventful}>
          Folds and cache breaks
        </a>
      </nav>
      <Table
        columns={[
          "Call",
          "Time",
          "Model",
          "What happened",
          "#Messages",
          "#Tokens sent",
          "#Everything",
          "#Cached, expected",
          "#Cached, reported",
        ]}
        empty="There are none."
        rows={calls
          .slice(first, first + ROWS)
          .map((call) => [
            <a href={callLink(props.of, call.call)}>Call {count(call.call)}</a>,
            when(call.time),
            call.model,
            <span class="row">{eventsOf(call)}</span>,
            count(call.lastSequence),
            count(call.inputTokens),
            count(call.fullHistoryTokens),
            percent(call.expectedCachedTokens, call.inputTokens),
            percent(call.usage?.cachedInputTokens ?? 0, call.usage?.inputTokens ?? 0),
          ])}
      />
      <Pager route={route} next={first + ROWS < calls.length ? String(first + ROWS) : ""} />
    </Card>
  );
}

export function Session({ route }: { route: Route }): JSX.Element {
  const key = keyOf(route);
  const loading = useLoad(() => Promise.all([ask("getSession", key), allCalls(key)]), key);
  const last = loading.value?.[1].at(-1);
  return (
    <>
      <Heading
        title={key.sessionId}
        trail={[
          ["Sessions", link("sessions")],
          [key.userId, userLink(key.userId)],
        ]}
      >
        <a class="button" href={userLink(key.userId, { session: key.sessionId })}>
          Turns and summaries
        </a>
        {last && (
          <a class="button primary" href={callLink(key, last.call)}>
            Open the last call
          </a>
        )}
      </Heading>
      <Loaded from={loading}>
        {([{ session }, calls]) => (
          <>
            {session?.totals && (
              <Totals
                totals={session.totals}
                note={`${plural(session.lastSequence, "message")}, ${plural(session.totals.folds, "fold")}, ${plural(session.totals.secondReads, "second read")}`}
              />
            )}
            {session?.group === "HOLDOUT_GROUP_HELD_OUT" && (
              <p class="notice">
                This session is held out, for comparison: its requests go out as the client made them.
              </p>
            )}
            {calls.length === 0 ? (
              <p class="notice">This session has no kept calls. It has made none, or they have expired.</p>
            ) : (
              <>
                <Card
                  title="Tokens in each call"
                  note="At a fold, a record of quotations takes the place of older messages. Point at a call for its figures, click to open it, or drag to zoom."
                >
                  <SlotChart calls={calls} open={(call) => (location.hash = callLink(key, call))} />
                </Card>
                <CallTable calls={calls} of={key} route={route} />
              </>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
