"""A client can do without the proxy at any call, and the proxy keeps nothing that nobody asked it to."""

import gzip
import json
import stat

import pytest
from contextd.v1.calls_pb2 import GetCallRequest
from contextd.v1.session_pb2 import DeleteSessionRequest, ListSessionsRequest, ListUsersRequest
from harness.bodies import BODIES, Chat, Messages
from harness.scripted_model import nodes
from harness.server import wait_for
from harness.streams import events_of
from harness.talk import prose
from harness.upstream import CHAT, Answer, completion, post
from test_proxy import SMALL, ask, logs, long_talk, talk, with_small_agent

INPUT = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "promptTokenCount")


def input_seen(raw):
    lines = [raw] if raw.startswith(b"{") else [line[6:] for line in raw.splitlines() if line.startswith(b"data: {")]
    return max(sum(node.get(key) or 0 for key in INPUT) for line in lines for node in nodes(json.loads(line)))


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("kind", BODIES)
def test_a_client_learns_its_own_size_once_that_is_half_of_the_window(proxy, upstream, kind, streams):
    def whole(seen):
        reply = kind().reply(len(seen.raw) // 4)
        return events_of(kind.format, reply) if streams else reply

    server, upstream.answer = with_small_agent(proxy()), lambda seen: Answer(whole(seen))
    early = post(server, kind.path, kind().say("user", "Count them.").look(range(30), 30).json, **SMALL)
    given = whole(upstream.seen[0])
    assert early.headers["x-contextd-sent"] == "assembled"
    assert early.raw == (b"".join(given) if streams else json.dumps(given).encode())

    body = kind().say("user", "Count the others.").look(range(300), 30).json
    late = post(server, kind.path, body, **SMALL)
    billed = len(upstream.seen[1].raw) // 4
    assert input_seen(late.raw) == billed + int(late.headers["x-contextd-unsent-tokens"])
    assert input_seen(late.raw) == pytest.approx(len(json.dumps(body)) / 3.5, rel=0.25)
    assert late.headers["x-contextd-billed-tokens"] == (None if streams else str(billed))


def test_a_body_that_cannot_fit_is_never_the_fallback(proxy, upstream):
    body = Chat(model="gpt-4o").say("user", "Count them.").look(range(60))
    upstream.answer = lambda seen: Answer({"error": {"message": "No."}}, 400)
    for headers in ({}, {"x_contextd_agent": "nobody"}):
        reply = post(proxy(), CHAT, body.json, **headers)
        assert (reply.status, reply.body["error"]["code"]) == (400, "context_length_exceeded")
    assert len(upstream.seen) == 1 and upstream.seen[0].body != body.json
    upstream.answer = lambda seen: Answer(completion())
    assert post(proxy("--proxy_wait_ms=1"), CHAT, body.json).headers["x-contextd-sent"] == "assembled"


def test_a_client_that_trims_its_history_is_never_sent_more_than_it_gave(proxy, upstream):
    server, history = proxy(), long_talk(30)["messages"]
    for end in range(1, len(history), 2):
        body = {"model": "gpt-4o", "messages": history[max(end - 7, 0) : end]}
        ask(server, body, x_contextd_session="s")
        assert upstream.seen[-1].body == body


def test_a_provider_that_keeps_refusing_edited_bodies_stops_getting_them(proxy, upstream):
    server = with_small_agent(proxy())
    upstream.answer = lambda seen: Answer(completion(), 400 if b"<summary>" in seen.raw else 200)
    reasons = [ask(server, long_talk(20 + n), **SMALL).headers["x-contextd-fallback"] for n in range(5)]
    assert reasons == ["refused"] * 3 + ["stopped"] * 2 and len(upstream.seen) == 8
    assert ask(server, talk(*map(prose, range(50, 91))), **SMALL).headers["x-contextd-fallback"] == "refused"


def test_thinking_that_was_refused_once_is_not_sent_again_even_in_a_compressed_body(proxy, upstream):
    server, body = proxy(), Messages(model="claude-sonnet-5-5").say("user", "Hi").say("assistant", "Yes.")
    body.items[1]["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"})
    refusal = {"error": {"message": "Invalid `signature` in `thinking` block"}}
    upstream.answer = lambda seen: (
        Answer(refusal, 400) if seen.body is None or b"signature" in seen.raw else Answer(body.reply(9))
    )
    for turn in range(2):
        raw = gzip.compress(json.dumps(body.say("user", f"Go on to {turn}.").json).encode())
        assert post(server, body.path, raw, Content_Encoding="gzip").status == 200
        wait_for(lambda: [texts[-1] for texts in logs(server).values()] == ["Noted."])
        body.say("assistant", "Noted.")
    assert len(upstream.seen) == 3


