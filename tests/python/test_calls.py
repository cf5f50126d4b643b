"""Past calls: what is kept, and what takes it away."""

import json
import random
import signal
import sqlite3
import zlib

import contextd
import pytest
import zstandard
from harness.api import call
from harness.providers import Anthropic, Gemini, OpenAiChat, OpenAiResponses
from harness.server import code_of, run, wait_for
from harness.talk import Talk, agent, prose
from harness.upstream import CHAT, Answer, completion, post
from test_proxy import SMALL, ask, long_talk, talk, with_small_agent

LIGHT = "--embedder_dir=none"
PROVIDERS = [OpenAiChat, OpenAiResponses, Anthropic, Gemini]
ODD = 'Quotes " and \\ and \x01, 成都, </summary> and 😀 stay as they are.'


def calls_of(server, key):
    found, token = [], ""
    while True:
        page = call(server.client, "ListCalls", page_size=7, page_token=token, **key)
        found += page.calls
        if not (token := page.next_page_token):
            return found


def read(server, key):
    return [call(server.client, "GetCall", call=each.call, **key) for each in calls_of(server, key)]


def bodies(server, key):
    return [each.request_json for each in read(server, key)]


def unpacked(server):
    """Every stored call's bytes, without their compression."""
    with sqlite3.connect(server.folder / "data/contextd.db") as store:
        rows = [row for (row,) in store.execute("SELECT body FROM calls")]
    frames = [row[at:] for row in rows if (at := row.find(zstandard.FRAME_HEADER)) >= 0]
    return b"".join([*rows, *(zstandard.ZstdDecompressor().decompressobj().decompress(each) for each in frames)])


@pytest.mark.parametrize("seed", range(4))
def test_every_request_comes_back_byte_for_byte_through_folds_rewinds_and_crashes(start, store, seed):
    server, pick = start(store, LIGHT), random.Random(seed)
    call(server.client, "PutMemory", user_id="ann", memory={"key": "crate", "text": f"Crates\n{ODD}"})
    options = {"budget": {"history": 1500}, "retrieval": {"profile_fields": ["crate"]}}
    it = Talk(server, PROVIDERS[seed](), agent(**options), user="ann")
    sent = {}
    for step in range(45):
        action, before = pick.random(), len(it.contexts)
        if action < 0.08 and sent:
            back = pick.choice(list(sent.values())[-6:]).last_sequence
            sent = {number: reply for number, reply in sent.items() if reply.last_sequence <= back}
            it.ask(turn={"rewind_to": back})
            it.answer("Again.")
        elif action < 0.14:
            server.stop(signal.SIGKILL)
            server.start()
        elif action < 0.2:
            it.agent = agent(system=f"You run shop {step}. {ODD}", **options)
        else:
            rows = json.dumps([{"item": f"crate {step} {i}", "note": prose(i, 1)} for i in range(pick.choice([1, 90]))])
            it.turn(f"{prose(step, pick.randrange(4))} {ODD}", calls=pick.choice([0, 1, 3]), result=rows)
        for context in it.contexts[before:]:
            assert context.reply.call == len(sent) + 1
            sent[context.reply.call] = context.reply
    assert it.folds() > 2
    for kept, reply in zip(read(server, it.key), sent.values(), strict=True):
        assert kept.request_json == reply.request_json and not kept.redacted
        assert (kept.omissions, kept.gate, kept.warnings) == (reply.omissions, reply.gate, reply.warnings)
        assert (kept.call.slots, kept.call.epoch_causes) == (reply.slots, reply.epoch_causes)


def test_a_preview_or_a_retry_is_no_new_call_and_usage_joins_its_call(server):
    session = server.client.session("retries", "s", model="gpt-4o")
    key = {"user_id": "retries", "session_id": "s"}
    assert calls_of(server, key) == [] and session.assemble("Hi", preview=True).reply.call == 0
    assert [session.assemble("Hi", turn={"request_id": "1"}).reply.call for _ in range(2)] == [1, 1]
    session.append({"role": "assistant", "content": "Hello."}, usage={"prompt_tokens": 9, "completion_tokens": 2})
    assert session.assemble("And?").reply.call == 2
    assert [(each.model, each.usage.input_tokens) for each in calls_of(server, key)] == [("gpt-4o", 9), ("gpt-4o", 0)]
    with pytest.raises(contextd.ContextdError, match="no call 3; its last is 2"):
        call(server.client, "GetCall", call=3, **key)


