"""No user or job holds up another, and nothing grows without a bound."""

import functools
import gzip
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from contextd.v1 import warning_pb2
from contextd.v1.service_pb2_grpc import ContextServiceStub
from harness.api import KEY, call, request_for
from harness.mock import vectors
from harness.server import code_of, wait_for
from harness.talk import prose
from harness.upstream import CHAT, post

LIGHT = "--embedder_dir=none"
PICKS = {
    "model": "gpt-4o",
    "agent": {"chat_server": {"pick_sentences": True}},
    "turn": {"messages_json": '{"role": "user", "content": "Are sale items refundable?"}'},
    "documents": [{"id": "terms", "text": "Sale items are refundable. Boots are not."}],
}
APPEND = "/contextd.v1.ContextService/AppendTurn"


def said(text):
    return {"messages_json": json.dumps({"role": "user", "content": text})}


@pytest.fixture
def stalled(start, mock, stack):
    """Starts a server whose chat server does not answer, and gives it with a stub that does not retry."""

    def make(*flags):
        done = threading.Event()
        chat = mock(lambda body: done.wait(60) and {})
        server = start(LIGHT, f"--chat_url={chat.url}", "--chat_model=gpt-4o", "--chat_wait_ms=30000", *flags)
        stack.callback(done.set)
        return server, chat, ContextServiceStub(stack.enter_context(grpc.insecure_channel(server.address)))

    return make


def test_a_call_that_expires_behind_a_busy_session_frees_its_slot(stalled):
    server, chat, stub = stalled("--max_calls=2")
    busy = stub.AssembleContext.future(request_for("AssembleContext", **KEY, **PICKS))
    wait_for(lambda: chat.bodies)
    for done in range(1, 4):
        waiter = stub.AppendTurn.future(request_for("AppendTurn", **KEY, turn=said("Hello?")), timeout=1)
        assert waiter.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        wait_for(lambda done=done: server.metric("contextd_rpc_requests_total", method="AppendTurn") == done, 10)
    assert call(server.client, "AppendTurn", user_id="bob", session_id="s", turn=said("Hi.")) and not busy.done()
    busy.cancel()


def test_large_requests_past_the_bytes_in_flight_are_refused_and_small_ones_go_on(stalled):
    server, chat, stub = stalled("--max_flight_mb=1", "--http_listen=127.0.0.1:0")
    large = prose(1, 18_000)
    held = stub.AssembleContext.future(
        request_for("AssembleContext", **KEY, **PICKS, params_json=" " * len(large) + "{}")
    )
    wait_for(lambda: chat.bodies)
    other = {"user_id": "bob", "session_id": "s"}
    refused = stub.AppendTurn.future(request_for("AppendTurn", **other, turn=said(large)))
    assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED and "--max_flight_mb" in refused.details()
    packed = gzip.compress(json.dumps(other | {"turn": said(large)}).encode())
    assert post(server, APPEND, packed, Content_Encoding="gzip").status == 429
    assert call(server.client, "AppendTurn", **other, turn=said("Hi.")).last_sequence == 1
    assert server.metric("contextd_refused_calls_total", reason="bytes") == 2
    held.cancel()
    wait_for(lambda: post(server, APPEND, packed, Content_Encoding="gzip").status == 200)


def test_json_calls_that_wait_for_one_session_leave_workers_for_others(stalled):
    server, chat, stub = stalled("--http_listen=127.0.0.1:0")
    busy = stub.AssembleContext.future(request_for("AssembleContext", **KEY, **PICKS))
    wait_for(lambda: chat.bodies)
    with ThreadPoolExecutor(48) as pool:
        waiting = [pool.submit(post, server, APPEND, KEY | {"turn": said(f"Hello {i}?")}) for i in range(48)]
        wait_for(lambda: all(each.running() for each in waiting) and server.is_idle())
        assert post(server, APPEND, {"user_id": "bob", "session_id": "s", "turn": said("Hi.")}).status == 200
        assert not busy.done()
        busy.cancel()


