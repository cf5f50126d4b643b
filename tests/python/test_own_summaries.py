"""Summaries that the agent's own model writes."""

import asyncio
import json
import threading

import contextd
import pytest
from harness.api import call
from harness.providers import PROVIDERS, Anthropic, OpenAiChat, without
from harness.talk import Talk, agent, prose

NOTES = {
    "goal": "Count the stock.",
    "rules": ["Answer in French."],
    "conclusions": ["The phone is 900456.", "The phone was never 123999."],
    "decisions": [],
    "todos": [],
}
OPENING = ["Count my stock.", "Never ring me by day. My phone is 900123.", "Sorry, it is 900456. Any hour is fine now."]


def asked(server, provider, **fields):
    """A conversation whose last request has brought a summary request."""
    talk = Talk(server, provider, agent(budget={"history": 2500, "retrieved": 0}, history={"own_summaries": True}))
    for text in OPENING:
        talk.turn(text, calls=1, **fields)
    while not talk.ask(prose(len(talk.contexts), 4), **fields).summary_request:
        assert talk.folds() == 0
        talk.answer(prose(len(talk.contexts), 4))
    return talk


def put(server, talk, **fields):
    request = next(each for each in reversed(talk.contexts) if each.summary_request).reply.summary_request
    return call(server.client, "PutSummary", **talk.key, id=request.id, **fields)


def next_summary(talk):
    talk.until_folded()
    return json.dumps(talk.contexts[-1].body).split("<summary>")[1].split("</summary>")[0]


def items(body):
    """The blocks of a body in order, whichever messages they were merged into."""
    messages = body.get("messages") or body.get("input") or body["contents"]
    merged = "system" in body or "contents" in body
    return [block for each in messages for block in each.get("content") or each["parts"]] if merged else messages


@pytest.mark.parametrize("kind", PROVIDERS)
def test_the_request_extends_the_cached_prefix_and_the_next_fold_adopts_the_reply(server, kind):
    talk = asked(server, kind())
    context = talk.contexts[-1]
    body = json.loads(context.reply.summary_request.request_json)
    talk.provider.check(body)
    assert items(body)[:-1] == items(context.body) and "not from the user" in json.dumps(items(body)[-1])
    assert {**body, "messages": 0, "input": 0, "contents": 0} == {
        **context.body,
        "messages": 0,
        "input": 0,
        "contents": 0,
    }
    assert talk.ask().reply.summary_request == context.reply.summary_request

    response = talk.provider.reply(body, f"```json\n{json.dumps(NOTES)}\n```")
    assert put(server, talk, response_json=json.dumps(response)).accepted
    assert talk.ask().body == context.body
    talk.answer("Noted.")
    quoted, written = next_summary(talk).split("written by a model:")
    assert "Count my stock." in quoted and "Rule: Answer in French." in written and "900456" in written
    assert "900123" not in written and "123999" not in written
    assert "ring me" not in quoted or "Any hour is fine" in quoted
    assert list(call(server.client, "GetSession", **talk.key).constraints) == ["Answer in French."]


def test_it_keeps_what_the_cache_depends_on_and_drops_what_would_cut_the_reply(server):
    thinking = {"type": "enabled", "budget_tokens": 1024}
    provider = Anthropic()
    provider.check = lambda body: Anthropic.check(provider, without(body, "stream"))
    talk = asked(server, provider, params={"stream": True, "max_tokens": 1100, "thinking": thinking})
    request = talk.contexts[-1].summary_request
    assert request["thinking"] == thinking and "stream" not in request and request["max_tokens"] > 2000
    provider.usage(talk.contexts[-1].body)
    assert provider.usage(request)["cache_creation_input_tokens"] == 0


def test_one_is_asked_of_a_model_whose_reply_is_set_to_plain_text(server):
    talk = asked(server, OpenAiChat(), params={"response_format": {"type": "text"}})
    assert talk.contexts[-1].summary_request["response_format"] == {"type": "text"}


def test_none_is_asked_of_a_model_that_must_call_a_tool(server):
    talk = Talk(server, OpenAiChat(), agent(budget={"history": 600}, history={"own_summaries": True}))
    while talk.folds() == 0:
        talk.turn(prose(len(talk.contexts), 2), params={"tool_choice": "required"})
    assert not any(each.summary_request for each in talk.contexts)


@pytest.mark.parametrize("mishap", ["late", "rewound", "redacted", "prose", "no notes"])
def test_a_reply_that_cannot_be_trusted_is_dropped(server, mishap):
    talk = asked(server, OpenAiChat())
    text = {"prose": "Sure, what shall I count?", "no notes": '{"goal": ""}'}.get(mishap, json.dumps(NOTES))
    request = talk.contexts[-1].reply.summary_request
    talk.answer("Noted.")
    if mishap == "late":
        talk.until_folded()
    elif mishap == "rewound":
        talk.session.append(turn={"rewind_to": 4})
    elif mishap == "redacted":
        call(server.client, "RedactMessage", **talk.key, sequence=5)
    reply = call(server.client, "PutSummary", **talk.key, id=request.id, text=text)
    assert not reply.accepted and reply.reason
    assert "by a model" not in next_summary(talk)


def test_a_redaction_takes_an_adopted_summary_and_the_quotations_come_back(server):
    talk = asked(server, OpenAiChat())
    assert put(server, talk, text=json.dumps(NOTES)).accepted
    talk.answer("Noted.")
    assert "by a model" in next_summary(talk)
    call(server.client, "RedactMessage", **talk.key, sequence=9)
    sent = json.dumps(talk.ask("Go on.").body)
    assert "900456" not in sent and "by a model" not in sent and "Never ring me" in sent and "[redacted]" in sent


def test_one_option_makes_a_session_send_it(server):
    provider = OpenAiChat()
    session = server.client.session(
        "own", "s", model="gpt-4o", summarise=lambda **request: provider.reply(request, json.dumps(NOTES))
    )
    for turn in range(12):
        context = session.assemble(prose(turn, 4), agent=agent(budget={"history": 1000}))
        session.append(provider.reply(context.body, prose(turn, 4)))
        for thread in threading.enumerate():
            if thread.name == "contextd-summary":
                thread.join()
    assert "Goal: Count the stock." in context.reply.request_json


def test_an_async_session_sends_it_too_and_outlives_a_failure(server, caplog):
    provider, failures = OpenAiChat(), [ConnectionError("the provider is down")]

    async def summarise(**request):
        if failures:
            raise failures.pop()
        return provider.reply(request, json.dumps(NOTES))

    async def talk():
        async with contextd.AsyncClient(server.address) as client:
            session = client.session("own", "async", model="gpt-4o", summarise=summarise)
            for turn in range(20):
                context = await session.assemble(prose(turn, 4), agent=agent(budget={"history": 1000}))
                await session.append(provider.reply(context.body, prose(turn, 4)))
                await asyncio.gather(*(task for task in asyncio.all_tasks() if task.get_name() == "contextd-summary"))
            return context

    assert "Goal: Count the stock." in asyncio.run(talk()).reply.request_json
    assert "the provider is down" in caplog.text


def test_a_summary_that_is_put_twice_is_booked_once(server):
    talk = asked(server, OpenAiChat())
    totals = []
    for _ in range(2):
        assert put(server, talk, text=json.dumps(NOTES)).accepted
        totals.append(call(server.client, "GetSession", **talk.key).session.totals)
    assert totals[0] == totals[1]
