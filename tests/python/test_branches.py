"""Clients that change their history: what is sent, what is stored, and what the ledger makes of it."""

import functools
import itertools
import json
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import call
from harness.bodies import Chat
from harness.scripted_model import strings, tokens
from harness.server import run, wait_for
from harness.talk import prose
from harness.upstream import CHAT, Answer, post
from test_proxy import SMALL, with_small_agent

SYSTEM = {"role": "system", "content": prose("rules", 120)}
tokens_in = functools.cache(tokens)
ANN = {"x_contextd_user": "ann", "x_contextd_session": "s"}


def said(role, text):
    return {"role": role, "content": text}


def size(messages):
    return sum(tokens_in(strings(each)) for each in messages)


def shared(one, other):
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


class Cache:
    """A provider's, which bills a tenth for the messages that open an earlier request."""

    def __init__(self):
        self.requests, self.tokens, self.cost = [], 0, 0

    def bill(self, messages):
        cached = size(messages[: max((shared(messages, each) for each in self.requests), default=0)])
        self.requests.append(messages)
        self.tokens += size(messages)
        self.cost += size(messages) - 0.9 * cached
        return {"prompt_tokens": size(messages), "prompt_tokens_details": {"cached_tokens": cached}}


class Client:
    def __init__(self, server, upstream, **headers):
        self.server, self.upstream, self.headers = server, upstream, headers
        self.real, self.own, self.replies, self.numbers = Cache(), Cache(), {}, itertools.count()
        upstream.answer = self.answer

    def answer(self, seen):
        choice = {"index": 0, "finish_reason": "stop", "message": self.replies[seen.headers["x-number"]]}
        return Answer({"choices": [choice], "usage": self.real.bill(seen.body["messages"]) | {"completion_tokens": 9}})

    def ask(self, messages, reply, **headers):
        self.replies[number := str(next(self.numbers))] = reply
        self.own.bill(messages := json.loads(json.dumps([SYSTEM, *messages])))
        body = Chat(model="gpt-5").json | {"messages": messages}
        answer = post(self.server, CHAT, body, x_number=number, **self.headers | headers)
        assert answer.status == 200
        return answer.headers

    def settle(self):
        wait_for(lambda: self.server.metric("contextd_ledger_billed_calls_total") == len(self.own.requests))

    def sessions(self):
        return call(self.server.client, "ListSessions").sessions


def step(number, sentences=120):
    return Chat().exchange(f"call_{number}", {"shelf": number}, prose(number, sentences))


