"""Summaries, facts and picks from a chat server that may be slow, down or wrong."""

import json
import threading

import pytest
from contextd.v1 import memory_pb2
from contextd.v1.session_pb2 import FoldSessionRequest, GetSessionRequest, ListMessagesRequest, RedactMessageRequest
from harness.mock import Raw
from harness.providers import Anthropic, OpenAiChat
from harness.server import wait_for
from harness.talk import Talk, agent, prose, server_warnings

NOTES = {"goal": "Take stock of the zebra aisle.", "conclusions": ["Crates came."], "decisions": [], "todos": []}
SMALL = agent(budget={"history": 1500})


def completion(content, finish="stop"):
    text = content if isinstance(content, str) else json.dumps(content)
    return {"choices": [{"finish_reason": finish, "message": {"role": "assistant", "content": text}}]}


def given(body):
    return json.loads(body["messages"][1]["content"])


@pytest.fixture
def chat(start, mock):
    def make(answer, *flags, **options):
        model = mock(answer)
        return start(f"--chat_url={model.url}/v1", "--embedder_dir=none", *flags, **options), model

    return make


def fold_twice(server, talk):
    talk.until_folded()
    server.settle()
    talk.until_folded()
    return talk.contexts[-1].reply.request_json


def test_a_models_summary_is_adopted_at_a_fold_with_what_it_dropped_put_back(chat):
    invented = NOTES | {"decisions": ["Pay 98765 dollars."]}
    server, model = chat(lambda body: completion(invented), env={"CONTEXTD_CHAT_KEY": "sk-secret"})
    talk = Talk(server, OpenAiChat(), SMALL)
    talk.turn("Never touch the billing table. My order number is 48213.")
    talk.turn("We still need to call the supplier.")
    sent = fold_twice(server, talk)
    assert all(kept in sent for kept in ("zebra aisle", "Never touch the billing table", "48213", "call the supplier"))
    assert "98765" not in sent
    assert model.paths[0] == "/v1/chat/completions" and model.headers[0]["Authorization"] == "Bearer sk-secret"
    assert "sk-secret" not in server.log()


def test_a_failed_summary_leaves_history_alone_tells_the_caller_and_succeeds_later(chat):
    faults = [Raw(429, headers={"Retry-After": "0"}), completion(""), completion('{"goal": "zebra ai', "length")]
    healed = threading.Event()
    server, model = chat(lambda _: completion(NOTES) if healed.is_set() else faults[min(len(model.bodies), 3) - 1])
    talk = Talk(server, OpenAiChat(), SMALL)
    talk.turn("My order number is 48213.")
    talk.until_folded()
    wait_for(lambda: server.metric("contextd_model_server_requests_total", result="invalid") >= 2)
    talk.until_folded()
    sent = talk.contexts[-1].reply.request_json
    assert "48213" in sent and "zebra" not in sent and "429" not in sent
    assert any("chat" in text for context in talk.contexts for text in server_warnings(context))
    healed.set()
    server.settle()
    assert "zebra aisle" in fold_twice(server, talk)


def test_a_long_history_is_summarised_in_pieces_that_fit_and_cover_every_turn(chat):
    server, model = chat(lambda body: completion(NOTES), "--chat_window=8000", "--chat_model=gpt-4o")
    talk = Talk(server, OpenAiChat(), agent(budget={"history": 70000}))
    for turn in range(100):
        talk.session.append(f"Marker-{turn}. {prose(turn, 40)}", {"role": "assistant", "content": "Noted."})
    talk.ask("Go on.")
    server.settle()
    assert all(f"Marker-{turn}." in json.dumps(model.bodies) for turn in range(100))
    counter = server.client.session("count", "s", model="gpt-4o")
    for body in model.bodies:
        assert (
            counter.assemble(body["messages"], preview=True).reply.input_tokens + body["max_completion_tokens"] <= 8000
        )


def test_the_summariser_is_sent_no_signed_blocks(chat):
    server, model = chat(lambda body: completion(NOTES))
    talk = Talk(server, Anthropic(), agent(budget={"history": 2500}))
    talk.turn("Tea?", calls=1)
    assert "zebra" in fold_twice(server, talk)
    assert "Tea?" in json.dumps(model.bodies) and "Let me think" not in json.dumps(model.bodies)


