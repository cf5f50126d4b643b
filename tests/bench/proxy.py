"""The proxy, against a provider on loopback."""

import contextlib
import http.client
import json
import os
import re
import resource
import select
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

from harness.server import free_port, wait_for
from harness.streams import events_of
from harness.upstream import CHAT, Answer, Upstream, completion
from rig import compare, note, percentile

CALLS, MESSAGES, STREAMS, TOKENS = 200, 1044, 2000, 30000
REPLY = completion() | {"usage": {"prompt_tokens": TOKENS, "completion_tokens": 2, "total_tokens": TOKENS + 2}}


def connect(url):
    return http.client.HTTPConnection(url.removeprefix("http://"))


def setting(rig):
    rig.callback((upstream := Upstream()).close)
    return upstream, rig.server(*upstream.flags), rig.turns(MESSAGES // 2 - CALLS)


def start_litellm(rig, upstream):
    port, folder = free_port(), Path(rig.folder())
    target = {"model": "openai/gpt-4o", "api_base": f"{upstream.url}/openai/v1", "api_key": "made-up"}
    (folder / "config.yaml").write_text(
        json.dumps({"model_list": [{"model_name": "gpt-4o", "litellm_params": target}]})
    )
    command = [
        Path(sys.executable).with_name("litellm"),
        "--config=config.yaml",
        "--host=127.0.0.1",
        f"--port={port}",
        "--telemetry=False",
    ]
    variables = os.environ | {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_MASTER_KEY": "sk-made-up-for-a-benchmark",
    }
    process = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    rig.enter_context(process)
    rig.callback(process.kill)

    def is_up():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    wait_for(is_up, 180)
    return f"127.0.0.1:{port}"


def first_byte(connection, path, body):
    headers = {"Content-Type": "application/json", "Authorization": "Bearer sk-made-up-for-a-benchmark"}
    # A server closes a connection that is idle for long.
    if connection.sock is None or select.select([connection.sock], [], [], 0)[0]:
        connection.close()
        connection.connect()
    start = time.perf_counter()
    connection.request("POST", path, body, headers)
    response = connection.getresponse()
    response.read(1)
    took = time.perf_counter() - start
    assert response.read() and response.status == 200 and "x-contextd-fallback" not in response.headers
    return took * 1e6


def proxy_delay(rig):
    """Each call adds a turn. The time of a direct call is taken off every side."""
    upstream, server, messages = setting(rig)
    upstream.answer = lambda seen: Answer(events_of("openai_chat", REPLY))
    sides = [
        (upstream.url, CHAT),
        (server.http_url, CHAT),
        (server.http_url, "/openai/v1/other"),
        (start_litellm(rig, upstream), "/v1/chat/completions"),
    ]
    sides = [(connect(url), path, []) for url, path in sides]
    database = rig.enter_context(
        contextlib.closing(sqlite3.connect(Path(rig.folder()) / "peer.db", isolation_level=None))
    )
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE turns (said TEXT)")
    commits = []
    for number in range(CALLS):
        server.settle(600)
        messages.append({"role": "user", "content": "Thanks!"})
        body = json.dumps({"model": "gpt-4o", "stream": True, "messages": messages}).encode()
        for connection, path, times in sides:
            times.append(first_byte(connection, path, body))
            time.sleep(0.03)
        start = time.perf_counter()
        database.execute("INSERT INTO turns VALUES (?)", [f"Thanks! {number}"])
        commits.append((time.perf_counter() - start) * 1e6)
        messages.append(REPLY["choices"][0]["message"])
        upstream.seen.clear()
    direct = percentile(sides[0][2], 0.5)
    ours, passed, litellm = ([each - direct for each in times[20:]] for _, _, times in sides[1:])
    plain = [each + commit for each, commit in zip(passed, commits[20:], strict=True)]
    compare(
        f"added before the first byte, {len(messages)} messages of {len(body) // 1000} KB",
        ours,
        "a pass-through and a synced commit",
        plain,
        at_most=2,
    )
    compare("the same", ours, "LiteLLM's proxy", litellm, faster=10)


def proxy_history(rig):
    """The server's processor time for a call, with all that it does after the reply."""

    def nanoseconds():
        return sum(
            int(each.read_text().split()[0]) for each in Path(f"/proc/{server.process.pid}").glob("task/*/schedstat")
        )

    upstream, server, _ = setting(rig)
    upstream.answer = lambda seen: upstream.seen.clear() or Answer(events_of("openai_chat", REPLY))
    connection, sides = connect(server.http_url), [(rig.turns(size // 2), []) for size in (10 * MESSAGES, MESSAGES)]
    for _ in range(60):
        for messages, times in sides:
            messages.append({"role": "user", "content": "Thanks!"})
            body = json.dumps({"model": "gpt-4.1", "stream": True, "messages": messages}).encode()
            before = nanoseconds()
            first_byte(connection, CHAT, body)
            time.sleep(0.1)
            times.append((nanoseconds() - before) / 1000)
            messages.append(REPLY["choices"][0]["message"])
    long, short = (times[10:] for _, times in sides)
    compare(f"processor time at {10 * MESSAGES:,} messages", long, f"{MESSAGES:,}", short, at_most=3)


def proxy_events(rig):
    def stamped():
        for _ in range(500):
            time.sleep(0.002)
            yield b'data: {"choices": [{"delta": {"content": "%d "}}]}\n\n' % time.perf_counter_ns()

    def delays(url):
        (connection := connect(url)).request("POST", CHAT, json.dumps({"model": "gpt-4o", "messages": messages[:1]}))
        return [
            (time.perf_counter_ns() - int(found[0])) / 1000
            for line in connection.getresponse()
            if (found := re.search(rb"\d{6,}", line))
        ]

    upstream, server, messages = setting(rig)
    upstream.answer = lambda seen: Answer(stamped())
    direct, ours = delays(upstream.url), delays(server.http_url)
    note(
        "added to each event: "
        + ", ".join(
            f"{(percentile(ours, at) - percentile(direct, at)) / 1000:.3f} ms at p{at * 100:.0f}" for at in (0.5, 0.99)
        )
    )


def proxy_streams(rig):
    def held():
        yield events_of("openai_chat", REPLY)[1]
        release.wait()

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    (upstream, server, messages), release = setting(rig), threading.Event()
    upstream.answer = lambda seen: Answer(held())
    idle, streams = server.mebibytes(), []
    for number in range(STREAMS):
        body = {"model": "gpt-4o", "messages": [*messages[:6], {"role": "user", "content": f"Thanks! {number}"}]}
        (connection := connect(server.http_url)).request(
            "POST", CHAT, json.dumps(body), {"x-contextd-user": str(number)}
        )
        streams.append((connection, connection.getresponse()))
    count = server.metric("contextd_proxy_open_streams")
    note(f"{count:.0f} open streams: {server.mebibytes()} MiB, of which {idle} MiB idle")
    release.set()
    for connection, response in streams:
        response.read()
        connection.close()


ROWS = [proxy_delay, proxy_history, proxy_events, proxy_streams]
