"""Claude Code, Codex and opencode themselves, through the proxy and then without it. `make test-agents` runs these."""

import itertools
import socket

import pytest
from contextd.v1.calls_pb2 import GetOverviewRequest
from contextd.v1.session_pb2 import ListUsersRequest
from harness.coding_agents import ClaudeCode, Codex, Opencode
from harness.scripted_model import HELPER, MAIN, ScriptedModel, items_of, strings, tools_of
from harness.talk import prose

pytestmark = pytest.mark.agents
FILE_TOKENS = 4500


def instructions_of(body):
    """What opens a request, and is not conversation."""
    opening = itertools.takewhile(lambda item: item.get("role") in ("system", "developer"), items_of(body))
    return strings([body.get("system"), body.get("instructions"), *(item.get("content") for item in opening)])


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Opencode])
def test_a_long_run_folds_compacts_resumes_and_goes_on_without_the_proxy(proxy, upstream, tmp_path, kind):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "a real agent runs only with loopback alone"
    agent, server, numbers = kind(tmp_path), proxy(), itertools.count(1)
    upstream.answer = model = ScriptedModel(agent)

    def reads(count):
        names = [f"row{next(numbers)}.txt" for _ in range(count)]
        for name in names:
            (agent.work / name).write_text(prose(name[3:-4], 300).replace(". ", ".\n") + f"\nEnd of {name}.\n")
        return [agent.read(name) for name in names]

    def run(url, prompt, script, **options):
        model.scripts[MAIN], start = script, len(model.log)
        assert "All counted." in agent.run(url, f"{prompt} It is in the {MAIN}.", **options)
        assert not any(model.scripts.values())
        return model.log[start:]

    # More is read than the window holds.
    model.scripts[HELPER] = reads(3)
    script = [*reads(4), *agent.delegate(f"Count the {HELPER}."), *reads(agent.window // FILE_TOKENS - 2)]
    first = run(server.http_url, "Count every crate.", script)
    second = run(server.http_url, "Count the new crates.", reads(17), resume=True)
    work = [each for each in first + second if (each.kind, each.whose) == ("work", MAIN)]
    # Claude Code's own compaction keeps its newest thinking, which no longer holds, with or without a proxy.
    refused = [(before.kind, each.refusal) for before, each in itertools.pairwise(first + second) if each.refusal]
    assert all(kind is ClaudeCode and after == "summary" and "signature" in why for after, why in refused), refused
    assert server.metric("contextd_proxy_fallbacks_total") == 0
    assert server.client.call(GetOverviewRequest()).totals.folds >= 3
    assert len(server.client.call(ListUsersRequest()).users) == 1
    assert max(each.tokens for each in work) < agent.window / 2
    assert sum(each.kind == "summary" for each in first) == 1, "the agent did not compact its own history in time"
    assert sum((each.kind, each.whose) == ("work", HELPER) for each in first) == 4
    assert all(tools_of(each.body) == tools_of(work[0].body) for each in work)
    prompt = max(instructions_of(work[0].body).splitlines(), key=len)
    assert all(prompt in instructions_of(each.body) and "<memory>" not in strings(each.body) for each in work)
    read = strings([items_of(each.body)[-3:] for each in first + second])
    assert [n for n in range(1, next(numbers)) if f"End of row{n}.txt." not in read] == []
    assert "Count the new crates." in strings(work[-1].body)

    assert server.stop() == 0
    alone = run(upstream.url, "Count the last crates.", reads(2), resume=True)
    # Claude refuses once the thinking that it signed for an edited request, and Claude Code then leaves that out.
    refusals = [each.refusal for each in alone if each.refusal]
    assert len(refusals) <= (kind is ClaudeCode) and all("signature" in each for each in refusals)
    assert alone[-1].tokens > work[-1].tokens + 10 * FILE_TOKENS