def paused(chat, stack):
    release = threading.Event()
    server, model = chat(
        lambda body: release.wait(60) and completion(NOTES if "Shelf 0 " in str(body) else {"goal": "Count."})
    )
    stack.callback(release.set)
    talk = Talk(server, OpenAiChat(), SMALL)
    while not server.metric("contextd_chat_backlog"):
        assert len(talk.contexts) < 200, "no summary was asked for"
        talk.turn(prose(len(talk.contexts)))
    wait_for(lambda: model.bodies)
    return server, talk, release


def test_a_summary_replaces_only_the_range_it_read(chat, stack):
    server, talk, release = paused(chat, stack)
    last = talk.turn("Meanwhile, my locker code is 7741.").last_sequence
    release.set()
    server.settle()
    server.client.call(FoldSessionRequest(**talk.key))
    session = str(server.client.call(GetSessionRequest(**talk.key)))
    assert "zebra aisle" in session and "7741" in session
    assert len(server.client.call(ListMessagesRequest(**talk.key)).messages) == last


def test_a_summary_of_a_message_that_was_redacted_meanwhile_is_thrown_away(chat, stack):
    server, talk, release = paused(chat, stack)
    server.client.call(RedactMessageRequest(**talk.key, sequence=1))
    release.set()
    server.settle()
    server.client.call(FoldSessionRequest(**talk.key))
    session = str(server.client.call(GetSessionRequest(**talk.key)))
    assert "Count." in session and "zebra" not in session


def test_a_server_without_schemas_is_asked_another_way(chat):
    def answer(body):
        assert "response_format" not in body
        return completion(f"<think>Hm {{}}</think>Here:\n```json\n{json.dumps(NOTES)}\n```")

    server, _ = chat(answer)
    assert "zebra aisle" in fold_twice(server, Talk(server, OpenAiChat(), SMALL))


@pytest.mark.parametrize(
    ("refused", "error"),
    [("temperature", "`temperature` is deprecated."), ("max_tokens", "Use max_completion_tokens instead.")],
)
def test_a_parameter_that_the_server_names_in_a_refusal_is_left_out_from_then_on(chat, refused, error):
    def answer(body):
        assert refused not in body, error
        parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "A set {a, b}. " + json.dumps(NOTES)}]
        return {"choices": [{"message": {"content": parts}}]}

    server, model = chat(answer)
    assert "zebra aisle" in fold_twice(server, Talk(server, OpenAiChat(), SMALL))
    assert sum(refused in body for body in model.bodies) == 1 and "response_format" in model.bodies[-1]


def test_extracted_facts_supersede_older_ones(chat):
    def answer(body):
        return completion({"facts": [{"key": "editor", "text": f"Uses {given(body)['user'].split()[-1]}"}]})

    server, model = chat(answer)
    talk = Talk(server, OpenAiChat(), agent(chat_server={"extract_facts": True}))
    for said in ("My editor is Vim", "I have switched to Helix"):
        talk.turn(said)
        server.settle()
    request = memory_pb2.ListMemoriesRequest(user_id=talk.session.user_id, filter={"kinds": ["MEMORY_KIND_FACT"]})
    assert [memory.text for memory in server.client.call(request).memories] == ["Uses Helix"]
    assert given(model.bodies[-1])["known"] == {"editor": "Uses Vim"}


def test_tools_and_sentences_are_picked_only_for_an_agent_that_opts_in(chat):
    def answer(body):
        options = given(body)["options"].items()
        return completion({"picks": [int(n) for n, text in options if "tool_07" in text or "thirty" in text]})

    server, model = chat(answer, "--chat_wait_ms=20000")
    tools = [{"name": f"tool_{i:02}", "description": "Handles a case of some kind."} for i in range(12)]
    leaflet = [{"id": "d", "text": "Refunds take thirty days. Refunds are a joy to our staff. " + prose(1, 3)}]
    for opted in (False, True):
        use = {"pick_tools": opted, "pick_sentences": opted}
        talk = Talk(server, OpenAiChat(), agent(*tools, max_tools=3, chat_server=use))
        sent = talk.ask("How long do refunds take in this case?", documents=leaflet).reply.request_json
        assert "thirty days" in sent and ("a joy" not in sent, "tool_07" in sent) == (opted, opted)
        assert len(model.bodies) == 2 * opted
    assert talk.ask(documents=leaflet).reply.request_json == sent and len(model.bodies) == 2