def stored_bytes(server):
    server.stop()
    with sqlite3.connect(server.folder / "data/contextd.db") as store:
        return store.execute("SELECT SUM(pgsize - unused) FROM dbstat").fetchone()[0]


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_changes_keeps_the_prefix_the_disk_and_the_ledger(proxy, upstream, seed):
    draw, server = random.Random(seed), proxy()
    client = Client(server, upstream, **{"x_contextd_session": "s"} if seed % 2 else {})
    habits = draw.sample(["annotate", "prune", "edit", "regenerate", "branch"], 3) if seed else []
    talk, others, numbers, new = [said("user", "Count every shelf.")], [], itertools.count(), 0
    for turn in range(90):
        habit = draw.choice(habits) if habits and turn > 20 and draw.random() < 0.25 else None
        if habit == "prune":
            for old in [each for each in talk if each["role"] == "tool"][:-6]:
                old["content"] = "[cleared]"
        elif habit in ("edit", "regenerate"):
            talk = talk[:-2] + [said("user", f"Go to aisle {turn} instead.")] * (habit == "edit")
        elif habit == "branch":
            others.append(json.loads(json.dumps([*talk, said("user", f"You are worker {turn}.")])))
        for each in [talk, *others[-1:] * (turn % 3 == 0)]:
            reply, result = step(next(numbers))
            note = [said("user", f"<clock>It is 9:{turn:02}.</clock>")] * ("annotate" in habits)
            assert client.ask(each + note, reply)["x-contextd-fallback"] is None
            sent, given = client.real.requests[-1], client.own.requests[-1]
            assert sent[-1] == given[-1] and size(sent) <= size(given)
            assert all(each in given for each in sent if each["role"] == "tool" and "left out" not in each["content"])
            each += [reply, result]
            new += 4 * size([reply, result])
            client.settle()

    totals = call(server.client, "GetOverview").totals
    # The provider's prefix breaks only at a fold, or where the client's own did.
    breaks = [
        sum(
            max((shared(each, old) for old in cache.requests[:at]), default=0) < len(each) - 4
            for at, each in enumerate(cache.requests)
        )
        for cache in (client.real, client.own)
    ]
    assert 1 <= totals.folds <= 8 and breaks[0] <= breaks[1] + totals.folds
    [row] = call(server.client, "GetSavings").rows
    assert (row.tokens, row.cost) == pytest.approx((client.real.tokens, client.real.cost), rel=0.001)
    assert (row.tokens_without, row.cost_without) == pytest.approx((client.own.tokens, client.own.cost), rel=0.05)
    assert (totals.tokens, totals.tokens_without, totals.billed_calls) == (row.tokens, row.tokens_without, row.calls)
    dollars = [cost * row.input_price / 1e6 for cost in (row.cost, row.cost_without)]
    assert [totals.dollars, totals.dollars_without] == pytest.approx(dollars)
    metrics = [server.metric(f"contextd_input_dollars{side}_total") for side in ("", "_without")]
    assert metrics == pytest.approx(dollars, rel=0.02)
    assert stored_bytes(server) < 2.5 * new


def test_a_branch_shares_its_opening_and_outlives_a_rewind_and_an_export(proxy, upstream, store, tmp_path):
    def state():
        keys = [{"user_id": "ann", "session_id": each.session_id} for each in client.sessions()][1:]
        logs = [call(server.client, "ListMessages", **key).messages for key in keys]
        calls = [[each.call for each in call(server.client, "ListCalls", page_size=1000, **key).calls] for key in keys]
        last = [json.loads(call(server.client, "GetCall", **key).request_json)["messages"] for key in keys]
        return [[each.parts[0].text for each in log if each.parts] for log in logs], calls, last

    server = proxy(store)
    client, talk = Client(server, upstream, **ANN), []
    for turn in range(6):
        client.ask([*talk, said("user", f"Question {turn}.")], said("assistant", f"Answer {turn}."))
        talk += [said("user", f"Question {turn}."), said("assistant", f"Answer {turn}.")]
        client.settle()
    client.ask([*talk[:8], said("user", "Another.")], said("assistant", "Yes."))
    client.settle()
    assert [(each.parent_session_id, each.shared_sequence) for each in client.sessions()] == [("", 0), ("s", 8)]
    before = state()
    assert before == (
        [[SYSTEM["content"], *(each["content"] for each in talk)]],
        [[1, 2, 3, 4, 5, 6]],
        [[SYSTEM, *talk[:-1]]],
    )
    call(server.client, "AppendTurn", user_id="ann", session_id="s", turn={"rewind_to": 2})
    assert client.sessions()[1].shared_sequence == 2 and state() == before
    exported = run("export", store, check=True).stdout
    assert run("import", f"--data_dir={tmp_path / 'copy'}", input=exported).returncode == 0
    client.server = server = proxy(f"--data_dir={tmp_path / 'copy'}")
    assert state() == before


def test_parallel_calls_from_one_opening_each_get_a_branch(proxy, upstream):
    client, barrier = Client(proxy(), upstream), threading.Barrier(6)
    opening = [said("user", "Count every shelf."), *step(0, 5), *step(1, 5)]
    client.ask(opening[:3], opening[3])
    upstream.answer = lambda seen: (barrier.wait(), client.answer(seen))[1]

    def work(worker):
        talk, ids = [*opening, said("user", f"You are worker {worker}.")], []
        for number in range(10 * worker, 10 * worker + 3):
            ids.append(client.ask(talk, step(number, 5)[0])["x-contextd-session"])
            talk += step(number, 5)
        return ids

    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(work, range(1, 7)))
    client.settle()
    assert all(ids[1] == ids[2] for ids in found) and len({ids[2] for ids in found}) == len(client.sessions()) == 6
    assert sorted(each.shared_sequence for each in client.sessions())[:2] == [0, 5]


