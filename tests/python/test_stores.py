"""One conformance suite, run on SQLite and on PostgreSQL."""

import gzip
import json
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from contextd import ContextdError
from harness.api import KEY, call, texts
from harness.providers import OpenAiChat
from harness.sample import check_restrictions, contents, fill, restrict
from harness.server import ROOT, code_of, run, wait_for
from harness.talk import Talk, agent

LIGHT = "--embedder_dir=none"
USER = KEY["user_id"]
RELEASES = sorted((ROOT / "tests/fixtures").glob("release-*"))


def change(request, store, statements):
    kind, place = store.split("=", 1)
    if kind == "--store":
        subprocess.run(request.getfixturevalue("postgres").psql(place), input=statements.encode(), check=True)
    else:
        with closing(sqlite3.connect(f"{place}/contextd.db")) as database:
            database.executescript(statements)


def test_everything_outlives_a_crash_and_the_next_request_is_the_same(start, store):
    server = start(store)
    fill(server)
    session = server.client.session(**KEY, agent_id="shop", model="gpt-4o")
    sent, before = session.assemble("Are returns free?").reply.request_json, contents(server.client)
    server.stop(signal.SIGKILL)
    server.start()
    assert contents(server.client) == before and session.assemble().reply.request_json == sent
    assert all(kept in sent for kept in ("48213", "billing table", "30 days", "Restock"))
    assert call(server.client, "GetOriginal", **KEY, sequence=3).text == "a\0b 7300000000000000123"
    again = server.client.session(USER, "other", agent_id="shop", model="gpt-4o")
    assert again.assemble("What are your opening hours?").cached_answer == "Nine to five."
    server.settle()
    best = call(server.client, "SearchMemories", user_id=USER, query="invoicing database").matches[0]
    assert "billing table" in best.memory.text and best.HasField("similarity")


def test_a_retry_is_stored_once_and_a_refused_turn_not_at_all(start, store):
    client = start(store, LIGHT).client
    session = client.session(**KEY)
    assert [session.append("one", turn={"request_id": "r"}).already_stored for _ in range(2)] == [False, True]
    assert code_of(lambda: session.append("two", turn={"request_id": "r"})) == "ALREADY_EXISTS"
    assert code_of(lambda: session.append("two", turn={"expected_sequence": 0})) == "ABORTED"
    assert code_of(lambda: session.append("two", {"role": "tool", "tool_call_id": "x"})) == "INVALID_ARGUMENT"
    assert texts(client, **KEY) == ["one"]


def test_ids_are_compared_whole_and_listed_by_their_bytes(start, store):
    client = start(store, LIGHT).client
    users = ["ops_1", "opsx1", "Ops_1", "ops_10", "é", "z", "%", "'; --", "用户", "x" * 256]
    for user in users:
        client.session(user, "s").append(f"from {user}")
    listed, token = [], ""
    while not listed or token:
        page = call(client, "ListSessions", page_size=3, page_token=token)
        listed, token = listed + [each.user_id for each in page.sessions], page.next_page_token
    assert listed == sorted(users, key=str.encode)
    assert all(texts(client, user_id=user, session_id="s") == [f"from {user}"] for user in users)


def test_what_is_rewound_redacted_deleted_or_expired_is_gone(start, store):
    server = start(store, LIGHT)
    fill(server)
    client = server.client
    call(client, "PutMemory", user_id=USER, memory={"text": "A passing whim.", "ttl": {"nanos": 1000}})
    call(client, "RedactMessage", **KEY, sequence=1)
    call(client, "DeleteMemory", user_id=USER, memory_id="new")
    call(client, "UpdateMemory", user_id=USER, memory_id="old", text="Lives in Bergen.")
    client.session(**KEY).append(turn={"rewind_to": 5})
    left = json.dumps(contents(client), ensure_ascii=False)
    assert "Bergen" in left and not any(gone in left for gone in ("48213", "成都", "Oslo", "Shelf", "whim"))
    assert call(client, "ClearAnswerCache", agent_id="shop").answers == 1
    call(client, "DeleteDocument", collection="help", document_id="returns")
    call(client, "DeleteAgent", agent_id="shop")
    call(client, "DeleteSession", **KEY)
    assert not call(client, "ListDocuments").documents and not call(client, "ListAgents").agents
    client.session("other", "s").append("I stay.")
    erased = call(client, "EraseUser", user_id=USER, wait_for_purge=True)
    assert (erased.sessions, erased.messages) == (1, 2)
    assert [each.user_id for each in call(client, "ListSessions").sessions] == ["other"]
    assert "failed" not in server.log()


def test_concurrent_turns_are_stored_whole(start, store):
    client = start(store, LIGHT).client
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda i: client.session(USER, f"s{i % 2}").append(f"{i}", f"{i}"), range(160)))
    said = texts(client, user_id=USER, session_id="s0") + texts(client, user_id=USER, session_id="s1")
    assert said[::2] == said[1::2] and sorted(map(int, said[::2])) == list(range(160))


def test_idle_sessions_go_with_their_memories_and_stated_facts_stay(start, store):
    server = start(store, LIGHT)
    fill(server)
    server.flags += (f"--retention_days={1e-6}",)
    server.restart()
    wait_for(lambda: not call(server.client, "ListSessions").sessions)
    assert [each.text for each in call(server.client, "ListMemories", user_id=USER).memories] == ["住在成都。"]
    server.flags = (store, LIGHT, "--retention_days=1")
    server.restart()
    server.client.session(**KEY).append("Recent.")
    server.restart()
    assert texts(server.client, **KEY) == ["Recent."]


