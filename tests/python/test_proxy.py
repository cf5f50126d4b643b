"""The proxy's sessions, fallbacks, limits and faults."""

import contextlib
import gzip
import http.client
import itertools
import json
import signal
import socket
import ssl
import threading
import urllib.parse

import pytest
import zstandard
from contextd.v1.agent_pb2 import PutAgentRequest
from contextd.v1.memory_pb2 import EraseUserRequest
from contextd.v1.session_pb2 import ListMessagesRequest, ListSessionsRequest
from harness.postgres import Postgres
from harness.server import run, wait_for
from harness.streams import events_of
from harness.talk import prose
from harness.upstream import CHAT, Answer, Upstream, completion, post, send
from test_credentials import ACME, certify

SMALL = {"x_contextd_agent": "small"}


def talk(*texts, **fields):
    messages = [{"role": role, "content": text} for role, text in zip(itertools.cycle(["user", "assistant"]), texts)]
    return {"model": "gpt-4o", "messages": messages, **fields}


def long_talk(turns, **fields):
    return talk(*[text for n in range(turns) for text in (prose(n), "Noted.")][:-1], **fields)


def with_small_agent(server, **fields):
    server.client.call(
        PutAgentRequest(agent_id="small", agent={"profile": "default", "budget": {"history": 900}} | fields)
    )
    return server


def logs(server):
    """Each session's texts, by its id."""

    def texts(session):
        log = server.client.call(ListMessagesRequest(user_id=session.user_id, session_id=session.session_id))
        return [message.parts[0].text for message in log.messages]

    return {each.session_id: texts(each) for each in server.client.call(ListSessionsRequest()).sessions}


def ask(server, body, **headers):
    """Returns once the reply is stored."""
    reply = post(server, CHAT, body, **headers)
    assert reply.status == 200
    wait_for(
        lambda: logs(server)[reply.headers["x-contextd-session"]][-1] == reply.body["choices"][0]["message"]["content"]
    )
    return reply


def test_a_short_call_goes_out_and_comes_back_byte_for_byte(proxy, upstream):
    events = events_of("openai_chat", completion("你好"))
    upstream.answer = lambda seen: Answer(events, headers={"x-ratelimit-remaining-tokens": "7"})
    server, body = proxy(), json.dumps(talk("Hi", stream=True, novel=1.50), indent=3).encode()
    reply = post(server, CHAT + "?v=1", body, Authorization="Bearer sk-made-up", x_contextd_session="s")
    [seen] = upstream.seen
    assert (seen.raw, seen.path, seen.headers["Authorization"]) == (body, CHAT + "?v=1", "Bearer sk-made-up")
    assert not any(name.lower().startswith("x-contextd") for name in seen.headers)
    assert (reply.raw, reply.headers["x-ratelimit-remaining-tokens"]) == (b"".join(events), "7")
    wait_for(lambda: logs(server) == {"s": ["Hi", "你好"]})
    server.stop()
    assert not any(b"sk-made-up" in path.read_bytes() for path in server.folder.rglob("*") if path.is_file())


def test_other_paths_and_stateful_requests_pass_through(proxy, upstream):
    server = proxy()
    post(server, "/openai/v1/models", method="GET")
    post(server, "/openai/v1/responses", {"model": "gpt-5", "input": "Hi", "previous_response_id": "r"})
    post(server, "/anthropic/v1/messages/count_tokens", talk("Hi"))
    assert [seen.method for seen in upstream.seen] == ["GET", "POST", "POST"] and logs(server) == {}


def test_side_requests_regeneration_and_trimming_find_their_sessions_and_delete_nothing(proxy, store):
    server = proxy(store)

    def session(body, **headers):
        return ask(server, body, **headers).headers["x-contextd-session"]

    main = session(long_talk(1))
    assert session(talk("Give it a title.")) != main
    assert [session(long_talk(turns)) for turns in range(2, 6)] == [main] * 4
    edited = long_talk(5)
    edited["messages"][-1]["content"] = "Something else."
    assert session(edited) == main
    assert sorted(log[-2] for log in logs(server).values()) == ["Give it a title.", prose(4), "Something else."]
    other = session(long_talk(6))
    assert other.startswith(main + "~") and len(logs(server)) == 3
    trimmed = long_talk(7)
    del trimmed["messages"][:4]
    assert session(trimmed) == other and len(logs(server)[other]) == 14
    server.restart()
    assert session(long_talk(8)) == other
    [user] = {each.user_id for each in server.client.call(ListSessionsRequest()).sessions}
    assert server.client.call(EraseUserRequest(user_id=user)).sessions == 3
    assert session(long_talk(9)) not in (main, other)