def test_what_a_client_takes_out_of_a_folded_history_is_neither_quoted_nor_recalled(proxy, upstream):
    client = Client(with_small_agent(proxy()), upstream, **ANN, **SMALL)
    talk = [said(role, f"{prose(n, 3)} It is the {role}'s.") for n in range(30) for role in ("user", "assistant")]
    talk[10] = said("user", "Always use the locker code 48213.")
    client.ask([*talk, said("user", "Go on.")], said("assistant", "I will."))
    assert "48213" in json.dumps(client.real.requests[0][1]) and "<summary>" in json.dumps(client.real.requests[0][1])
    client.settle()
    rest = [said("user", "Go on."), said("assistant", "I will."), said("user", "Do you remember my locker code?")]
    client.ask([*talk[:10], *talk[12:], *rest], said("assistant", "No."))
    assert "48213" not in json.dumps(client.real.requests[1]) and len(client.sessions()) == 1
    client.settle()
    assert "48213" not in chat(client, [*talk[:10], *talk[12:], *rest[:2]], "Which code was it?")


def test_a_redaction_reaches_the_copy_that_a_client_has_shortened(proxy, upstream):
    client = Client(server := proxy(), upstream, **ANN)
    talk = [said("user", "Open it."), *Chat().exchange("call_0", {}, f"violet-otter {prose(0)}"), *step(1, 2)]
    client.ask(talk[:3], talk[3])
    talk[2]["content"] = "violet-otter […]"
    client.ask(talk, said("assistant", "Done."))
    client.settle()
    call(server.client, "RedactMessage", user_id="ann", session_id="s", sequence=3)
    client.ask([*talk, said("assistant", "Done."), said("user", "Thanks.")], said("assistant", "Welcome."))
    client.settle()
    assert len(client.sessions()) == 1 and "violet" not in json.dumps(client.real.requests[-1])
    assert "violet" not in str(
        [call(server.client, "GetCall", user_id="ann", session_id="s", call=n) for n in (1, 2, 3)]
    )
    assert "violet" not in run("export", f"--data_dir={server.folder / 'data'}", check=True).stdout


def test_a_prompt_is_stored_once_and_goes_with_its_last_session(proxy, upstream):
    def texts():
        with sqlite3.connect(server.folder / "data/contextd.db") as store:
            return store.execute("SELECT COUNT(*) FROM texts").fetchone()[0]

    client = Client(server := proxy(), upstream, x_contextd_user="ann")
    for name in "abc":
        client.ask([said("user", f"Sort {name}.")], said("assistant", "Sorted."), x_contextd_session=name)
    client.settle()
    for name in "abc":
        assert texts() == 2
        assert SYSTEM["content"] in call(server.client, "GetCall", user_id="ann", session_id=name).request_json
        call(server.client, "DeleteSession", user_id="ann", session_id=name)
    assert texts() == 0


def test_a_session_does_not_expire_from_under_its_branch(proxy, upstream):
    client = Client(server := proxy(), upstream, x_contextd_session="s")
    opening = [said("user", "Hi"), said("assistant", "Hello.")]
    for text in ("One.", "Two."):
        client.ask([*opening, said("user", text)], said("assistant", f"{text} Yes."))
        client.settle()
    server.stop()
    with sqlite3.connect(server.folder / "data/contextd.db") as store:
        assert store.execute("SELECT COUNT(*) FROM messages").fetchone() == (6,)
    server.flags += ("--calls_retention_days=0.00005",)
    server.start()
    talk = [*opening, said("user", "One."), said("assistant", "One. Yes.")]
    updated = client.sessions()[0].update_time

    def goes_on():
        talk.append(said("user", f"And {len(talk)}?"))
        assert "~" in client.ask(talk, reply := said("assistant", f"Also {len(talk)}."))["x-contextd-session"]
        talk.append(reply)
        return client.sessions()[0].update_time != updated

    wait_for(goes_on)
    assert [each.session_id for each in client.sessions()][0] == "s"
    wait_for(lambda: not client.sessions())