def test_a_refusal_of_a_body_without_thinking_is_not_tried_again(proxy, upstream):
    body = Messages(model="claude-sonnet-5-5").say("user", "Hi")
    upstream.answer = lambda seen: Answer({"error": {"message": "max_tokens: too large"}}, 400)
    assert post(proxy(), body.path, body.json).status == 400 and len(upstream.seen) == 1


def test_nothing_is_kept_of_a_call_that_the_provider_refused(proxy, upstream):
    server = proxy()
    for answer in (Answer({"error": "no"}, 401), Answer([b'data: {"error": {"message": "Overloaded"}}\n\n'])):
        upstream.answer = lambda seen, answer=answer: answer
        post(server, CHAT, talk("My locker code is 48213."), x_contextd_user="ann")
    upstream.answer = lambda seen: Answer(completion())
    ask(server, talk("Do you remember my locker code?"), x_contextd_user="ann")
    assert len(logs(server)) == 1 and b"48213" not in upstream.seen[-1].raw


def test_a_credential_in_a_body_is_forwarded_and_the_private_store_lacks_it(proxy, upstream, tmp_path):
    server, upstream.answer = proxy(f"--data_dir={tmp_path / 'store'}"), lambda seen: Answer(Messages().reply(9))
    servers = [{"type": "url", "url": "https://tools.example/mcp", "name": "t", "authorization_token": "sesame-one"}]
    tools = [{"type": "mcp", "server_label": "t", "headers": {"X-Key": "sesame-two"}, "authorization": "sesame-three"}]
    for path, body in [
        (Messages.path, Messages(mcp_servers=servers).say("user", "Hi").json),
        ("/openai/v1/responses", {"model": "gpt-5", "tools": tools, "input": "Hello"}),
    ]:
        post(server, path, body)
        assert upstream.seen[-1].body == body
    wait_for(lambda: len(logs(server)) == 2)
    files = list((tmp_path / "store").rglob("*"))
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [tmp_path / "store", *files]} == {0}
    for session in server.client.call(ListSessionsRequest()).sessions:
        kept = server.client.call(GetCallRequest(user_id=session.user_id, session_id=session.session_id, call=1))
        assert "[withheld]" in kept.request_json and "sesame" not in str(kept)
    assert not any(b"sesame" in path.read_bytes() for path in files if path.is_file())


def test_an_agents_session_ids_are_read_and_its_sessions_are_one_users(proxy):
    server = proxy()
    for session in ("one", "two"):
        ask(server, talk("Hi", user=json.dumps({"device_id": "d", "session_id": session})))
    ask(server, talk("Hi", user="d"), thread_id="three", session_id="parent")
    assert set(logs(server)) == {"one", "two", "three"} and len(server.client.call(ListUsersRequest()).users) == 1


def test_a_branch_that_was_left_is_not_recalled_and_goes_with_its_session(proxy, upstream):
    server, ann = proxy(), {"x_contextd_user": "ann"}
    for text in ("My locker code is 48213.", "My locker code is 77310."):
        ask(server, talk("Hi", "Noted.", text), x_contextd_session="s", **ann)
    ask(server, talk("Do you remember my locker code?"), x_contextd_session="later", **ann)
    assert b"77310" in upstream.seen[-1].raw and b"48213" not in upstream.seen[-1].raw and len(logs(server)) == 3
    server.client.call(DeleteSessionRequest(user_id="ann", session_id="s"))
    assert list(logs(server)) == ["later"]


def test_a_session_that_is_kept_for_nobodys_memory_expires_with_its_calls(proxy, store):
    server = proxy(store)
    ask(server, talk("Hi"), x_contextd_session="passing")
    ask(server, talk("Hi"), x_contextd_session="remembered", x_contextd_user="ann")
    server.flags += ("--calls_retention_days=0.000001",)
    server.restart()
    wait_for(lambda: [each.session_id for each in server.client.call(ListSessionsRequest()).sessions] == ["remembered"])