def test_an_id_names_its_newest_branch(proxy, upstream):
    server = proxy()
    for text in ("One.", "Two."):
        upstream.answer = lambda seen, text=text: Answer(completion(text))
        ask(server, talk("Hi"), x_contextd_session="s")
    ask(server, talk("Give it a title."), x_contextd_session="s")
    found = logs(server)
    assert found.pop("s") == ["Hi", "Two."] and sorted(found.values()) == [["Give it a title.", "Two."], ["Hi", "One."]]


def named(user, key="one"):
    return {}, {"x_contextd_user": user, "Authorization": key}


def in_body(user, key="one", **headers):
    return {"user": user}, {"Authorization": key} | headers


ASKING = {"x_contextd_agent": "asking"}


@pytest.mark.parametrize(
    ("first", "second", "recalled"),
    [
        (named("ann"), named("ann", "two"), True),
        (named("ann"), named("bo"), False),
        (in_body(None), in_body(None), False),
        (in_body("ann"), in_body("ann"), False),
        (named("ann"), in_body("ann", **ASKING), False),
        (in_body("ann", **ASKING), in_body("ann", **ASKING), True),
        (in_body("ann", **ASKING), in_body("ann", "two", **ASKING), False),
        (in_body(None, **ASKING), in_body(None, **ASKING), False),
    ],
)
def test_memory_is_recalled_only_when_the_caller_asks_for_it(proxy, upstream, first, second, recalled):
    server = proxy()
    server.client.call(PutAgentRequest(agent_id="asking", agent={"retrieval": {"remember_body_user": True}}))
    for text, (fields, headers) in [("My locker code is 48213.", first), ("Do you remember my locker code?", second)]:
        ask(server, talk(text, **fields), **headers)
    assert (b"48213" in upstream.seen[-1].raw) == recalled