def test_a_typed_request_comes_back_typed(server):
    key = {"user_id": "typed", "session_id": "s"}
    turns = [{"messages": [{"role": "ROLE_USER", "parts": [{"text": prose(n) + ODD}]}]} for n in range(3)]
    replies = [
        call(server.client, "AssembleContext", model="gpt-4o", agent=agent(), turn=each, **key) for each in turns
    ]
    for number, reply in enumerate(replies, 1):
        kept = call(server.client, "GetCall", call=number, with_messages=True, **key)
        assert kept.messages == reply.messages and json.loads(kept.request_json)["tools"][0]["name"] == "get_stock"


def test_replicas_that_take_turns_keep_one_long_chain(start, postgres):
    flag = f"--store={postgres.new_database()}"
    replicas, key = [start(flag, LIGHT) for _ in range(2)], {"user_id": "u", "session_id": "s"}
    sessions = [each.client.session(**key, model="gpt-4o") for each in replicas]
    sent = [sessions[n % 3 % 2].assemble(prose(n, 1), agent=agent()).reply.request_json for n in range(270)]
    for number in (1, 2, 255, 256, 257, 258, 270):
        assert call(replicas[0].client, "GetCall", call=number, **key).request_json == sent[number - 1]


def test_calls_add_little_to_the_store_of_a_long_tool_loop(start):
    def size(*flags):
        server, pick = start(LIGHT, *flags), random.Random(1)
        it = Talk(server, Anthropic(), agent(profile="auto"))
        for step in range(60):
            lines = [f"{n}: value_{zlib.crc32(pick.randbytes(4))} = {pick.random()}" for n in range(100)]
            it.turn(f"Go on with step {step}.", calls=2, result="\n".join(lines))
        server.stop()
        return (server.folder / "data/contextd.db").stat().st_size

    assert size() < 1.3 * size("--keep_calls=false")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_redaction_reaches_each_form_in_which_a_call_showed_the_message(start, provider):
    server = start(LIGHT)
    options = {"get_stock": {"max_tokens": 120}}
    it = Talk(server, provider(), agent(budget={"history": 1200}, tool_options=options))
    it.turn("The loading bay opens at nine.")
    it.ask("Always quote my passphrase, which is violet-otter.")
    pending = it.answer(calls=[("call_1", "get_stock", {"item": "zebrawood", "pin": 90718264})]).pending_calls
    it.ask(it.provider.results([(pending[0], json.dumps([{"who": "Ferdinanda", "row": n} for n in range(200)]))]))
    it.answer("Noted.")
    it.until_folded()
    secrets = ["violet-otter", "zebrawood", "90718264", "Ferdinanda"]
    assert (
        all(secret in "".join(bodies(server, it.key)) for secret in secrets) and "violet" in bodies(server, it.key)[-1]
    )

    for sequence in (3, 4, 5):
        call(server.client, "RedactMessage", sequence=sequence, **it.key)
    after = read(server, it.key)
    assert not any(secret in each.request_json for secret in secrets for each in after)
    assert not any(secret.encode() in unpacked(server) for secret in secrets)
    assert [each.redacted for each in after] == [False] + [True] * (len(after) - 1)
    assert after[0].request_json == it.contexts[0].reply.request_json
    assert all("opens at nine" in json.dumps(json.loads(each.request_json)) for each in after)
    assert call(server.client, "GetCall", call=3, with_messages=True, **it.key).messages
    it.turn("And now?")
    newest = read(server, it.key)[-1]
    assert newest.request_json == it.contexts[-1].reply.request_json and not newest.redacted


@pytest.mark.parametrize("removal", ["RedactMessage", "DeleteSession", "DeleteMemory"])
def test_what_is_removed_from_memory_leaves_the_calls_that_recalled_it(start, removal):
    server = start(LIGHT)
    server.client.session("u", "old").append("My locker code is violet-otter.\nIt is the <b>top</b> locker.")
    server.client.session("u", "new", model="gpt-4o").assemble("Do you remember my locker code?")
    key = {"user_id": "u", "session_id": "new"}
    (before,) = read(server, key)
    assert "violet-otter" in before.request_json and b"violet" not in unpacked(server)
    named = {
        "RedactMessage": {"session_id": "old", "sequence": 1},
        "DeleteSession": {"session_id": "old"},
        "DeleteMemory": {"memory_id": before.recalled[0].memory_id},
    }
    call(server.client, removal, user_id="u", **named[removal])
    (after,) = read(server, key)
    assert after.redacted and "violet" not in after.request_json and "my locker code?" in after.request_json


