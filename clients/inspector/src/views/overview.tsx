import type { JSX } from "preact";

import { Card, Copy, Heading, Loaded, Table } from "../parts/common.js";
import { HoldoutCard } from "../parts/holdout.js";
import { SessionTable, Totals } from "../parts/totals.js";
import { callLink, numberIn, type Route } from "../route.js";
import { ask, hasKey, serverUrl, useCall, useLoad } from "../server.js";
import { compact, count, percent, plural, word } from "../words.js";

function Snippet(props: { title: string; text: string }): JSX.Element {
  return (
    <>
      <h3>{props.title}</h3>
      <div class="snippet">
        <pre>{props.text}</pre>
        <Copy label="Copy" text={props.text} />
      </div>
    </>
  );
}

function FirstCall(): JSX.Element {
  const turn = { messagesJson: JSON.stringify({ role: "user", content: "Hello" }) };
  const body = { userId: "me", sessionId: "first", model: "gpt-4o", format: "FORMAT_OPENAI_CHAT", turn };
  const key = hasKey() ? ` -H "Authorization: Bearer $CONTEXTD_API_KEY"` : "";
  const bound = useCall("describeServer", {}).value?.grpcAddress ?? "";
  const server = `--server=${bound.replace(/^(?:0\.0\.0\.0|\[::\])/, location.hostname)}`;
  return (
    <Card title="No calls yet" note="Send one in any of these ways, and reload this page.">
      {bound && !hasKey() && (
        <Snippet title="Run a coding agent through this server" text={`contextd run ${server} -- claude`} />
      )}
      <Snippet
        title={`Point an agent at the proxy${hasKey() ? ", with your key in the header x-contextd-key" : ""}`}
        text={`export OPENAI_BASE_URL=${serverUrl}/openai/v1\nexport ANTHROPIC_BASE_URL=${serverUrl}/anthropic`}
      />
      <Snippet
        title="Assemble one request, which needs no provider"
        text={`curl ${serverUrl}/contextd.v1.ContextService/AssembleContext${key} \\\n  -H 'Content-Type: application/json' \\\n  -d '${JSON.stringify(body)}'`}
      />
      {bound && (
        <Snippet
          title="Load the logs that your coding agent has written"
          text={`contextd replay ${server} --keep ~/.claude/projects`}
        />
      )}
    </Card>
  );
}

export function Overview({ route }: { route: Route }): JSX.Element {
  const days = numberIn(route, "days") || 30;
  const loading = useLoad(() => Promise.all([ask("getOverview", { days }), ask("getSavings", { days })]), days);
  return (
    <>
      <Heading title="Overview">
        <nav class="tabs" aria-label="Period">
          {[1, 7, 30, 365].map((each) => (
            <a href={route.with({ days: each })} aria-current={each === days}>
              {plural(each, "day")}
            </a>
          ))}
        </nav>
      </Heading>
      <Loaded from={loading}>
        {([{ totals, ...overview }, savings]) => {
          const shadow = savings.rows.filter((row) => row.shadow);
          const sum = (field: "cost" | "costWithout" | "calls"): number =>
            shadow.reduce((all, row) => all + row[field], 0);
          return (
            <>
              {!overview.keepsCalls && (
                <p class="notice">
                  This server runs with --keep_calls=false, so new calls count here but cannot be opened.
                </p>
              )}
              {!totals && overview.failedAssemblies > 0 && (
                <p class="notice">
                  Assembly has failed for {plural(overview.failedAssemblies, "proxy call")}. The response header
                  x-contextd-error says why.
                </p>
              )}
              {!totals ? (
                <FirstCall />
              ) : (
                <>
                  <Totals
                    totals={totals}
                    failed={overview.failedAssemblies}
                    note={`in ${overview.partial ? "the newest " : ""}${plural(overview.sessions, "session")}`}
                  />
                  <p class="faint">
                    Savings are of input, at the model's cache prices, against the requests that the client would have
                    sent.
                  </p>
                  {shadow.length > 0 && (
                    <p class="notice">
                      {compact(sum("calls"))} of the calls ran in shadow mode. Without it they would have cost{" "}
                      {percent(sum("cost"), sum("costWithout"))} of what they did.
                    </p>
                  )}
                  {savings.holdout && <HoldoutCard holdout={savings.holdout} />}
                  <Card title="Costliest sessions">
                    <SessionTable sessions={overview.dearest} empty="None." />
                  </Card>
                  <Card title="Warnings">
                    <Table
                      columns={["Warning", "Read it in", "#Calls"]}
                      empty="No call had a warning."
                      rows={totals.warnings
                        .toSorted((a, b) => b.calls - a.calls)
                        .map((each) => [
                          word(each.code, "WARNING_CODE_"),
                          <a href={callLink(each, each.lastCall)}>
                            call {count(each.lastCall)} of {each.sessionId}
                          </a>,
                          count(each.calls),
                        ])}
                    />
                  </Card>
                </>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}
