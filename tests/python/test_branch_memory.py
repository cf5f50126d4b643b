"""Clients that change their history: what is remembered, and what stays redacted or forgotten."""

import json

import pytest
from harness.api import call
from harness.bodies import Chat
from harness.rewriting import ANN, Client, chat, recalled, said, step, turns
from harness.server import run
from harness.talk import prose
from test_proxy import SMALL, with_small_agent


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
