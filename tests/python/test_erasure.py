"""What is erased or redacted leaves every copy, and a backup leaves nothing out."""

import json
import random
import shutil
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness.api import KEY, call, texts
from harness.mock import vectors
from harness.sample import contents, fill
from harness.server import code_of, run, wait_for
from harness.upstream import CHAT, post

LIGHT = "--embedder_dir=none"
SECRET = "ZQ998877X"


def on_disk(server, text):
    return any(text.encode() in path.read_bytes() for path in (server.folder / "data").iterdir())


def test_a_purge_leaves_no_copy_in_pages_that_were_split_and_rewrites_no_file(start):
    server, rng, users = start(LIGHT), random.Random(1), [f"zq{n:02}x" for n in range(40)]
    for step in range(1500):
        user = rng.choice(users)
        server.client.session(user, f"s{rng.randrange(9)}").append(f"{user} said {step}. " * rng.randrange(1, 30))
    for user in users[::2]:
        call(server.client, "EraseUser", user_id=user, wait_for_purge=True)
        server.client.session(users[1], "s0").append("Still here.")
        assert not on_disk(server, user)
    with closing(sqlite3.connect(server.folder / "data/contextd.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA freelist_count").fetchone()[0] > 0
    assert all(on_disk(server, user) for user in users[1::2])


def test_the_first_purge_wipes_what_another_program_left_in_the_file(start):
    server = start(LIGHT)
    server.client.session("ann", "s").append("Hello.")
    server.stop()
    file = server.folder / "data/contextd.db"
    with closing(sqlite3.connect(file)) as database:
        (root,) = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'agents'").fetchone()
    with file.open("r+b") as pages:
        pages.seek((root - 1) * 4096 + 2000)
        pages.write(SECRET.encode())
    server.start()
    call(server.client, "EraseUser", user_id="ann", wait_for_purge=True)
    assert not on_disk(server, SECRET)


def test_a_hanging_embeddings_server_does_not_stop_the_purge(start, mock, stack):
    done = threading.Event()
    model = mock(lambda body: done.wait(120) and {})
    server = start(f"--embeddings_url={model.url}")
    stack.callback(done.set)
    server.client.session("ann", "s").append(f"My passport is {SECRET}.")
    wait_for(lambda: model.bodies)
    call(server.client, "EraseUser", user_id="ann")
    wait_for(lambda: not on_disk(server, SECRET))


def test_a_large_erasure_that_a_crash_cuts_short_is_finished_after_it(start):
    def count(rows):
        with closing(sqlite3.connect(server.folder / "data/contextd.db")) as database:
            return database.execute(f"SELECT COUNT(*) FROM {rows}").fetchone()[0]

    server = start(LIGHT)
    for session in range(4):
        server.client.session("ann", str(session)).append(*[f"Parcel {i} is {SECRET}." for i in range(10_000)])
    with ThreadPoolExecutor() as pool:
        pool.submit(call, server.client, "EraseUser", user_id="ann")
        wait_for(lambda: count("sessions") == 0)
        server.stop(signal.SIGKILL)
        assert count("messages") > 0
        exported = run("export", f"--data_dir={server.folder / 'data'}")
        assert exported.returncode == 0 and SECRET not in exported.stdout
        server.client.close()
    server.start()
    wait_for(lambda: count("users") + count("messages") + count("memories") == 0)


def test_a_write_that_meets_an_erasure_waits_for_it_and_is_kept(start):
    server = start(LIGHT)
    server.client.session("ann", "s").append(*[f"Parcel {i} is {SECRET}." for i in range(2000)])
    with closing(sqlite3.connect(server.folder / "data/contextd.db")) as database, database:
        database.execute("UPDATE users SET generation = -1")  # As an erasure whose call expired leaves it.
    session = server.client.session("ann", "s", model="gpt-4o")
    assert session.assemble("Which parcel?").body["messages"] == [{"role": "user", "content": "Which parcel?"}]
    erased = call(server.client, "EraseUser", user_id="ann")
    assert (erased.sessions, erased.messages) == (1, 1)


def test_a_new_session_does_not_keep_what_was_erased_while_it_recalled(start, store, mock, stack):
    asked, go = threading.Event(), threading.Event()

    def embed(body):
        if "Which" in body["input"][0]:
            asked.set()
            go.wait(60)
        return vectors(body)

    server = start(store, f"--embeddings_url={mock(embed).url}", "--embeddings_wait_ms=60000")
    stack.callback(go.set)
    call(server.client, "PutMemory", user_id="ann", memory={"text": f"My passport is {SECRET}."})
    server.settle()
    session = server.client.session("ann", "new", model="gpt-4o")
    with ThreadPoolExecutor() as pool:
        context = pool.submit(session.assemble, "Which is my passport?", recall="RECALL_MODE_ALWAYS")
        assert asked.wait(60)
        call(server.client, "EraseUser", user_id="ann")
        go.set()
        assert SECRET not in json.dumps(context.result().body)


def test_a_redaction_reaches_expanded_copies_searches_and_handoffs(start, store):
    def expand(name, **arguments):
        made = {
            "id": name,
            "type": "function",
            "function": {"name": "expand_result", "arguments": json.dumps(arguments)},
        }
        return json.dumps(
            session.assemble({"role": "assistant", "tool_calls": [made]}, agent=agent).body["messages"][-1]
        )

    server, agent = start(store, LIGHT), {"built_in_tools": ["BUILT_IN_TOOL_EXPAND_RESULT"]}
    session, heir = (server.client.session("ann", name, model="gpt-4o") for name in ("first", "second"))
    fetch = {"id": "c", "type": "function", "function": {"name": "get_passport", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c", "content": json.dumps({"passport": SECRET})}
    session.assemble("Book the flight to Oslo.", {"role": "assistant", "tool_calls": [fetch]}, result, agent=agent)
    assert (
        SECRET in expand("a", message=3) and SECRET in expand("b", message=5) and SECRET in expand("d", find="passport")
    )
    assert "Oslo" in expand("e", message=1)
    handoff = call(server.client, "GetSession", user_id="ann", session_id="first", with_handoff=True).handoff
    call(server.client, "FoldSession", user_id="ann", session_id="second", handoff=handoff)
    assert SECRET in str(heir.assemble("Go on.").body)
    call(server.client, "RedactMessage", user_id="ann", session_id="first", sequence=3)
    for each in (session, heir):
        request = str(each.assemble("And now?", agent=agent).body)
        assert SECRET not in request and "Oslo" in request
    assert "Oslo" in call(server.client, "GetOriginal", user_id="ann", session_id="first", sequence=11).text
    exported = run("export", store)
    assert exported.returncode == 0 and SECRET not in exported.stdout


def test_a_redaction_finds_a_short_answer_in_a_handoff_and_leaves_what_only_looks_alike(server):
    def hand_over(source, heir):
        handoff = call(server.client, "GetSession", user_id="pins", session_id=source, with_handoff=True).handoff
        call(server.client, "FoldSession", user_id="pins", session_id=heir, handoff=handoff)
        return server.client.session("pins", heir, model="gpt-4o")

    asked = {"role": "assistant", "content": "What is the word?"}
    server.client.session("pins", "a").append("Open the sha256 locker.", asked, "swordfish")
    server.client.session("pins", "b").append("Always check a download's sha256 first.")
    heirs = [hand_over("a", "c"), hand_over("b", "d")]
    assert "swordfish" in str(heirs[0].assemble("Hello.", recall="RECALL_MODE_NEVER").body)
    for sequence in (1, 3):
        call(server.client, "RedactMessage", user_id="pins", session_id="a", sequence=sequence)
    first, second = (str(heir.assemble("Go on.", recall="RECALL_MODE_NEVER").body) for heir in heirs)
    assert "swordfish" not in first and "locker" not in first and "download's sha256" in second


@pytest.mark.parametrize("named", ["s", "s" * 250], ids=["short", "long"])
def test_a_redaction_reaches_a_sessions_forks(proxy, named):
    server = proxy()
    opening = [{"role": "user", "content": f"My passport is {SECRET}."}, {"role": "assistant", "content": "Noted."}]
    for request in ("To Oslo.", "To Bergen."):
        body = {"model": "gpt-4o", "messages": [*opening, {"role": "user", "content": request}]}
        assert post(server, CHAT, body, x_contextd_user="ann", x_contextd_session=named).status == 200
        wait_for(lambda: len(texts(server.client, user_id="ann", session_id=named)) == 4)
    names = [each.session_id for each in call(server.client, "ListSessions").sessions]
    call(server.client, "RedactMessage", user_id="ann", session_id=named, sequence=1)
    assert [texts(server.client, user_id="ann", session_id=name)[0] for name in names] == ["[redacted]"] * 2
    wait_for(lambda: not on_disk(server, SECRET))


def test_a_backup_taken_under_load_restores_to_one_moment(start, tmp_path):
    def write():
        while not done.is_set():
            server.client.session("busy", "s").append("Ping.", {"role": "assistant", "content": "Pong."})

    server, done, file = start(LIGHT), threading.Event(), tmp_path / "my backup.db"
    fill(server)
    before = contents(server.client)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        wait_for(lambda: texts(server.client, user_id="busy", session_id="s"))
        taken = [run("backup", file, f"--data_dir={server.folder / 'data'}") for _ in range(2)]
        done.set()
    assert writing.result() is None and [each.returncode for each in taken] == [0, 0], taken
    assert file.stat().st_mode & 0o077 == 0
    (tmp_path / "restored").mkdir()
    shutil.copy(file, tmp_path / "restored/contextd.db")
    restored = start(LIGHT, f"--data_dir={tmp_path / 'restored'}").client
    said = texts(restored, user_id="busy", session_id="s")
    assert said and said == ["Ping.", "Pong."] * (len(said) // 2)
    call(restored, "EraseUser", user_id="busy", wait_for_purge=True)
    assert contents(restored) == before and code_of(lambda: restored.session(**KEY).append("Hello.")) == "OK"


def test_a_backup_that_cannot_be_taken_says_why(start, tmp_path):
    folder = start(LIGHT).folder / "data"
    for arguments, cause in [
        ([tmp_path / "b", f"--data_dir={tmp_path}"], "holds no store"),
        ([tmp_path / "no/b", f"--data_dir={folder}"], "cannot write"),
        ([folder / "contextd.db", f"--data_dir={folder}"], "the store itself"),
        ([tmp_path / "b", "--store=postgresql://127.0.0.1:1/d"], "pg_dump"),
    ]:
        refused = run("backup", *arguments)
        assert refused.returncode == 1 and cause in refused.stderr
