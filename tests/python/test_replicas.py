"""Several servers on one PostgreSQL."""

import collections
import itertools
import re
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import contextd
import grpc
import pytest
from contextd.v1.service_pb2_grpc import ContextServiceStub
from harness.api import KEY, call, request_for, texts
from harness.mock import vectors
from harness.postgres import Postgres
from harness.sample import contents, fill
from harness.server import code_of, free_port, is_serving, run, wait_for
from harness.talk import agent, prose
from harness.upstream import CHAT, post

LIGHT = "--embedder_dir=none"
READINESS = "contextd.v1.ContextService"


@pytest.fixture
def replicas(start, postgres):
    def make(*flags, count=2):
        url = postgres.new_database()
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(lambda _: start(f"--store={url}", *flags), range(count)))

    return make


@contextmanager
def load(append, writers=4):
    """Gives each writer's list of status codes, one for each turn that it sent."""
    done, codes = threading.Event(), [[] for _ in range(writers)]

    def write(writer):
        while not done.is_set():
            codes[writer].append(append(writer, len(codes[writer])))

    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(write, writer) for writer in range(writers)]
        try:
            yield codes
        finally:
            done.set()
    for each in running:
        each.result()


def more(codes, code):
    seen = [each.count(code) for each in codes]
    wait_for(lambda: all(each.count(code) > before + 5 for each, before in zip(codes, seen, strict=True)))


def test_replicas_that_start_together_migrate_once(replicas):
    assert all(is_serving(server.address) for server in replicas(LIGHT, count=6))


def test_any_replica_serves_any_session_with_the_same_bytes(replicas, start):
    servers, alone = replicas(LIGHT), start(LIGHT)
    definition, at = agent(budget={"history": 1200}), {"time": {"seconds": 1_700_000_000}}
    for turn in range(40):
        first, second, only = (
            each.client.session(**KEY, model="gpt-4o") for each in (*servers[:: 1 if turn % 3 else -1], alone)
        )
        fields = at | ({"rewind_to": 20} if turn == 30 else {})
        context = first.assemble(prose(turn), agent=definition, turn=fields)
        assert context.body == second.assemble(agent=definition).body
        assert context.body == only.assemble(prose(turn), agent=definition, turn=fields).body
        for session in (second, only):
            session.append({"role": "assistant", "content": "Noted."}, turn=at)
    assert context.reply.epoch > 3


def test_a_change_on_one_replica_shows_on_the_other_at_its_next_call(replicas):
    one, other = (server.client for server in replicas(LIGHT))
    names = itertools.count()

    def asked():
        session = other.session("ann", f"s{next(names)}", agent_id="shop", model="gpt-4o")
        return session.assemble("Do you remember my editor?", turn={"do_not_remember": True}).reply.request_json

    for editor in ("Vim", "Helix"):
        call(one, "PutAgent", agent_id="shop", agent={"system": f"Version {len(editor)}."})
        call(one, "PutMemory", user_id="ann", memory={"key": "editor", "text": f"My editor is {editor}."})
        assert editor in (sent := asked()) and f"Version {len(editor)}." in sent
    call(one, "EraseUser", user_id="ann")
    assert "Helix" not in asked() and texts(other, user_id="ann", session_id="s1") == []


def test_replicas_share_the_embedding_and_do_none_of_it_twice(replicas, mock):
    model = mock(vectors)
    servers = replicas(f"--embeddings_url={model.url}")
    for i in range(30):
        servers[i % 2].client.session(f"u{i % 3}", "s").append(*[f"Parcel {i}-{j} has arrived." for j in range(10)])
    servers[0].settle()
    asked = collections.Counter(text for body in model.bodies for text in body["input"] if "Parcel" in text)
    assert len(asked) == 300 and set(asked.values()) == {1}
    assert all(server.metric("contextd_model_server_requests_total") > 2 for server in servers)


def test_replicas_with_two_models_settle_on_the_newer_and_go_back_when_it_leaves(start, postgres, mock):
    def embedded(name):
        return sum("Parcel" in text for body in model.bodies if body["model"] == name for text in body["input"])

    model = mock(vectors)
    flags = [f"--store={postgres.new_database()}", f"--embeddings_url={model.url}"]
    old = start(*flags, "--embeddings_model=old")
    old.client.session("u", "s").append(*[f"Parcel {i} has arrived." for i in range(100)])
    old.settle()
    new = start(*flags, "--embeddings_model=new")
    wait_for(lambda: embedded("new") >= 100)
    new.settle()
    old.settle()
    assert embedded("new") < 150 and embedded("old") < 150
    before = embedded("old")
    new.stop()
    wait_for(lambda: embedded("old") >= before + 100)