def test_reading_again_what_was_folded_is_charged_and_edits_that_lose_money_stop(proxy, upstream):
    client, talk, reasons = Client(server := proxy(), upstream), [said("user", "Compare the shelves.")], []
    for number in range(70):
        reply, result = Chat().exchange(f"call_{number}", {"shelf": number % 24}, prose(number % 24, 200))
        reasons.append(client.ask(talk, reply)["x-contextd-fallback"])
        talk += [reply, result]
        client.settle()
    [row] = call(server.client, "GetSavings").rows
    assert row.cost > row.cost_without and row.tokens_without < client.own.tokens
    assert set(reasons) == {None, "losing"} and client.real.requests[reasons.index("losing")] in client.own.requests
    assert "a loss of $" in run("savings", f"--server={server.address}").stdout


def chat(client, talk, text, reply=None, **headers):
    """Returns what the model was sent."""
    client.ask([*talk, said("user", text)], said("assistant", reply or f"Reply to {len(talk)}."), **headers)
    client.settle()
    return json.dumps(client.real.requests[-1])


def recalled(client):
    return chat(client, [], "Do you remember my locker code?", x_contextd_session=f"later {len(client.own.requests)}")


def turns(count, words=3):
    return [
        said(role, f"{prose(n, words)} It is the {role}'s.") for n in range(count) for role in ("user", "assistant")
    ]


def test_a_message_that_comes_back_does_not_bring_a_redacted_one_with_it(proxy, upstream):
    client, talk = Client(server := proxy(), upstream, **ANN), turns(12)
    talk[8] = said("user", "My passphrase is violet-otter.")
    chat(client, talk, "One.", "Yes.")
    call(server.client, "RedactMessage", user_id="ann", session_id="s", sequence=9)
    talk += [said("user", "One."), said("assistant", "Yes.")]
    chat(client, talk[:6] + talk[8:], "Two.", "No.")
    sent = chat(client, [*talk, said("user", "Two."), said("assistant", "No.")], "Three.")
    assert "violet" not in sent and talk[6]["content"] in sent and len(client.sessions()) == 1


def test_a_client_that_keeps_its_opening_and_its_end_keeps_its_memories(proxy, upstream):
    client, talk = Client(proxy(), upstream, **ANN), []
    for turn in range(8):
        text = "My locker code is 48213." if turn == 2 else f"Question {turn}."
        chat(client, talk[:2] + talk[2:][-4:], text, f"Answer {turn}.")
        talk += [said("user", text), said("assistant", f"Answer {turn}.")]
    assert len(client.sessions()) == 1 and "48213" in recalled(client)


def test_a_folded_result_that_is_corrected_is_read_again_and_one_that_is_blanked_is_not(proxy, upstream):
    client = Client(with_small_agent(proxy()), upstream, **ANN, **SMALL)
    talk = [said("user", "Check it."), *Chat().exchange("call_0", {}, "The balance is 7391."), *turns(20, 2)[1:]]
    for result, sessions in (("The balance is 7391.", 1), ("[cleared]", 1), ("The balance is 5555.", 2)):
        talk[2]["content"] = result
        sent = chat(client, talk, "Go on.", "I will.")
        talk += [said("user", "Go on."), said("assistant", "I will.")]
        assert "<summary>" in sent and len(client.sessions()) == sessions
    assert "7391" not in sent