def test_one_import_does_not_hold_up_other_users_memories(start, store, mock):
    go = threading.Event()
    model = mock(lambda body: ("Parcel" not in body["input"][0] or go.wait(60)) and vectors(body))
    server = start(store, f"--embeddings_url={model.url}")
    server.client.session("importer", "s").append(*[f"Parcel {i} has arrived." for i in range(600)])
    call(server.client, "PutMemory", user_id="zoe", memory={"text": "I like green tea."})
    go.set()
    server.settle()
    asked = [text for body in model.bodies for text in body["input"]]
    assert len(asked) > 600 and asked.index("I like green tea.") < 200


def test_a_collection_stays_loaded_in_a_small_cache_and_follows_its_changes(start, store):
    def put(name, text):
        call(server.client, "PutDocument", document={"collection": "help", "document_id": name, "text": text})

    def asked():
        fields = {"model": "gpt-4o", "agent": {"retrieval": {"collections": ["help"]}}, "format": "FORMAT_OPENAI_CHAT"}
        reply = call(
            server.client,
            "AssembleContext",
            user_id=uuid.uuid4().hex,
            session_id="s",
            **fields,
            turn=said("What is the harbour gate's code?"),
        )
        assert warning_pb2.WARNING_CODE_INDEX_LOADING not in [each.code for each in reply.warnings]
        return reply.request_json

    server = start(store, LIGHT, "--cache_mb=0")
    put("stock", prose(1, 9000))
    put("gate", "The code of the harbour gate is 4471.")
    assert "4471" in asked()
    loaded = server.metric("contextd_index_bytes")
    assert not call(server.client, "SearchMemories", user_id="bob", query="gate").matches
    assert 0 < loaded <= server.metric("contextd_index_bytes")
    put("gate", "The code of the harbour gate is 9902.")
    assert "9902" in asked() and "4471" not in asked()
    server.restart()
    assert "9902" in asked()


def test_a_full_tenants_retries_through_the_proxy_leave_no_forks(proxy, tmp_path):
    def ask(request):
        opening = [{"role": "user", "content": prose(1, 300)}, {"role": "assistant", "content": "Noted."}]
        body = {"model": "gpt-4o", "messages": [*opening, {"role": "user", "content": request}]}
        return post(server, CHAT, body, x_contextd_user="u", x_contextd_session="s", **key)

    (tmp_path / "keys.yaml").write_text("tenants: {default: {keys: [a-key-of-16-chars], storage_mb: 0.1}}")
    server, key = proxy(f"--keys_file={tmp_path}/keys.yaml"), {"x_contextd_key": "a-key-of-16-chars"}
    assert ask("To Oslo.").headers["x-contextd-sent"] != "fallback"
    assert {ask(prose(2, 2000)).headers["x-contextd-sent"] for _ in range(3)} == {"fallback"}
    assert len(post(server, "/contextd.v1.ContextService/ListSessions", {}, **key).body["sessions"]) == 1


def test_a_quota_charges_what_a_call_adds_and_follows_every_deletion(start, store, tmp_path):
    def stored():
        return server.metric("contextd_tenant_storage_bytes")

    def send(session, messages):
        turn = {"messages_json": json.dumps(messages), "whole_history": True}
        return code_of(lambda: call(server.client, "AppendTurn", user_id="u", session_id=session, turn=turn))

    (tmp_path / "keys.yaml").write_text("tenants: {default: {keys: [a-key-of-16-chars], storage_mb: 0.5}}")
    server, history = start(store, LIGHT), [{"role": "user", "content": prose(1, 2000)}]
    assert send("s", history) == "OK"
    server.stop()
    server = start(store, LIGHT, f"--keys_file={tmp_path}/keys.yaml")
    server.client.close()
    server.client = type(server.client)(server.address, api_key="a-key-of-16-chars")
    wait_for(lambda: stored() > 100_000)
    assert {send("s", history + [{"role": "user", "content": "Go on."}] * n) for n in range(12)} == {"OK"}
    assert "RESOURCE_EXHAUSTED" in [send(str(n), history) for n in range(5)]
    redact = functools.partial(call, server.client, "RedactMessage", user_id="u", session_id="s", sequence=2)
    assert code_of(lambda: redact(replacement="x" * 600_000)) == "RESOURCE_EXHAUSTED" and code_of(redact) == "OK"
    call(server.client, "EraseUser", user_id="u")
    wait_for(lambda: stored() == 0)
