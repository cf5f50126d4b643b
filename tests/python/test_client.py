"""The Python package."""

import asyncio
import json
import os
import pickle
import socket
import subprocess
import sys
from subprocess import PIPE

import contextd
import pytest
from harness.api import call, request_for, texts
from harness.providers import PROVIDERS
from harness.server import BUILD, ROOT, free_port, wait_for
from harness.talk import Talk, agent


def test_the_async_client_gives_what_the_sync_one_does(server):
    async def talk():
        async with contextd.AsyncClient(server.address) as client:
            session = client.session("async", "s", model="gpt-4o")
            await session.append("你好", {"role": "assistant", "content": "Hello."})
            with pytest.raises(contextd.ContextdError, match="NOT_FOUND"):
                await client.call(request_for("GetAgent", agent_id="none"))
            return await session.assemble("Bye.")

    assert asyncio.run(talk()).body == server.client.session("async", "s", model="gpt-4o").assemble().body
    assert texts(server.client, user_id="async", session_id="s") == ["你好", "Hello.", "Bye."]


def test_a_turns_fields_may_be_given_by_themselves(server):
    session = server.client.session("plain", "s", model="gpt-4o")
    session.append("I keep bees.", turn={"time": {"seconds": 1_700_000_000}}, scope="farm")
    session.assemble("I keep wasps.", do_not_remember=True)
    later = server.client.session("plain", "t", model="gpt-4o")
    text = str(later.assemble("What do I keep?", time_zone="Asia/Shanghai", scope="farm").request)
    assert "[2023-11-15]" in text and "bees" in text and "wasps" not in text


def test_errors_name_the_cause(server):
    with pytest.raises(contextd.ContextdError, match=r"^INVALID_ARGUMENT: turn.messages_json\[0\].role") as raised:
        server.client.session("u", "s").append({"role": "robot"})
    assert pickle.loads(pickle.dumps(raised.value)).code == raised.value.code
    with pytest.raises(TypeError, match="a set is neither"):
        server.client.session("u", "s").append({1})
    address = f"127.0.0.1:{free_port()}"
    with contextd.Client(address, timeout=0.2) as client, pytest.raises(contextd.ContextdError, match=f"at {address}"):
        call(client, "ListAgents")


@pytest.mark.parametrize("kind", PROVIDERS)
def test_the_soft_limit_stops_a_stream_and_asks_for_an_ending(server, kind):
    talk = Talk(server, kind(), agent(output={"soft_limit": {}}))
    limit = contextd.SoftLimit(talk.ask("Tell me a story."))
    assert [limit.reached(piece) for piece in [None] + ["la "] * 500].index(True) == 500
    ending = talk.ask(**limit.wrap_up())
    sent = json.dumps(ending.body)
    assert "la la" in sent and "[interrupted]" in sent and "50" in sent
    assert 'okens": 100' in sent and 'okens": 600' not in sent


def test_a_local_server_serves_its_program_and_stops_with_it(tmp_path, upstream):
    script = f"""if True:
        import contextd, json, sys, urllib.request
        client, url = contextd.local(sys.argv[1] or None, "--embedder_dir=none", *{upstream.flags[1:]})
        body = json.dumps({{"model": "gpt-4o", "messages": [{{"role": "user", "content": "Hi"}}]}}).encode()
        assert b"Noted." in urllib.request.urlopen(url + "/openai/v1/chat/completions", body).read()
        print(client.address, client.session("u", "s").append("Hi").last_sequence, flush=True)
        sys.stdin.read()"""
    (temporary := tmp_path / "tmp").mkdir()
    stray = {"CONTEXTD_STORE": "postgresql://127.0.0.1:1/none", "CONTEXTD_CA_FILE": "/none"}
    variables = os.environ | stray | {"PATH": f"{BUILD}:{os.environ['PATH']}", "TMPDIR": str(temporary)}
    for folder, killed, messages in ((tmp_path / "kept", True, 1), (tmp_path / "kept", False, 2), ("", False, 1)):
        with subprocess.Popen(
            [sys.executable, "-c", script, folder], stdin=PIPE, stdout=PIPE, text=True, env=variables
        ) as program:
            address, last = program.stdout.readline().split()
            if killed:
                program.kill()
        host, port = address.split(":")
        wait_for(lambda host=host, port=port: socket.socket().connect_ex((host, int(port))) != 0)
        assert int(last) == messages and list(temporary.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can call as another user")
def test_a_local_server_refuses_the_machines_other_users(monkeypatch, start):
    script = """if True:
        import contextd, os, sys, urllib.request, encodings.idna
        client, url = contextd.Client(sys.argv[1]), sys.argv[2] + "/openapi.json"
        os.setuid(int(sys.argv[3]))
        for attempt in (lambda: client.call("ListUsers"), lambda: urllib.request.urlopen(url)):
            try:
                attempt()
            except (contextd.ContextdError, OSError) as error:
                print(error.code)"""
    monkeypatch.setenv("PATH", str(BUILD))
    named = start("--http_listen=LocalHost:0", "--only_own_user", host="localhost")
    with contextd.local(None, "--embedder_dir=none") as local:
        for address, url in ((local.client.address, local.url), (named.address, named.http_url)):
            for user, refusals in (("0", []), ("65534", ["StatusCode.PERMISSION_DENIED", "403"])):
                command = [sys.executable, "-c", script, address, url, user]
                assert subprocess.check_output(command, text=True).split() == refusals


def test_a_local_server_that_cannot_start_says_why(monkeypatch):
    monkeypatch.setenv("PATH", str(BUILD))
    with pytest.raises(contextd.ContextdError, match="--agents_dir|/no/agents"):
        contextd.local(None, "--agents_dir=/no/agents")


@pytest.mark.proof
def test_it_installs_from_a_git_url(server, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    url = f"git+{ROOT.as_uri()}#subdirectory=clients/python"
    subprocess.run([tmp_path / "bin/pip", "-q", "install", url], check=True)
    session = f"contextd.Client('{server.address}').session('git', 's')"
    script = f"import contextd; print({session}.append('Hi').last_sequence)"
    assert subprocess.check_output([tmp_path / "bin/python", "-c", script], cwd=tmp_path) == b"1\n"


def test_a_call_takes_plain_values_and_an_enums_short_name(server):
    memory = {"kind": "profile", "key": "city", "text": "Oslo", "metadata": {"from": "form"}}
    server.client.call("PutMemory", {"user_id": "dict", "memory": memory})
    assert server.client.call("ListMemories", user_id="dict").memories[0].metadata == {"from": "form"}
    session = server.client.session("dict", "s", model="gpt-4o")
    for mode, recalled in (("ALWAYS", True), ("never", False), ("RECALL_MODE_NEVER", False)):
        assert ("Oslo" in str(session.assemble("Which city am I in?", recall=mode, preview=True).body)) == recalled
    with pytest.raises(ValueError, match="recall: 'often' is none of .*RECALL_MODE_ALWAYS"):
        session.assemble("Hi.", recall="often")
    with pytest.raises(TypeError, match="name the RPC first"):
        server.client.call({"user_id": "dict"})