def test_a_branch_that_is_taken_up_again_is_recalled_and_sees_nothing_of_the_other(proxy, upstream):
    client, opening = Client(proxy(), upstream, **ANN), turns(2)
    for code in (11111, 99999):
        chat(client, opening, f"My locker code is {code}.", "Kept.")
    first = [*opening, said("user", "My locker code is 11111."), said("assistant", "Kept.")]
    assert "99999" not in chat(client, first, "Do you remember my locker code?")
    assert "11111" in (memories := recalled(client)) and "99999" not in memories
    second = [*opening, said("user", "My locker code is 99999."), said("assistant", "Kept.")]
    chat(client, second, "Thanks.")
    assert "99999" in (memories := recalled(client)) and "11111" not in memories


def test_an_early_edit_copies_the_rest_once_and_every_branch_keeps_its_calls(proxy, upstream, store):
    def bodies():
        keys = [{"user_id": "ann", "session_id": each.session_id} for each in client.sessions()[1:]]
        numbers = [(key, each.call) for key in keys for each in call(server.client, "ListCalls", **key).calls]
        return {
            (key["session_id"], n): call(server.client, "GetCall", call=n, **key).request_json for key, n in numbers
        }

    client, talk = Client(server := proxy(store), upstream, **ANN), []
    for turn in range(6):
        for reply in ("Perhaps", "Surely"):
            chat(client, talk, f"Question {turn}.", f"{reply} {turn}.")
        talk += [said("user", f"Question {turn}."), said("assistant", f"Surely {turn}.")]
    before = bodies()
    chat(client, talk[:2], "Another.")
    [heir] = [each for each in client.sessions() if (each.parent_session_id, each.last_sequence) == ("s", 12)]
    assert sum(each.parent_session_id == heir.session_id for each in client.sessions()) == 5
    assert before.items() <= bodies().items()
    call(server.client, "DeleteSession", user_id="ann", session_id=heir.session_id)
    assert bodies() == before


@pytest.mark.parametrize("headers", [ANN, {"x_contextd_user": "ann"}])
def test_an_edit_before_a_redacted_message_does_not_bring_it_back(proxy, upstream, headers):
    client, talk = Client(server := proxy(), upstream, **headers), turns(8)
    talk[8] = said("user", "My passphrase is violet-otter.")
    chat(client, talk, "One.", "Yes.")
    call(server.client, "RedactMessage", user_id="ann", session_id=client.sessions()[0].session_id, sequence=9)
    talk += [said("user", "One."), said("assistant", "Yes.")]
    for edited in (6, 2):
        talk[edited] = said("user", f"Something else at {edited}.")
        sent = chat(client, talk, f"After {edited}.", f"Done {edited}.")
        assert "violet" not in sent and talk[edited]["content"] in sent
        talk += [said("user", f"After {edited}."), said("assistant", f"Done {edited}.")]
    assert "violet" not in run("export", f"--data_dir={server.folder / 'data'}", check=True).stdout


@pytest.mark.parametrize(
    ("method", "fields"),
    [("RedactMessage", {}), ("DeleteMemory", {}), ("UpdateMemory", {"text": "I owe my brother nothing."})],
)
def test_a_ruling_holds_though_an_edit_of_the_opening_starts_another_session(proxy, upstream, method, fields):
    client = Client(server := proxy(), upstream, x_contextd_user="ann")
    talk, secret = [said("user", "I live in Bath."), said("assistant", "Noted.")], "I owe my brother 9,400 euros."
    chat(client, talk, secret, "Noted.")
    server.settle()
    [memory] = [each for each in call(server.client, "ListMemories", user_id="ann").memories if secret in each.text]
    place = {"session_id": memory.session_id, "sequence": memory.sequence}
    call(
        server.client,
        method,
        user_id="ann",
        **fields,
        **(place if "Message" in method else {"memory_id": memory.memory_id}),
    )
    talk += [said("user", secret), said("assistant", "Noted.")]
    for opening in ("I live in Wells.", "I live in Frome."):
        older = client.sessions()
        chat(client, [said("user", opening), *talk[1:]], "Thanks.", "Welcome.")
        server.settle()
        for each in older:
            call(server.client, "DeleteSession", user_id="ann", session_id=each.session_id)
        sent = chat(client, [], "What do you know about me and my brother?", "Little.")
        assert opening in sent and fields.get("text", "") in sent and "9,400" not in sent and "redacted" not in sent


