import type { JSX } from "preact";

import { Card, Heading, Loaded, Table } from "../parts/common.js";
import type { Route } from "../route.js";
import { ask, useCall, useLoad } from "../server.js";
import type { Finding } from "../types.js";
import { count, plural, word } from "../words.js";

function Findings({ findings }: { findings: Finding[] }): JSX.Element {
  return (
    <Table
      columns={["#Tokens a call", "Finding", "Fix"]}
      empty="Nothing found."
      rows={findings.map((each) => [
        count(each.tokens),
        <>
          <span class="badge">{word(each.code, "WARNING_CODE_")}</span> {each.problem}
        </>,
        each.fix,
      ])}
    />
  );
}

function Definition(props: { agentId: string; model: string }): JSX.Element {
  return (
    <Card
      title="In its prompt, tools and budgets"
      note={
        props.model
          ? `Judged for ${props.model}, the model of its newest call.`
          : "Judged for gpt-4o, since it has made no call."
      }
    >
      <Loaded from={useCall("auditAgent", props)}>{(audit) => <Findings findings={audit.findings} />}</Loaded>
    </Card>
  );
}

function Audit({ agentId, stored }: { agentId: string; stored: boolean }): JSX.Element {
  return (
    <Loaded from={useCall("auditCalls", { agentId })}>
      {({ calls, sessions, findings, model }) => (
        <>
          <Card title="In its past calls" note={`${plural(calls, "call")} of ${plural(sessions, "session")}`}>
            {calls > 0 ? <Findings findings={findings} /> : <p class="faint">There are no calls to read.</p>}
          </Card>
          {stored && <Definition agentId={agentId} model={model} />}
        </>
      )}
    </Loaded>
  );
}

async function agents() {
  const [{ agents }, { agentIds }] = await Promise.all([ask("listAgents", { pageSize: 1000 }), ask("getOverview", {})]);
  const stored = agents.map((agent) => agent.agentId);
  return { stored, all: [...new Set([...agentIds, ...stored])] };
}

export function Doctor({ route }: { route: Route }): JSX.Element {
  const loading = useLoad(agents, null);
  const agentId = route.get("agent") || (loading.value?.all[0] ?? "");
  return (
    <>
      <Heading title="Doctor">
        {Boolean(loading.value?.all.length) && (
          <select
            aria-label="Agent"
            value={agentId}
            onChange={(event) => (location.hash = route.with({ agent: event.currentTarget.value }))}
          >
            {loading.value?.all.map((id) => (
              <option value={id}>{id || "Calls that name no agent"}</option>
            ))}
          </select>
        )}
      </Heading>
      <Loaded from={loading}>{({ stored }) => <Audit agentId={agentId} stored={stored.includes(agentId)} />}</Loaded>
    </>
  );
}