def test_it_works_behind_pgbouncer_in_transaction_mode(start, postgres, stack):
    url = stack.enter_context(postgres.pooled(postgres.new_database()))
    first, second = (start(f"--store={url}") for _ in range(2))
    fill(first)
    assert contents(second.client) == contents(first.client)
    with load(lambda writer, i: code_of(lambda: second.client.session(str(writer), "s").append(str(i))), 8) as codes:
        more(codes, "OK")
    assert all(set(mine) == {"OK"} for mine in codes)
    assert call(first.client, "EraseUser", user_id=KEY["user_id"], wait_for_purge=True).sessions == 2
    assert postgres.sql(url, "SHOW enable_seqscan") == "on"


@pytest.mark.parametrize("way", ["files", "dump"])
def test_after_a_restore_a_replica_serves_what_is_stored_and_nothing_else(start, stack, way):
    def tell(*words):
        for word in words:
            wait_for(lambda word=word: code_of(lambda: session.append(f"I bought a {word}.")) == "OK")

    def owned():
        found = call(server.client, "SearchMemories", user_id=KEY["user_id"], query="bought").matches
        sent = [message["content"] for message in session.assemble().body["messages"]]
        return [set(re.findall(r"bought a (\w+)", str(each))) for each in (found, sent)]

    database = stack.enter_context(Postgres())
    server = start(f"--store={(url := database.new_database())}", LIGHT)
    session, copy = server.client.session(**KEY, model="gpt-4o"), f"{database.folder}/copy"
    tell("canoe")
    assert owned() == [{"canoe"}] * 2
    if way == "files":
        database.stop()
        subprocess.run(["cp", "-a", database.folder, copy := f"{database.folder}-copy"], check=True)
        database.start()
    else:
        subprocess.run([database.bin / "pg_dump", "--clean", "-f", copy, url], check=True)
    tell("yacht")
    assert owned() == [{"canoe", "yacht"}] * 2
    if way == "files":
        database.stop()
        shutil.rmtree(database.folder)
        shutil.move(copy, database.folder)
        database.start()
    else:
        subprocess.run([*database.psql(url), "-1", "-f", copy], check=True)
    tell("kite", "sled", "drum")
    assert owned() == [{"canoe", "kite", "sled", "drum"}] * 2


def test_thirty_two_writers_on_two_replicas_give_one_order(replicas):
    clients = [server.client for server in replicas(LIGHT)]

    def write(writer):
        session = clients[writer % 2].session(**KEY)
        return [(session.append(f"{writer} {i}", "end").last_sequence, f"{writer} {i}") for i in range(15)]

    with ThreadPoolExecutor(32) as pool:
        acknowledged = list(pool.map(write, range(32)))
    assert all(mine == sorted(mine) for mine in acknowledged)
    order = [text for _, first in sorted(itertools.chain(*acknowledged)) for text in (first, "end")]
    assert texts(clients[0], **KEY) == texts(clients[1], **KEY) == order


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["shutdown", "crash"])
def test_a_database_restart_under_load_is_unavailable_and_then_recovers(start, stack, how):
    database = stack.enter_context(Postgres())
    server = start(f"--store={database.new_database()}", LIGHT)
    stub = ContextServiceStub(stack.enter_context(grpc.insecure_channel(server.address)))

    def append(writer, i):
        turn = {"messages": [{"role": "ROLE_USER", "parts": [{"text": str(i)}]}]}
        return (
            stub.AppendTurn.future(request_for("AppendTurn", user_id=str(writer), session_id="s", turn=turn))
            .code()
            .name
        )

    with load(append) as codes:
        more(codes, "OK")
        database.stop(how)
        more(codes, "UNAVAILABLE")
        wait_for(lambda: not is_serving(server.address, "store"))
        assert is_serving(server.address, READINESS) and server.metric("contextd_store_up") == 0
        database.start()
        more(codes, "OK")
    wait_for(lambda: is_serving(server.address, "store"))
    for writer, mine in enumerate(codes):
        stored = [int(text) for text in texts(server.client, user_id=str(writer), session_id="s")]
        assert set(mine) == {"OK", "UNAVAILABLE"} and stored == sorted(set(stored))
        assert {i for i, code in enumerate(mine) if code == "OK"} <= set(stored)