def test_forgetting_reaches_a_branch_that_is_abandoned_and_taken_up_again(proxy, upstream):
    client, talk = Client(server := proxy(), upstream, **ANN), turns(3)
    secret = [said("user", "My locker code is 48213."), said("assistant", "Noted.")]
    chat(client, talk, secret[0]["content"], "Noted.")
    chat(client, talk, "I like tea.", "Good.")
    server.settle()
    assert call(server.client, "ForgetSubject", user_id="ann", words="48213").count
    chat(client, talk + secret, "Thanks.", "Welcome.")
    assert "48213" not in recalled(client)


def test_deleting_a_session_with_the_longest_id_takes_its_branches(proxy, upstream):
    client, talk = Client(server := proxy(), upstream, x_contextd_user="ann", x_contextd_session="s" * 256), turns(3)
    for text in ("One.", "Two."):
        chat(client, talk, text, "Yes.")
    assert len(client.sessions()) == 2
    call(server.client, "DeleteSession", user_id="ann", session_id="s" * 256)
    assert not client.sessions()


def test_a_message_that_is_taken_back_and_restored_is_remembered_again(proxy, upstream):
    client, talk = Client(proxy(), upstream, **ANN), turns(12)
    talk[8] = said("user", "My locker code is 48213.")
    chat(client, talk, "One.", "Yes.")
    talk += [said("user", "One."), said("assistant", "Yes.")]
    chat(client, talk[:8] + talk[10:], "Two.", "No.")
    assert "48213" not in recalled(client)
    chat(client, [*talk, said("user", "Two."), said("assistant", "No.")], "Three.")
    assert recalled(client).count("48213") == 1


@pytest.mark.parametrize("adds", [[], [said("user", "Three.")]])
def test_a_restored_message_that_repeats_a_password_is_remembered_without_it(proxy, upstream, adds):
    client, talk = Client(server := proxy(), upstream, **ANN), turns(12)
    talk[2], talk[8] = said("user", "My password is hunter2abc9."), said("user", "Try hunter2abc9 at the locker.")
    talk += [said("user", "One.")]
    client.ask(talk, said("assistant", "Yes."))
    client.settle()
    talk += [said("assistant", "Yes."), said("user", "Two.")]
    for history in (talk[:8] + talk[10:], talk + adds):
        client.ask(history, said("assistant", "No."))
        client.settle()
    memories = str(call(server.client, "ListMemories", user_id="ann"))
    assert "at the locker" in memories and "hunter2abc9" not in memories


@pytest.mark.parametrize("before", ["nothing", "a search", "a deletion"])
@pytest.mark.parametrize(("request_text", "kept"), [("Don't remember this conversation.", False), ("Hello.", True)])
def test_a_conversation_is_off_the_record_in_a_sub_agents_branch_too(proxy, upstream, before, request_text, kept):
    client, talk = Client(server := proxy(), upstream, **ANN), turns(2)
    chat(client, talk, request_text, "Fine.")
    talk += [said("user", request_text), said("assistant", "Fine."), said("user", "Have a worker count the shelves.")]
    client.ask(talk, step(0)[0])
    client.settle()
    if before != "nothing":
        recalled(client)
    if before == "a deletion":
        listed = call(server.client, "ListMemories", user_id="ann").memories
        [memory] = [each for each in listed if each.text == request_text]
        call(server.client, "DeleteMemory", user_id="ann", memory_id=memory.memory_id)
    chat(client, talk, "You are the worker. My locker code is 48213.", "Noted.")
    assert any(each.parent_session_id for each in client.sessions()) and ("48213" in recalled(client)) == kept
