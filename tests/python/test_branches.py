"""Clients that change their history: what is sent, what is stored, and what the ledger makes of it."""

import itertools
import json
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import call
from harness.bodies import Chat
from harness.rewriting import ANN, SYSTEM, Client, chat, said, shared, size, step, turns
from harness.server import run, wait_for
from harness.talk import prose
from test_proxy import SMALL, with_small_agent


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


def test_a_folded_result_that_is_corrected_is_read_again_and_one_that_is_blanked_is_not(proxy, upstream):
    client = Client(with_small_agent(proxy()), upstream, **ANN, **SMALL)
    talk = [said("user", "Check it."), *Chat().exchange("call_0", {}, "The balance is 7391."), *turns(20, 2)[1:]]
    for result, sessions in (("The balance is 7391.", 1), ("[cleared]", 1), ("The balance is 5555.", 2)):
        talk[2]["content"] = result
        sent = chat(client, talk, "Go on.", "I will.")
        talk += [said("user", "Go on."), said("assistant", "I will.")]
        assert "<summary>" in sent and len(client.sessions()) == sessions
    assert "7391" not in sent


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


def test_deleting_a_session_with_the_longest_id_takes_its_branches(proxy, upstream):
    client, talk = Client(server := proxy(), upstream, x_contextd_user="ann", x_contextd_session="s" * 256), turns(3)
    for text in ("One.", "Two."):
        chat(client, talk, text, "Yes.")
    assert len(client.sessions()) == 2
    call(server.client, "DeleteSession", user_id="ann", session_id="s" * 256)
    assert not client.sessions()