@pytest.mark.parametrize(("name", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_compressed_body_is_assembled_unless_it_is_too_large(proxy, upstream, name, compress):
    server = with_small_agent(proxy("--max_request_mb=1"))
    ask(server, compress(json.dumps(long_talk(20)).encode()), Content_Encoding=name, **SMALL)
    assert b"<summary>" in upstream.seen[0].raw and "Content-Encoding" not in upstream.seen[0].headers
    bomb = post(server, CHAT, compress(b" " * 50_000_000), Content_Encoding=name)
    assert bomb.status == 413 and "once decompressed" in bomb.body["error"]["message"] and len(upstream.seen) == 1


def test_the_original_goes_out_when_assembly_fails_or_is_refused(proxy, upstream):
    server, body = with_small_agent(proxy()), long_talk(20)
    failed = post(server, CHAT, body, x_contextd_agent="nobody")
    assert failed.headers["x-contextd-fallback"] == "failed" and "nobody" in failed.headers["x-contextd-error"]
    upstream.answer = lambda seen: Answer(completion(), 400 if b"<summary>" in seen.raw else 200)
    assert ask(server, body, **SMALL).headers["x-contextd-fallback"] == "refused"
    assert [seen.body == body for seen in upstream.seen] == [True, False, True]
    assert server.metric("contextd_proxy_fallbacks_total") == 2


def test_the_original_goes_out_when_assembly_is_slow_or_the_store_is_down(proxy, upstream):
    with Postgres() as database:
        server = proxy(f"--store={database.new_database()}", "--proxy_wait_ms=1")
        assert post(server, CHAT, long_talk(400)).headers["x-contextd-fallback"] == "slow"
        server.flags = tuple(flag for flag in server.flags if "proxy_wait_ms" not in flag)
        server.restart()
        database.stop()
        reply = post(server, CHAT, talk("Hi"))
        assert (reply.status, reply.headers["x-contextd-fallback"]) == (200, "failed")
        database.start()
    assert [seen.body for seen in upstream.seen] == [long_talk(400), talk("Hi")]


def test_a_fallback_whose_thinking_is_bound_to_a_folded_request_goes_again_without_it(proxy, upstream):
    thinking, said = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, {"type": "text", "text": "Yes."}
    upstream.answer = lambda seen: Answer(
        {"role": "assistant", "content": []}, 400 if b"signature" in seen.raw else 200
    )
    reply = post(proxy(), "/anthropic/v1/messages", talk("Hi", [thinking, said], "Go on."), x_contextd_agent="nobody")
    assert (reply.status, upstream.seen[1].body) == (200, talk("Hi", [said], "Go on."))


@pytest.mark.parametrize("status", [302, 400, 429, 500])
def test_errors_and_redirects_reach_the_client_as_they_are(proxy, upstream, status):
    headers = {"Retry-After": "9", "Location": f"{upstream.url}/elsewhere"}
    upstream.answer = lambda seen: Answer({"error": "no"}, status, headers)
    reply = post(proxy(), CHAT, talk("Hi"))
    assert (reply.status, reply.body, reply.headers["Retry-After"], len(upstream.seen)) == (
        status,
        {"error": "no"},
        "9",
        1,
    )


def test_shadow_mode_sends_the_original_and_the_ledger_shows_what_would_be_saved(proxy, upstream, store):
    server = with_small_agent(proxy(store))
    upstream.answer = lambda seen: Answer(completion() | {"usage": {"prompt_tokens": len(seen.raw) // 4}})
    ask(server, long_talk(40), x_contextd_shadow="true", **SMALL)
    ask(server, long_talk(41), **SMALL)
    assert upstream.seen[0].body == long_talk(40)

    def savings(*flags):
        return run("savings", f"--server={server.address}", *flags, check=True).stdout

    real, shadow = wait_for(lambda: (rows := json.loads(savings("--json"))["rows"])[1:] and rows)
    assert [int(shadow["tokens_without"]), int(real["tokens"])] == [len(seen.raw) // 4 for seen in upstream.seen]
    assert all(4 * int(row["tokens"]) < int(row["tokens_without"]) for row in (real, shadow))
    assert f" ~{int(real['tokens_without']):,} " in savings() and "small (shadow)" in savings()


def test_an_agents_own_summary_is_asked_of_the_upstream(proxy, upstream):
    server = with_small_agent(proxy(), history={"own_summaries": True}, budget={"history": 2000})
    notes = json.dumps({"goal": "Tidy the zebra aisle.", "conclusions": [], "decisions": [], "todos": []})
    upstream.answer = lambda seen: Answer(
        completion(notes if "JSON" in seen.body["messages"][-1]["content"] else "Noted.")
    )
    for turns in range(1, 30):
        ask(server, long_talk(turns), **SMALL)
    assert b"zebra aisle" in upstream.seen[-1].raw


def endless():
    yield from events_of("openai_chat", completion("Half a th"))[:3]
    while True:
        yield b": " + b"x" * 60_000 + b"\n\n"


def test_a_client_that_hangs_up_ends_the_call_and_what_came_is_stored_as_interrupted(proxy, upstream):
    server = proxy()
    upstream.answer = lambda seen: Answer(endless())
    with send(server, CHAT, talk("Hi"), x_contextd_user="ann", x_contextd_session="s") as response:
        response.read(2000)
    assert upstream.hung_up.wait(30)
    request = ListMessagesRequest(user_id="ann", session_id="s")
    [reply] = wait_for(lambda: server.client.call(request).messages[1:])
    assert reply.interrupted and reply.parts[0].text == "Half a th"


def test_a_client_that_reads_nothing_holds_the_upstream_back_and_is_dropped(proxy, upstream):
    server, pieces = proxy("--http_idle_seconds=2"), itertools.count()
    upstream.answer = lambda seen: Answer(b"x" * 100_000 for _ in pieces)
    with send(server, CHAT, talk("Hi")):
        assert upstream.hung_up.wait(30)
    assert next(pieces) < 400 and wait_for(lambda: server.metric("contextd_proxy_open_streams") == 0)


def test_a_client_that_reads_late_gets_every_byte(proxy, upstream):
    pieces = [b"%08d" % n * 10_000 for n in range(400)]
    upstream.answer = lambda seen: Answer(pieces)
    server = proxy()
    with send(server, "/openai/v1/files/a", method="GET") as response:
        wait_for(server.is_idle)
        assert response.read() == b"".join(pieces)


def test_an_upstream_that_breaks_off_or_stalls_is_seen_to(proxy, upstream):
    def broken():
        yield b'data: {"choi'
        raise ConnectionError

    server, release = proxy("--upstream_idle_seconds=1"), threading.Event()
    upstream.answer = lambda seen: Answer(broken())
    with pytest.raises(http.client.IncompleteRead):
        post(server, CHAT, talk("Hi"))
    upstream.answer = lambda seen: release.wait(60) and Answer({"late": True})
    reply = post(server, "/anthropic/v1/messages", talk("Hi", max_tokens=9))
    release.set()
    assert (reply.status, reply.body["type"], reply.body["error"]["type"]) == (504, "error", "api_error")


def test_draining_lets_an_open_stream_finish_and_the_limit_refuses_another(proxy, upstream):
    def slow():
        first, *rest = events_of("openai_chat", completion("Whole."))
        yield first
        release.wait(60)
        yield from rest

    server, release = proxy("--max_streams=1"), threading.Event()
    upstream.answer = lambda seen: Answer(slow())
    with send(server, CHAT, talk("Hi")) as response:
        refused = post(server, "/gemini/v1beta/models/gemini-3-pro:generateContent", {})
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: "stopping" in server.log())
        release.set()
        assert response.read().endswith(b"[DONE]\n\n")
    assert (refused.status, refused.body["error"]["status"]) == (429, "RESOURCE_EXHAUSTED")
    assert server.process.wait(60) == 0
    server.start()
    assert list(logs(server).values()) == [["Hi", "Whole."]]


def test_what_is_past_a_limit_or_of_another_origin_or_path_reaches_no_upstream(proxy, upstream):
    server = proxy("--max_request_mb=1", "--http_allow_origin=https://app.example")
    assert post(server, CHAT, b"x" * 2_000_000).status == 413
    assert post(server, CHAT, {}, x_long="x" * 40_000).status == 431
    assert post(server, CHAT, {}, Origin="https://other.example").status == 403
    assert post(server, CHAT, {}, Host="other.example").status == 403
    for path in (
        "/openai/../anthropic/v1",
        "/openai/%2e%2E/x",
        "/openai@x/v1",
        "//openai/v1",
        f"{upstream.url}/openai/v1",
    ):
        assert post(server, path, {}, Host="localhost").status in (400, 404), path
    assert upstream.seen == []
    allowed = post(server, CHAT, talk("Hi"), Origin="https://app.example")
    assert (allowed.status, allowed.headers["Access-Control-Allow-Origin"]) == (200, "https://app.example")
    refused = post(server, CHAT, b"x" * 2_000_000, Origin="https://app.example")
    assert (refused.status, refused.headers["Access-Control-Allow-Origin"]) == (413, "https://app.example")
    assert "Access-Control-Allow-Origin" not in post(server, CHAT, {}, Origin="https://other.example").headers


def test_a_connection_serves_requests_in_turn_and_an_idle_one_is_closed(proxy):
    address = urllib.parse.urlparse(proxy("--http_idle_seconds=1").http_url)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        head = b"POST /openai/v1/x HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
        connection.sendall((head + b"2\r\n{}\r\n0\r\n\r\n") * 2 + b"POST /op")
        assert b"".join(iter(lambda: connection.recv(9999), b"")).count(b"200 OK") == 2


def test_a_server_with_keys_wants_its_own_header(proxy, upstream, tmp_path):
    (tmp_path / "keys.yaml").write_text(json.dumps({"tenants": {"acme": {"keys": [ACME]}}}))
    server = proxy(f"--keys_file={tmp_path}/keys.yaml")
    assert post(server, CHAT, talk("Hi"), Authorization=f"Bearer {ACME}").status == 401
    assert post(server, CHAT, talk("Hi"), x_contextd_key=ACME).status == 200
    assert len(upstream.seen) == 1 and ACME not in str(upstream.seen[0].headers)
    calls = "/contextd.v1.ContextService/ListSessions"
    assert post(server, calls, {}).body["code"] == "unauthenticated"
    assert len(post(server, calls, {}, Authorization=f"Bearer {ACME}").body["sessions"]) == 1


@pytest.mark.parametrize(("trusted", "status"), [("ca", 200), ("ca2", 502)])
def test_an_upstreams_certificate_is_verified(start, stack, tmp_path, trusted, status):
    for name, authority in [("ca", None), ("ca2", None), ("server", "ca")]:
        certify(tmp_path, name, authority)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    stack.callback((upstream := Upstream(tls)).close)
    server = start("--embedder_dir=none", *upstream.flags, env={"SSL_CERT_FILE": f"{tmp_path}/{trusted}.crt"})
    assert post(server, CHAT, talk("Hi")).status == status


def test_the_port_has_the_servers_tls(proxy, tmp_path):
    for name, authority in [("ca", None), ("server", "ca"), ("client", "ca")]:
        certify(tmp_path, name, authority)
    files = {"cert": "server.crt", "key": "server.key", "client_ca": "ca.crt"}
    server = proxy(*(f"--tls_{flag}_file={tmp_path}/{name}" for flag, name in files.items()))

    def status(*identity):
        tls = ssl.create_default_context(cafile=tmp_path / "ca.crt")
        if identity:
            tls.load_cert_chain(*identity)
        with contextlib.closing(
            http.client.HTTPSConnection(urllib.parse.urlparse(server.http_url).netloc, context=tls)
        ) as connection:
            connection.request("POST", CHAT, json.dumps(talk("Hi")))
            return connection.getresponse().status

    assert status(tmp_path / "client.crt", tmp_path / "client.key") == 200
    with pytest.raises(OSError):
        status()


def test_the_usual_proxy_variable_is_obeyed(start, stack, upstream):
    stack.callback((gateway := Upstream()).close)
    variables = {"http_proxy": gateway.url, "no_proxy": "", "NO_PROXY": ""}
    post(start("--embedder_dir=none", *upstream.flags, env=variables), CHAT, talk("Hi"))
    assert [seen.path for seen in gateway.seen] == [upstream.url + CHAT]