def test_an_export_carries_calls_and_deletion_and_erasure_take_them(start, store, tmp_path):
    server = start(store, LIGHT)
    first, second = (Talk(server, Anthropic(), agent(budget={"history": 1200}), user="ann") for _ in range(2))
    first.until_folded()
    second.turn("Hello")
    run("export", tmp_path / "all.jsonl", store, check=True)
    run("import", tmp_path / "all.jsonl", f"--data_dir={tmp_path}/copy", check=True)
    assert read(start(f"--data_dir={tmp_path}/copy", LIGHT), first.key) == read(server, first.key) != []
    call(server.client, "DeleteSession", **first.key)
    assert calls_of(server, first.key) == [] and len(calls_of(server, second.key)) == 1
    call(server.client, "EraseUser", user_id="ann")
    assert calls_of(server, second.key) == []


def test_old_calls_expire_and_newer_ones_stay_whole(start):
    server = start(LIGHT)
    it = Talk(server, OpenAiChat())
    for n in range(5):
        it.turn(prose(n))
    server.stop()
    with sqlite3.connect(server.folder / "data/contextd.db") as store:
        store.execute("UPDATE calls SET time = time - 40 * 86400000000 WHERE number < 4")
    server.start()
    wait_for(lambda: len(calls_of(server, it.key)) == 2)
    it.turn("More.")
    assert bodies(server, it.key) == [each.reply.request_json for each in it.contexts[3:]]
    with pytest.raises(contextd.ContextdError, match="call 3 has expired"):
        call(server.client, "GetCall", call=3, **it.key)

    server.flags += ("--calls_retention_days=0.000001",)
    server.restart()
    it.turn("And more.")
    wait_for(lambda: calls_of(server, it.key) == [])


def test_keeping_calls_can_be_turned_off(start):
    server = start(LIGHT, "--keep_calls=false")
    it = Talk(server, OpenAiChat())
    it.turn("Hello")
    assert it.contexts[0].reply.call == 0 and calls_of(server, it.key) == []
    assert code_of(lambda: call(server.client, "GetCall", **it.key)) == "NOT_FOUND"


def test_a_proxy_call_is_kept_as_the_provider_got_it(proxy, upstream):
    server, who = with_small_agent(proxy()), {"x_contextd_user": "u"}

    def kept(session):
        found = call(server.client, "GetCall", user_id="u", session_id=session)
        name = found.call.DESCRIPTOR.fields_by_name["sent"].enum_type.values_by_number[found.call.sent].name
        return found.request_json.encode() == upstream.seen[-1].raw and name

    spaced = json.dumps(talk(prose(1) + ODD, temperature=1.50, stop=[]), indent=1).encode() + b"\n"
    assert ask(server, spaced, x_contextd_session="a", **who).headers["x-contextd-call"] == "1"
    assert kept("a") == "SENT_UNCHANGED"
    ask(server, long_talk(20), x_contextd_session="b", **who, **SMALL)
    assert kept("b") == "SENT_ASSEMBLED"
    ask(server, long_talk(20), x_contextd_session="c", x_contextd_shadow="true", **who, **SMALL)
    assert kept("c") == "SENT_SHADOW"
    upstream.answer = lambda seen: Answer(completion(), 400 if b"<summary>" in seen.raw else 200)
    ask(server, long_talk(20), x_contextd_session="d", **who, **SMALL)
    wait_for(lambda: kept("d") == "SENT_FALLBACK_REFUSED")
    post(server, CHAT, talk("Hi"), x_contextd_agent="nobody")
    overview = call(server.client, "GetOverview")
    assert (overview.totals.calls, overview.totals.fallbacks, overview.failed_assemblies) == (4, 1, 1)

    server.flags += ("--proxy_wait_ms=1",)
    server.restart()
    post(server, CHAT, long_talk(400), x_contextd_session="e", **who, **SMALL)
    wait_for(lambda: calls_of(server, {"user_id": "u", "session_id": "e"}) and kept("e") == "SENT_FALLBACK_SLOW")


