"""The real coding agents, through `contextd run` and then without it. `make test-agents` runs these."""

import itertools
import json
import re
import socket

import pytest
from contextd.v1.calls_pb2 import GetOverviewRequest
from contextd.v1.session_pb2 import ListUsersRequest
from harness.coding_agents import ClaudeCode, Codex, GeminiCli, Opencode
from harness.scripted_model import HELPER, MAIN, ScriptedModel, items_of, strings, tools_of
from harness.talk import prose

pytestmark = pytest.mark.agents
FILE_TOKENS = 4500


def instructions_of(body):
    """What opens a request, and is not conversation."""
    opening = itertools.takewhile(lambda item: item.get("role") in ("system", "developer"), items_of(body))
    return strings([body.get("system"), body.get("instructions"), *(item.get("content") for item in opening)])


@pytest.fixture(autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "a real agent runs only with loopback alone"


def scripted(agent, upstream):
    numbers = itertools.count(1)
    upstream.answer = model = ScriptedModel(agent)

    def reads(count):
        names = [f"row{next(numbers)}.txt" for _ in range(count)]
        for name in names:
            (agent.work / name).write_text(prose(name[3:-4], 300).replace(". ", ".\n") + f"\nEnd of {name}.\n")
        return [agent.read(name) for name in names]

    def run(prompt, script, **options):
        model.scripts[MAIN], start = script, len(model.log)
        assert "All counted." in agent.run(upstream.url, f"{prompt} It is in the {MAIN}.", **options)
        assert not any(model.scripts.values())
        return model.log[start:]

    return model, reads, run


def counted(agent, noun):
    return sum(int(re.search(rf"(\d+) {noun}", receipt)[1]) for receipt in agent.receipts)


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Opencode])
def test_a_long_run_folds_compacts_resumes_and_goes_on_without_the_proxy(start, upstream, tmp_path, kind):
    agent = kind(tmp_path)
    model, reads, run = scripted(agent, upstream)
    # More is read than the window holds.
    model.scripts[HELPER] = reads(3)
    script = [*reads(4), *agent.delegate(f"Count the {HELPER}."), *reads(agent.window // FILE_TOKENS - 2)]
    first = run("Count every crate.", script)
    second = run("Count the new crates.", reads(17), resume=True)
    work = [each for each in first + second if (each.kind, each.whose) == ("work", MAIN)]
    # Claude Code's own compaction keeps its newest thinking, which no longer holds, with or without a proxy.
    refused = [(before.kind, each.refusal) for before, each in itertools.pairwise(first + second) if each.refusal]
    assert all(kind is ClaudeCode and after == "summary" and "signature" in why for after, why in refused), refused
    server = start("--embedder_dir=none", f"--data_dir={agent.store}")
    assert counted(agent, "fallback") == 0
    assert counted(agent, "fold") == server.client.call(GetOverviewRequest()).totals.folds >= 3
    assert len(server.client.call(ListUsersRequest()).users) == 1
    assert max(each.tokens for each in work) < agent.window / 2
    assert sum(each.kind == "summary" for each in first) == 1, "the agent did not compact its own history in time"
    assert sum((each.kind, each.whose) == ("work", HELPER) for each in first) == 4
    assert all(tools_of(each.body) == tools_of(work[0].body) for each in work)
    prompt = max(instructions_of(work[0].body).splitlines(), key=len)
    assert all(prompt in instructions_of(each.body) and "<memory>" not in strings(each.body) for each in work)
    read = strings([items_of(each.body)[-3:] for each in first + second])
    assert [file for file in agent.work.glob("row*") if f"End of {file.name}." not in read] == []
    assert "Count the new crates." in strings(work[-1].body)

    alone = run("Count the last crates.", reads(2), resume=True, proxied=False)
    # Claude refuses once the thinking that it signed for an edited request, and Claude Code then leaves that out.
    refusals = [each.refusal for each in alone if each.refusal]
    assert len(refusals) <= (kind is ClaudeCode) and all("signature" in each for each in refusals)
    assert alone[-1].tokens > work[-1].tokens + 10 * FILE_TOKENS


def test_gemini_cli_folds_and_resumes(upstream, tmp_path):
    agent = GeminiCli(tmp_path)
    _, reads, run = scripted(agent, upstream)
    log = run("Count every crate.", reads(28)) + run("Count the new crates.", reads(8), resume=True)
    work = [each for each in log if each.kind == "work"]
    assert counted(agent, "fold") >= 1 and counted(agent, "fallback") == 0 and counted(agent, "call") >= len(work) == 38
    assert all(tools_of(each.body) == tools_of(work[0].body) for each in work)
    assert "Count every crate." in strings(work[28].body) and "Count the new crates." in strings(work[-1].body)
    assert work[-1].tokens < 30 * FILE_TOKENS


def test_claude_code_is_proxied_when_its_settings_name_the_base_url_and_they_stay_as_they_were(upstream, tmp_path):
    agent = ClaudeCode(tmp_path)
    (settings := agent.home / ".claude/settings.json").parent.mkdir()
    settings.write_text(text := json.dumps({"env": {"ANTHROPIC_BASE_URL": f"{upstream.url}/gateway"}}))
    _, reads, run = scripted(agent, upstream)
    assert len(run("Count a crate.", reads(1))) == counted(agent, "call")
    assert {each.path.split("/")[1] for each in upstream.seen} == {"gateway"} and settings.read_text() == text
