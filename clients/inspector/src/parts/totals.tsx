import type { JSX } from "preact";

import { sessionLink, userLink } from "../route.js";
import type { CallTotals, SessionInfo } from "../types.js";
import { compact, count, dollars, percent, plural, when } from "../words.js";
import { Stat, Table } from "./common.js";

/** How far the figures can be believed. */
function basis({ calls, billedCalls, unpricedCalls }: CallTotals): string {
  const unpriced = unpricedCalls > 0 ? `, ${count(unpricedCalls)} without a price` : "";
  return `${plural(billedCalls, "call", "calls")} billed, ${count(calls - billedCalls)} estimated${unpriced}`;
}

export function Totals(props: { totals: CallTotals; note: string; failed?: number }): JSX.Element {
  const { totals, failed = 0 } = props;
  const saved = totals.tokensWithout - totals.tokens;
  const reported = totals.reportedTokens > 0;
  return (
    <div class="stats">
      <Stat label="Calls" value={count(totals.calls)} note={props.note} />
      <Stat
        label={saved < 0 ? "Tokens added" : "Tokens saved"}
        value={compact(Math.abs(saved))}
        note={`${compact(totals.tokens)} sent in place of ${compact(totals.tokensWithout)}`}
      />
      <Stat
        label={totals.dollars > totals.dollarsWithout ? "Money added" : "Money saved"}
        value={totals.dollarsWithout > 0 ? dollars(Math.abs(totals.dollarsWithout - totals.dollars)) : "–"}
        note={
          totals.dollarsWithout > 0
            ? `${dollars(totals.dollars)} in place of ${dollars(totals.dollarsWithout)}; ${basis(totals)}`
            : "the catalog has no price for the model"
        }
      />
      <Stat
        label="Cache hits"
        value={
          reported
            ? percent(totals.reportedCachedTokens, totals.reportedTokens)
            : percent(totals.expectedCachedTokens, totals.tokens)
        }
        note={reported ? "of input tokens, as reported" : "of input tokens, as expected"}
      />
      <Stat
        label="Fallbacks"
        value={count(totals.fallbacks + failed)}
        note={
          failed > 0
            ? `${plural(failed, "assembly", "assemblies")} failed since the start`
            : "originals that the proxy sent"
        }
      />
    </div>
  );
}

export function SessionTable(props: { sessions: SessionInfo[]; empty: string }): JSX.Element {
  return (
    <Table
      columns={[
        "Session",
        "User",
        "Agent",
        "Model",
        "#Calls",
        "#Folds",
        "#Tokens sent",
        "#Tokens saved",
        "#Input cost",
        "#Last change",
      ]}
      empty={props.empty}
      rows={props.sessions.map(({ totals, ...session }) => [
        <a href={sessionLink(session)}>{session.sessionId}</a>,
        <a class="plain" href={userLink(session.userId)}>
          {session.userId}
        </a>,
        session.agentId || "–",
        session.model || "–",
        count(totals?.calls ?? 0),
        count(totals?.folds ?? 0),
        compact(totals?.tokens ?? 0),
        totals ? percent(totals.tokensWithout - totals.tokens, totals.tokensWithout) : "–",
        totals?.dollars ? dollars(totals.dollars) : "–",
        when(session.updateTime),
      ])}
    />
  );
}
