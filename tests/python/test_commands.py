"""`contextd sessions` and `contextd memory`, and the commands that read logs on large ones."""

import json
import os
import signal
import subprocess

import pytest
from harness.api import KEY, call
from harness.sample import fill
from harness.server import BINARY, Server, run, wait_for

USER = KEY["user_id"]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        fill(server)
        server.client.session(**KEY, agent_id="shop", model="claude-sonnet-5").assemble("Are returns free?")
        yield server


def output(server, *words):
    done = run(*words, f"--server={server.address}")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in words else done.stdout


def test_sessions_are_listed_for_people_and_for_scripts(filled):
    lines = output(filled, "sessions", "list", f"--user={USER}").splitlines()
    assert [line.split()[:4] for line in lines[:2]] == [
        ["user", "session", "agent", "model"],
        [USER, "faq", "shop", "gpt-4o"],
    ]
    assert lines[1].index("faq") + len(USER) == lines[0].index("session")  # Each of its characters is two columns.
    for i in range(1001):
        filled.client.session("many", str(i)).append("Hi.", turn={"do_not_remember": True})
    assert len(output(filled, "sessions", "list", "--user=many", "--json")["sessions"]) == 1001


def test_a_session_is_shown_with_its_next_request_and_is_not_changed(filled):
    before = call(filled.client, "GetSession", **KEY)
    shown = output(filled, "sessions", "show", USER, "s1")
    assert all(each in shown for each in ("claude-sonnet-5", "48213", "billing table", "Restock", "history", "30 days"))
    data = output(filled, "sessions", "show", USER, "s1", "--json")
    expected = filled.client.session(**KEY, agent_id="shop", model="claude-sonnet-5").assemble(preview=True)
    assert data["next_request"]["input_tokens"] == expected.reply.input_tokens and data["summaries"]
    assert call(filled.client, "GetSession", **KEY) == before
    assert "has no session" in run("sessions", "show", USER, "none", f"--server={filled.address}").stderr


def test_memory_is_searched_and_erased_and_cannot_drive_the_terminal(filled):
    for name in ("a", "b"):
        call(
            filled.client, "PutMemory", user_id="bo", memory={"memory_id": name, "text": f"Tea {name}\x1b[2J\x9b\nhot"}
        )
    table = output(filled, "memory", "search", "bo", "tea")
    assert len(table.splitlines()) == 3 and "\x1b" not in table and "\x9b" not in table
    assert "--all" in run("memory", "erase", "bo", f"--server={filled.address}").stderr
    output(filled, "memory", "erase", "bo", "--id=a")
    assert [
        each["memory"]["memory_id"] for each in output(filled, "memory", "search", "bo", "tea", "--json")["matches"]
    ] == ["b"]
    assert output(filled, "memory", "erase", "bo", "--all", "--json")["memories"] == "1"


def write_talks(folder, files, messages):
    folder.mkdir()
    talk = [{"role": ("user", "assistant")[i % 2], "content": f"Line {i}."} for i in range(messages)]
    for number in range(files):
        (folder / f"{number:03}.json").write_text(json.dumps(talk))
    return folder


def test_the_doctor_audits_as_much_of_a_large_folder_as_one_call_may_carry(tmp_path):
    done = run("doctor", write_talks(tmp_path / "logs", 210, 100), "--embedder_dir=none")
    assert done.returncode == 0 and "the first 200 of 210 conversations" in done.stderr


def test_an_interrupted_replay_leaves_no_copy_of_its_logs(tmp_path):
    command = [BINARY, "replay", write_talks(tmp_path / "logs", 50, 2000), "--embedder_dir=none"]
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as replay:
        wait_for(lambda: list(scratch.glob("*/*")))
        replay.terminate()
    assert replay.returncode == -signal.SIGTERM and not list(scratch.iterdir())