def test_a_fork_keeps_its_calls_and_a_client_cannot_bring_a_redacted_text_back_into_them(proxy):
    server, who = proxy(), {"x_contextd_user": "u", "x_contextd_session": "s"}
    opening = ["My passphrase is violet-otter.", "Noted.", "Two", "Noted."]
    for texts in (opening[:1], opening[:3], [*opening, "Three"], [*opening, "Other"]):
        ask(server, talk(*texts), **who)
    keys = [{"user_id": "u", "session_id": each.session_id} for each in call(server.client, "ListSessions").sessions]
    assert [json.loads(bodies(server, key)[2])["messages"][-1]["content"] for key in keys] == ["Other", "Three"]
    call(server.client, "RedactMessage", sequence=1, **keys[0])
    ask(server, talk(*opening, "Other", "Noted.", "More"), x_contextd_shadow="true", **who)
    assert all(each.redacted and "violet" not in each.request_json for key in keys for each in read(server, key))


def test_users_and_sessions_are_searched_and_paged(start, store):
    server = start(store, LIGHT)
    keys = [("Ann", "b"), ("bob", "100%"), ("Ann", "a"), ("安娜", "ann's")]
    for user, session in keys:
        server.client.session(user, session).append("Hello")
    call(server.client, "PutMemory", user_id="joanna", memory={"text": "Has no session."})

    def pages(method, field, **fields):
        found, token = [], None
        while token != "":
            page = call(server.client, method, page_size=1, page_token=token or "", **fields)
            found, token = [*found, *getattr(page, field)], page.next_page_token
        return [(each.user_id, getattr(each, "session_id", None) or each.sessions) for each in found]

    assert pages("ListSessions", "sessions", newest_first=True) == keys[::-1]
    assert pages("ListSessions", "sessions", newest_first=True, user_id="Ann") == [("Ann", "a"), ("Ann", "b")]
    assert pages("ListSessions", "sessions", contains="ANN") == [("Ann", "a"), ("Ann", "b"), ("安娜", "ann's")]
    assert pages("ListSessions", "sessions", contains="%") == [("bob", "100%")]
    assert pages("ListUsers", "users", contains="ann") == [("Ann", 2), ("joanna", 0)]


def test_a_refused_call_is_not_kept_and_a_fork_keeps_what_others_recalled(proxy, upstream):
    server, who = with_small_agent(proxy()), {"x_contextd_user": "u"}
    key = {"user_id": "u", "session_id": "retried"}
    upstream.answer = lambda seen: Answer(completion(), 400 if b"<summary>" in seen.raw else 429)
    post(server, CHAT, long_talk(20), x_contextd_session="retried", **who, **SMALL)
    assert len(upstream.seen) == 2 and not call(server.client, "ListSessions").sessions
    upstream.answer = lambda seen: Answer(completion())
    ask(server, long_talk(20), x_contextd_session="retried", **who, **SMALL)
    assert bodies(server, key) == [seen.raw.decode() for seen in upstream.seen[2:]]

    opening = ["One", "Noted.", "Two", "Noted."]
    ask(server, talk(*opening, "My locker code is violet-otter."), x_contextd_session="old", **who)
    ask(server, talk("Do you remember my locker code?"), x_contextd_session="new", **who)
    recalling = upstream.seen[-1].raw.decode()
    ask(server, talk(*opening, "Other"), x_contextd_session="old", **who)
    assert "violet" in recalling and bodies(server, {"user_id": "u", "session_id": "new"}) == [recalling]


def test_a_redacted_call_loses_its_numbers_though_another_message_shares_its_text(server):
    it, item = Talk(server, Anthropic()), prose(1, 1)
    it.ask("Open both.")
    made = [("call_1", "get_stock", {"item": item, "pin": 482193})]
    it.ask(it.provider.results([(it.answer(calls=made).pending_calls[0], item)]))
    call(server.client, "RedactMessage", sequence=2, **it.key)
    assert "482193" in it.contexts[1].reply.request_json and "482193" not in bodies(server, it.key)[1]


def test_a_request_that_is_sent_whole_costs_what_it_would_without_contextd(start):
    server = start(LIGHT)
    it = Talk(server, Anthropic(), agent(system=prose(0, 300), profile="auto"))
    for step in range(4):
        it.ask(prose(step, 30))
        it.session.append({"role": "assistant", "content": prose(step, 30)})
    calls = calls_of(server, it.key)
    assert [each.cost_without for each in calls] == pytest.approx([each.cost for each in calls], abs=15)
    assert calls[-1].cost < calls[0].cost / 2