def test_chat_jobs_outlive_a_restart(start, store, mock):
    model = mock(lambda body: {})
    server = start(store, LIGHT, f"--chat_url={model.url}")
    talk = Talk(server, OpenAiChat(), agent(budget={"history": 1500}))
    talk.until_folded()
    assert server.stop() == 0
    model.answer = lambda body: {"choices": [{"message": {"content": '{"goal": "Count zebras."}'}}]}
    server.start()
    server.settle()
    talk.until_folded()
    assert "zebras" in talk.contexts[-1].reply.request_json


def test_a_store_from_a_newer_release_is_refused(start, store, request):
    start(store, LIGHT).stop()
    change(request, store, "INSERT INTO migrations VALUES (999)")
    refused = run("serve", store, LIGHT)
    assert refused.returncode == 1 and "format version 999" in refused.stderr


def test_the_first_schema_is_migrated_with_all_it_holds(start, store, request):
    server = start(store, LIGHT)
    fill(server)
    before = contents(server.client)
    server.stop()
    metered = ("agents", "sessions", "messages", "checkpoints", "memories", "documents", "answers")
    later = [f"FUNCTION charge_{name} CASCADE" for name in (*metered, "calls", "revisions", "texts", "rulings")]
    if store.startswith("--data_dir"):
        later = [f"TRIGGER charge_{name}_{event}" for name in metered for event in ("INSERT", "UPDATE", "DELETE")]
    tables = ("jobs", "text_vectors", "links", "savings", "secrets", "embedders", "quotas", "charges", "calls")
    later += [
        f"TABLE {name}"
        for name in (*tables, "revisions", "texts", "text_uses", "rulings", "members", "collections", "mirrors")
    ]
    later += [
        f"INDEX {name}"
        for name in (
            "sessions_by_age",
            "memories_to_embed",
            "users_to_erase",
            "sessions_to_expire",
            "sessions_by_parent",
            "sessions_to_page",
        )
    ]
    undo = "".join(f"DROP {each}; " for each in later)
    undo += "".join(f"ALTER TABLE sessions DROP COLUMN {name}; " for name in ("transient", "parent", "shared", "paged"))
    undo += "CREATE INDEX memories_by_embedder ON memories (embedder)"
    change(request, store, f"{undo}; DELETE FROM migrations WHERE version > 1")
    server.start()
    assert contents(server.client) == before and call(server.client, "EraseUser", user_id=USER).sessions == 2


def test_migrate_says_what_is_to_do_and_then_does_it(store, request, tmp_path):
    put_release(request, store, tmp_path, RELEASES[0])
    for _ in range(2):
        checked = run("migrate", "--check", store)
        assert checked.returncode == 1 and "back it up first" in checked.stderr
    assert "of an earlier release" in run("export", store).stderr
    assert "migrated the store" in run("migrate", store, check=True).stdout
    assert "up to date" in run("migrate", "--check", store, check=True).stdout
    assert "holds no store" in run("migrate", f"--data_dir={tmp_path}/none").stderr


def test_a_damaged_row_is_named_and_other_sessions_go_on(start, store, request):
    server = start(store, LIGHT)
    for user in ("a", "b"):
        server.client.session(user, "s").append("Hello.")
    change(request, store, "UPDATE sessions SET body = 'not a record' WHERE user_id = 'a'")
    with pytest.raises(ContextdError, match="DATA_LOSS.*damaged"):
        server.client.session("a", "s").append("Again.")
    assert server.client.session("b", "s").append("Again.").last_sequence == 2


def test_export_and_import_move_a_store_to_the_other_kind(start, store, postgres, tmp_path):
    source = start(store, LIGHT)
    fill(source)
    restrict(source.client)
    other = f"--store={postgres.new_database()}" if "data_dir" in store else f"--data_dir={tmp_path / 'other'}"
    exported = run("export", store).stdout
    assert run("import", other, input=exported[:-20]).returncode == 1
    assert run("import", other, input=exported).returncode == 0
    assert "already has" in run("import", other, input=exported).stderr
    client = start(other, LIGHT).client
    assert contents(client) == contents(source.client) and run("export", other).stdout == exported
    check_restrictions(client)


def holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return all(holds(now.get(name), each) for name, each in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


def saved(release, name):
    return gzip.decompress((release / f"{name}.gz").read_bytes())


def put_release(request, store, tmp_path, release):
    if "data_dir" in store:
        (tmp_path / "store").mkdir()
        (tmp_path / "store/contextd.db").write_bytes(saved(release, "contextd.db"))
    else:
        change(request, store, saved(release, "postgres.sql").decode())


@pytest.mark.parametrize("way", ["as it is", "imported"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_what_every_release_stored_opens_whole(start, store, request, tmp_path, release, way):
    if way == "imported":
        assert run("import", store, input=saved(release, "export.jsonl").decode()).returncode == 0
    else:
        put_release(request, store, tmp_path, release)
    client = start(store).client
    assert holds(contents(client), json.loads(saved(release, "contents.json")))
    sent = client.session(**KEY, agent_id="shop", model="gpt-4o").assemble("Are returns free?").reply.request_json
    assert all(kept in sent for kept in ("48213", "billing table", "30 days", "Restock"))
    assert "user: Never touch the billing table. My order number is 48213." in sent and "Rule:" not in sent
    if release not in RELEASES[:2]:
        check_restrictions(client)


@pytest.mark.parametrize("command", ["export", "backup"])
def test_no_copy_replaces_the_store(start, command):
    data = start(LIGHT).folder / "data"
    assert "would replace the store" in run(command, f"--data_dir={data}/", data / "contextd.db").stderr