def test_a_server_starts_without_its_database_and_forwards_for_its_keys_until_that_comes(proxy, stack, tmp_path):
    def sent(key="a-key-0123456789"):
        reply = post(
            server, CHAT, {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi."}]}, x_contextd_key=key
        )
        return reply.status, reply.headers["x-contextd-sent"]

    database = stack.enter_context(Postgres())
    url = database.new_database()
    database.stop()
    (tmp_path / "keys.yaml").write_text("tenants: {acme: {keys: [a-key-0123456789]}}")
    server = proxy(f"--store={url}", f"--keys_file={tmp_path}/keys.yaml")
    assert is_serving(server.address, READINESS)
    assert sent() == (200, "fallback") and sent("another-0123456789") == (401, None)
    assert server.metric("contextd_rpc_requests_total", method="Proxy", code="UNAVAILABLE") == 1
    database.start()
    wait_for(lambda: sent() == (200, "unchanged"))


def test_a_probed_server_is_ready_only_with_its_models_and_collections_loaded(start):
    health = f"127.0.0.1:{free_port()}"
    server = start(f"--health_listen={health}")
    call(server.client, "PutAgent", agent_id="a", agent={"retrieval": {"collections": ["help"]}})
    call(server.client, "PutDocument", document={"collection": "help", "document_id": "d", "text": prose(1)})
    server.settle()
    server.restart()
    wait_for(lambda: is_serving(health, READINESS))
    assert server.metric("contextd_index_bytes") > 0
    before = server.mebibytes()
    call(server.client, "SearchKnowledge", collection="help", query="货架上有什么？")
    assert server.mebibytes() - before < 50


def test_a_rolling_restart_fails_no_call_of_a_client_that_retries(replicas, stack):
    servers = replicas(LIGHT)
    client = stack.enter_context(contextd.Client("ipv4:" + ",".join(each.address for each in servers), timeout=60))
    with load(lambda writer, i: code_of(lambda: client.session(str(writer), "s").append(str(i))), 8) as codes:
        for server in servers * 3:
            more(codes, "OK")
            server.restart()
            wait_for(lambda server=server: server.metric("contextd_rpc_requests_total") > 0)
    for writer, mine in enumerate(codes):
        assert set(mine) == {"OK"}
        assert texts(client, user_id=str(writer), session_id="s") == [str(i) for i in range(len(mine))]


@contextmanager
def locked(postgres, server):
    """Every write waits."""
    command = postgres.psql(server.flags[0].removeprefix("--store="))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        print("BEGIN; LOCK users IN EXCLUSIVE MODE; SELECT 1;", file=holder.stdin, flush=True)
        holder.stdout.readline()
        yield


def waiting(postgres, server):
    query = "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    return int(postgres.sql(server.flags[0].removeprefix("--store="), query))


def test_overload_is_refused_and_not_queued(replicas, postgres):
    (server,) = replicas(LIGHT, "--max_calls=3", count=1)
    with ThreadPoolExecutor(3) as pool, locked(postgres, server):
        held = [pool.submit(server.client.session(str(i), "s").append, "Hello.") for i in range(3)]
        wait_for(lambda: waiting(postgres, server) == 3)
        with pytest.raises(contextd.ContextdError, match="RESOURCE_EXHAUSTED.*max_calls"):
            call(server.client, "ListAgents")
        assert is_serving(server.address)
    assert [each.result().last_sequence for each in held] == [1, 1, 1]


@pytest.mark.parametrize("end", ["DEADLINE_EXCEEDED", "CANCELLED"])
def test_a_call_that_has_ended_stops_waiting_and_stores_nothing(replicas, postgres, stack, end):
    (server,) = replicas(LIGHT, count=1)
    stub = ContextServiceStub(stack.enter_context(grpc.insecure_channel(server.address)))
    request = request_for("AppendTurn", **KEY, turn={"messages_json": '{"role": "user", "content": "Hello."}'})
    with locked(postgres, server):
        pending = stub.AppendTurn.future(request, timeout=8 if end != "CANCELLED" else None)
        wait_for(lambda: waiting(postgres, server) == 1)
        if end == "CANCELLED":
            pending.cancel()
        wait_for(lambda: server.metric("contextd_rpc_requests_total", method="AppendTurn") == 1)
        wait_for(lambda: waiting(postgres, server) == 0, 5)
    assert server.metric("contextd_rpc_requests_total", code="UNAVAILABLE") == 0 and texts(server.client, **KEY) == []


def listens(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def test_sigterm_goes_unready_then_lets_calls_finish(replicas, postgres):
    (server,) = replicas(LIGHT, "--drain_delay_ms=3000", count=1)
    with ThreadPoolExecutor(1) as pool, locked(postgres, server):
        held = pool.submit(server.client.session(**KEY).append, "Hello.")
        wait_for(lambda: waiting(postgres, server) == 1)
        server.process.terminate()
        wait_for(lambda: not is_serving(server.address, READINESS))
        assert is_serving(server.address, "liveness") and code_of(lambda: call(server.client, "ListAgents")) == "OK"
        wait_for(lambda: not listens(server.address))
    assert held.result().last_sequence == 1 and server.process.wait(30) == 0


@pytest.mark.parametrize(
    "url", ["postgresql://u:hunter2@127.0.0.1:{port}/none", "postgresql://u:hunter2%zz@[", "u:hunter2"]
)
def test_a_bad_store_is_named_without_its_password(postgres, url):
    refused = run("serve", LIGHT, "--store=" + url.format(port=postgres.port))
    assert refused.returncode == 1 and "--store" in refused.stderr and "hunter2" not in refused.stderr
