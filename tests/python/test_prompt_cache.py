"""Cache markers, reported usage, and what is learnt from it."""

import json

import pytest
from contextd import ContextdError
from contextd.v1 import assemble_pb2
from harness.providers import Anthropic, OpenAiChat, OpenAiResponses, count
from harness.talk import FOLD, Talk, agent, prose


def test_each_request_reads_all_of_the_last_even_past_many_parallel_calls(server):
    talk = Talk(server, Anthropic(), agent(budget={"history": 20000}))
    talk.ask(prose(0, 100))
    last = talk.answer("Noted.").usage
    for calls in (0, 1, 30, 0):
        talk.ask("Stock?")
        stored = talk.answer("Looking.", [(f"c{calls}_{i}", "get_stock", {}) for i in range(calls)])
        assert stored.usage.cached_input_tokens >= last.input_tokens
        if calls:
            talk.ask(talk.provider.results([(call, "3") for call in stored.pending_calls]))
            last, stored = stored.usage, talk.answer("Three.")
            assert stored.usage.cached_input_tokens >= last.input_tokens
        last = stored.usage


def test_another_session_reads_the_system_prompt_from_the_cache(server):
    provider = Anthropic()
    usages = [Talk(server, provider, agent(system=prose(0, 100))).turn(text).usage for text in ("Tea?", "Milk?")]
    assert usages[0].cached_input_tokens == 0 and usages[1].cached_input_tokens > 0.9 * usages[1].input_tokens


def test_a_callers_markers_do_not_pile_up(server):
    talk = Talk(server, Anthropic())
    for turn in range(10):
        block = {"type": "text", "text": prose(turn), "cache_control": {"type": "ephemeral"}}
        talk.turn({"role": "user", "content": [block]}, documents=[{"id": "d", "text": prose(turn)}])
        assert 1 <= count(talk.contexts[-1].body, "cache_control") <= 4


@pytest.mark.parametrize("kind", [OpenAiChat, OpenAiResponses])
def test_openai_gets_a_stable_key_and_breakpoints_only_where_it_takes_them(server, kind):
    for model, breakpoints in (("gpt-4o", False), ("gpt-5.6", True)):
        talk = Talk(server, kind(model), agent(budget={"history": 800}))
        talk.until_folded()
        assert len({context.body["prompt_cache_key"] for context in talk.contexts}) == 1
        assert all(bool(count(context.body, "prompt_cache_breakpoint")) == breakpoints for context in talk.contexts)
    assert "prompt_cache_key" not in Talk(server, OpenAiChat("qwen3-32b")).ask("Tea?").body


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 1000, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 800}},
        {"prompt_tokens": 1000, "completion_tokens": 30, "prompt_cache_hit_tokens": 800},
        {"input_tokens": 1000, "output_tokens": 30, "input_tokens_details": {"cached_tokens": 800}},
        {"input_tokens": 200, "output_tokens": 30, "cache_read_input_tokens": 800, "cache_creation_input_tokens": None},
        {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 800,
            "candidatesTokenCount": 10,
            "thoughtsTokenCount": 20,
        },
        {"prompt_token_count": 1000, "cached_content_token_count": 800, "candidates_token_count": 30},
    ],
)
def test_each_providers_usage_is_read_as_it_comes(server, usage):
    talk = Talk(server, OpenAiChat())
    talk.ask("Tea?")
    stored = talk.answer("Yes.", usage=usage)
    assert (stored.usage.input_tokens, stored.usage.cached_input_tokens, stored.usage.output_tokens) == (1000, 800, 30)
    assert stored.input_cost == pytest.approx(280)


def test_cache_writes_are_priced_and_counted(server):
    talk = Talk(server, Anthropic())
    talk.ask("Tea?")
    before = server.metric("contextd_input_cost_tokens_total")
    usage = {
        "input_tokens": 10,
        "cache_creation_input_tokens": 300,
        "cache_creation": {"ephemeral_1h_input_tokens": 100},
    }
    assert talk.answer("Yes.", usage=usage).input_cost == 10 + 200 * 1.25 + 100 * 2
    assert server.metric("contextd_input_cost_tokens_total") - before == pytest.approx(460)
    with pytest.raises(ContextdError, match="usage_json.*prompt_tokens"):
        talk.answer("Yes.", usage={"tokens": 3})


@pytest.mark.parametrize(
    ("fullness", "pause", "folds"), [(0.8, 301, True), (0.8, 299, False), (0.3, 9000, False)], ids=str
)
def test_a_fold_that_is_nearly_due_is_taken_when_the_cache_has_expired(server, fullness, pause, folds):
    session = server.client.session("expiry", f"{fullness}-{pause}", model="claude-sonnet-5", format="anthropic")
    definition, at, used = agent(budget={"history": 4000}), {"time": {"seconds": 1_700_000_000}}, 0
    while used < fullness * 4000:
        slots = session.assemble(prose(used, 4), agent=definition, turn=at).reply.slots
        used = next(slot.tokens for slot in slots if slot.slot == assemble_pb2.SLOT_HISTORY)
        session.append({"role": "assistant", "content": "Noted."}, turn=at)
    reply = session.assemble("Back.", agent=definition, turn={"time": {"seconds": 1_700_000_000 + pause}}).reply
    assert set(reply.epoch_causes) == ({FOLD, assemble_pb2.EPOCH_CAUSE_CACHE_EXPIRED} if folds else set())
    assert (reply.expected_cached_tokens == 0) == (pause > 300)


@pytest.mark.parametrize("bytes_per_token", [2, 4.2])
def test_estimates_follow_what_was_billed_and_the_limit_holds(server, bytes_per_token):
    talk = Talk(server, OpenAiChat("house-model"), {"budget": {"history": 3000, "max_input": 3000}})
    for turn in range(30):
        context = talk.ask(prose(turn, 20))
        billed = int(len(json.dumps(context.body["messages"])) / bytes_per_token)
        talk.answer("Noted.", usage={"prompt_tokens": billed})
        assert not context.reply.exact_count
        assert turn < 2 or (0.93 * billed <= context.reply.input_tokens <= 1.2 * billed and billed <= 3100)
    assert talk.folds() > 0
