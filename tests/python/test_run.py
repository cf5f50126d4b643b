"""`contextd run`, with small programs for agents. Each provider is a mock, and no test tries the usual ports."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.api import call
from harness.server import BINARY, wait_for
from harness.upstream import Answer, completion

# Makes as many calls as its first argument says, and prints its environment.
AGENT = """
import json, os, sys, urllib.request
url, messages = os.environ["OPENAI_BASE_URL"], []
assert url.startswith(os.environ.get("ONLY_AT", "http://127.0.0.1:"))
for n in range(int(sys.argv[1])):
    messages.append({"role": "user", "content": f"Crate {n} of {sys.argv[2:]} is mauve."})
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    headers = {"Content-Type": "application/json", "Authorization": "Bearer made-up"}
    with urllib.request.urlopen(urllib.request.Request(url + "/chat/completions", body, headers)) as reply:
        messages.append(json.load(reply)["choices"][0]["message"])
print(json.dumps(dict(os.environ)))
"""
RUN = [BINARY, "run", "--private", "--"]


@pytest.fixture
def env(tmp_path, upstream):
    upstream.answer = lambda seen: Answer(completion() | {"usage": {"prompt_tokens": 500, "completion_tokens": 5}})
    names = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
    for folder in ("home", "tmp", "bin"):
        (tmp_path / folder).mkdir()
    places = {"HOME": f"{tmp_path}/home", "TMPDIR": f"{tmp_path}/tmp", "PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
    return places | dict.fromkeys(names, f"{upstream.url}/gateway/v1")


def finish(env, *command, **options):
    return subprocess.run(command, env=env, cwd=env["TMPDIR"], capture_output=True, text=True, timeout=60, **options)


def launched(env, program, *arguments):
    """What a program of that name is given. It calls nobody."""
    script = Path(env["PATH"].split(":")[0]) / program
    script.write_text(f"#!{sys.executable}\nimport json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))")
    script.chmod(0o755)
    done = finish(env, *RUN, program, *arguments, check=True)
    return *json.loads(done.stdout), done.stderr


def test_a_run_chains_to_the_base_url_prints_a_receipt_and_leaves_its_session_to_the_other_commands(env, upstream):
    done = finish(env, *RUN, sys.executable, "-c", AGENT, "3", check=True)
    assert [each.path for each in upstream.seen] == ["/gateway/v1/chat/completions"] * 3
    assert "3 calls, 0 folds, 0 second reads, 0 fallbacks" in done.stderr and "1,500 tokens" in done.stderr
    assert "$" in done.stderr and "contextd inspect" in done.stderr
    assert "showed it" in finish(env, BINARY, "why", "Crate 2", check=True).stdout
    assert "Read 3 past calls of 1 session" in finish(env, BINARY, "doctor", check=True).stdout
    with subprocess.Popen([BINARY, "inspect"], env=env, stdout=subprocess.PIPE, text=True) as inspector:
        with urllib.request.urlopen(inspector.stdout.readline().strip()) as page:
            assert b"<title>contextd" in page.read()
        inspector.send_signal(signal.SIGINT)
    assert inspector.returncode == 0 and os.listdir(env["TMPDIR"]) == [] and os.listdir(env["HOME"]) == [".local"]
    with pytest.raises(OSError, match="refused"):
        urllib.request.urlopen(json.loads(done.stdout)["OPENAI_BASE_URL"])


def test_several_run_at_once_and_each_receipt_has_its_own_calls(env):
    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda n: finish(env, *RUN, sys.executable, "-c", AGENT, str(n), str(n)), [2, 5, 9])
    assert [re.search(r"(\d+) calls.* 0 fallbacks", each.stderr)[1] for each in runs] == ["2", "5", "9"]


def test_a_running_server_is_used_when_it_has_the_upstreams(env, proxy):
    server = proxy()
    env = {name: value for name, value in env.items() if "URL" not in name} | {"ONLY_AT": server.http_url}
    done = finish(env, BINARY, "run", f"--server={server.address}", "--", sys.executable, "-c", AGENT, "2", check=True)
    (session,) = call(server.client, "ListSessions").sessions
    assert "2 calls" in done.stderr and f"{server.http_url}/ui/#/session" in done.stderr and session.totals.calls == 2


@pytest.mark.parametrize(
    ("script", "status"), [("exit 7", 7), ("kill -SEGV $$", -signal.SIGSEGV), ("read a; exit $a", 3)]
)
def test_the_input_and_the_exit_status_are_the_programs(env, script, status):
    assert finish(env, *RUN, "sh", "-c", script, input="3\n").returncode == status


def test_a_missing_program_is_named(env):
    done = finish(env, *RUN, "no-such-agent")
    assert done.returncode == 127 and "cannot run no-such-agent" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_reaches_the_program_and_no_process_is_left(env, how):
    command = [*RUN, "sh", "-c", "echo $$; exec sleep 600"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as run:
        state = Path(f"/proc/{run.stdout.readline().strip()}/cmdline")
        run.send_signal(how)
    assert run.returncode == -how
    wait_for(lambda: not state.exists() or not state.read_bytes())


def test_the_program_has_the_terminal_and_hears_each_ctrl_c_once(env):
    script = (
        "import os, signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, {2}); print('ready', os.isatty(0));"
        "signal.sigwait({2}); sys.exit(6 if signal.sigtimedwait({2}, 0.5) else 5)"
    )
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", "--wait", *RUN, sys.executable, "-c", script]
    with (
        subprocess.Popen(command, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as run,
        open(ours, "rb+", 0) as terminal,
    ):
        os.close(theirs)
        assert terminal.readline().strip() == b"ready True"
        terminal.write(b"\x03")
        assert run.wait(60) == 5


def test_claude_code_keeps_the_features_that_a_base_url_turns_off_unless_it_had_one(env):
    assert "ENABLE_TOOL_SEARCH" not in launched(env, "claude")[1]
    del env["ANTHROPIC_BASE_URL"]
    given = launched(env, "claude")[1]
    assert given["ENABLE_TOOL_SEARCH"] == "true" and re.match(
        r"http://127.0.0.1:\d+/anthropic~", given["ANTHROPIC_BASE_URL"]
    )
    assert launched(env | {"ENABLE_TOOL_SEARCH": "false"}, "claude")[1]["ENABLE_TOOL_SEARCH"] == "false"


def test_codex_gets_the_url_of_its_own_login(env):
    (folder := Path(env["HOME"]) / ".codex").mkdir()
    for login, path in (
        ({"OPENAI_API_KEY": "made-up"}, "/v1"),
        ({"tokens": {"access_token": "x"}}, "/backend-api/codex"),
    ):
        (folder / "auth.json").write_text(json.dumps(login))
        arguments = launched(env, "codex", "exec", "Count.")[0]
        assert re.fullmatch(
            rf'-c openai_base_url="http://127.0.0.1:\d+/\w+~\w+{path}" exec Count.', " ".join(arguments)
        )


@pytest.mark.parametrize(
    ("program", "variables", "settings", "why"),
    [
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, None, "Amazon Bedrock"),
        ("codex", {}, None, "its login"),
        ("opencode", {"OPENCODE_CONFIG_CONTENT": '{"model": "github-copilot/x", /* mine */}'}, None, "no one base URL"),
        ("gemini", {}, '\ufeff{"security": {"auth": {"selectedType": "oauth-personal"}}}', "logs in with Google"),
        ("gemini", {}, "{", "settings.json"),
    ],
)
def test_what_cannot_be_proxied_is_said_and_runs_as_it_would_have(env, program, variables, settings, why):
    if settings:
        (folder := Path(env["HOME"]) / ".gemini").mkdir()
        (folder / "settings.json").write_text(settings)
    arguments, given, said = launched(env | variables, program, "-p", "a b")
    assert arguments == ["-p", "a b"] and given.items() >= env.items()
    assert f"{program} runs without contextd" in said and why in said


@pytest.mark.parametrize(
    ("given", "made"), [({"no_proxy": "*"}, "*"), ({"no_proxy": "", "NO_PROXY": "corp"}, "corp,127.0.0.1")]
)
def test_a_companys_proxy_keeps_its_exceptions(env, given, made):
    env = env | given | {"https_proxy": "http://127.0.0.1:9"}
    assert finish(env, *RUN, "printenv", "no_proxy").stdout.strip() == made
