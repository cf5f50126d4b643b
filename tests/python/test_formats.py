"""What each provider is sent, judged by its rules and its SDK's types."""

import base64
import copy
import json
import random
import struct
import zlib

import pytest
from check_formats import replay
from contextd import ContextdError
from contextd.v1 import assemble_pb2, message_pb2
from contextd.v1.session_pb2 import FoldSessionRequest, ListMessagesRequest
from harness.providers import PROVIDERS, Anthropic, Gemini, OpenAiChat, OpenAiResponses, count
from harness.server import ROOT
from harness.talk import STOCK, Talk, agent, prose

CALL = ("call_1", "get_stock", {"item": "tea"})
CHUNKS = [b"IHDR" + struct.pack(">IIBBBBB", 64, 64, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(bytes(193 * 64)), b"IEND"]
FRAMED = b"".join(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in CHUNKS)
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + FRAMED).decode()
PDF = base64.b64encode(b"%PDF-1.4 a leaflet").decode()
ATTACHMENTS = {
    "openai_chat": [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF}},
    ],
    "openai_responses": [
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}", "detail": "low"},
        {"type": "input_file", "filename": "a.pdf", "file_data": PDF},
    ],
    "anthropic": [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF}},
    ],
    "gemini": [
        {"inlineData": {"mimeType": "image/png", "data": PNG}},
        {"inlineData": {"mimeType": "application/pdf", "data": PDF}},
    ],
}


def thinking(body):
    return [block for message in body["messages"] for block in message["content"] if "thinking" in block["type"]]


@pytest.mark.parametrize("kind", PROVIDERS)
@pytest.mark.parametrize("name", ["support.json", "travel.zh.json"])
def test_a_transcript_replays_through_folds(server, kind, name):
    transcript = json.loads((ROOT / "examples" / name).read_text())
    assert replay(server, kind(), transcript, budget={"history": 700}).folds() > 0


@pytest.mark.parametrize(
    ("model", "form", "search"),
    [
        ("claude-sonnet-4-5", "anthropic", "tool_search_tool_bm25_20251119"),
        ("gpt-5.4", "openai_responses", "tool_search"),
        ("gpt-5.4", "openai_chat", None),
        ("gpt-4o", "openai_responses", None),
    ],
)
def test_tools_are_deferred_where_the_provider_searches_them_and_routed_elsewhere(server, model, form, search):
    tools = [{"name": f"tool_{i}", "description": f"Does job {i}."} for i in range(200)]
    settings = {"tools_json": json.dumps(tools), "defer_tools": True, "tool_options": {"tool_7": {"pinned": True}}}
    session = server.client.session("ann", f"defer-{model}-{form}", model=model, format=form)
    sent = session.assemble("Do job 9.", agent=settings).request["tools"]
    deferred = [tool["name"] for tool in sent if tool.get("defer_loading")]
    if search is None:
        assert not deferred and len(sent) <= 128
        return
    assert (sent[0]["name"], len(deferred), sent[-1]["type"]) == ("tool_7", 199, search)
    assert session.assemble("Now job 150.", agent=settings).request["tools"] == sent


@pytest.mark.parametrize("seed", range(6))
def test_a_session_switches_provider_between_any_two_requests(server, seed):
    rng = random.Random(seed)
    providers = [kind() for kind in PROVIDERS] + [OpenAiChat("deepseek-chat"), OpenAiChat("qwen3-32b")]
    talk = Talk(server, providers[0], agent(budget={"history": rng.choice([600, 1500, 4000])}))
    pending = []
    for step in range(70):
        if rng.random() < 0.2:
            talk.switch(rng.choice(providers))
        new = talk.provider.results([(call, prose(step, rng.randint(0, 30))) for call in pending]) if pending else []
        if not pending or rng.random() < 0.15:
            new = rng.choice([new, []]) + [prose(step, rng.randint(1, 6))]
        documents = [{"id": "d", "text": prose(step, 20)}] if isinstance(new[-1], str) and rng.random() < 0.3 else []
        talk.ask(*new, documents=documents)
        calls = [
            (rng.choice(["same", f"c.{step}/"]) + str(i), "get_stock", {}) for i in range(rng.choice([0, 0, 1, 3]))
        ]
        pending = talk.answer(rng.choice(["", " ", "Looking."]), calls).pending_calls
    assert talk.folds() > 0


@pytest.mark.parametrize("maker", PROVIDERS)
def test_images_reach_everyone_and_files_return_to_their_maker(server, maker):
    talk = Talk(server, maker())
    parts = ATTACHMENTS[maker.format]
    message = {"role": "user", "parts" if maker is Gemini else "content": parts}
    talk.ask(message)
    talk.answer("A leaflet.")
    for kind in PROVIDERS:
        talk.switch(talk.provider if kind is type(talk.provider) else kind())
        context = talk.session.assemble("And now?", agent=talk.agent, preview=True)
        omitted = [each.reason for each in context.reply.omissions]
        assert PNG in context.reply.request_json
        assert (PDF in context.reply.request_json) == (kind is maker)
        assert (assemble_pb2.OMISSION_REASON_OTHER_FORMAT in omitted) == (kind is not maker)
    format = message_pb2.Format.Value(f"FORMAT_{maker.format.upper()}")
    assert json.loads(server.client.call(ListMessagesRequest(**talk.key, format=format)).messages_json)[0] == message


def test_a_block_of_an_unknown_kind_goes_back_unchanged(server):
    block = {"type": "hologram", "frames": [1, 2], "id": 7300000000000000123}
    session = server.client.session("unknown", "s", model="claude-sonnet-5", format="anthropic")
    session.append("Show me.", {"role": "assistant", "content": [block, {"type": "text", "text": "There."}]})
    assert session.assemble("Thanks.").body["messages"][1]["content"][0] == block


@pytest.mark.parametrize("kind", PROVIDERS)
def test_every_spelling_of_a_tool_gives_the_same_request(server, kind):
    named, schema = {key: STOCK[key] for key in ("name", "description")}, STOCK["parameters"]
    loud = json.loads(json.dumps(schema).replace("object", "OBJECT").replace("string", "STRING"))
    spellings = [
        [{"type": "function", "function": STOCK}],
        [{"type": "function"} | STOCK],
        [named | {"input_schema": schema}],
        {"tools": [named | {"inputSchema": schema}]},
        [{"functionDeclarations": [named | {"parameters": loud}]}],
        [{"function_declarations": [named | {"parameters_json_schema": schema}]}],
    ]
    tools = [Talk(server, kind(), {"tools_json": json.dumps(each)}).ask("Tea?").body["tools"] for each in spellings]
    assert tools == [tools[0]] * len(spellings) and count(tools[0], "item") == 1


def test_parallel_results_appended_one_at_a_time_reach_gemini_as_one_turn(server):
    talk = Talk(server, Gemini())
    talk.ask("Stock?")
    for i, call in enumerate(talk.answer(calls=[CALL] * 3).pending_calls):
        talk.session.append(talk.provider.results([(call, f"result {i}")]))
    parts = talk.ask().body["contents"][-1]["parts"]
    assert [part["functionResponse"]["response"]["output"] for part in parts] == ["result 0", "result 1", "result 2"]


def test_thinking_goes_back_whole_and_a_fold_in_a_tool_loop_removes_all_of_it(server):
    talk = Talk(server, Anthropic())
    talk.turn("Tea?", calls=1)
    talk.ask("Coffee?")
    pending = talk.answer(calls=[("call_2", *CALL[1:])]).pending_calls
    kept = thinking(talk.ask(talk.provider.results([(pending[0], "3")])).body)
    assert len(kept) == 6 and kept[-2:] == talk.response["content"][:2]
    server.client.call(FoldSessionRequest(**talk.key))
    assert thinking(talk.ask().body) == []
    talk.answer("Three.")
    assert thinking(talk.ask("Thanks.").body) == talk.response["content"][:2]


def test_thinking_is_not_put_back_once_its_prefix_has_changed(server):
    talk = Talk(server, Anthropic())
    talk.turn("Tea?")
    for system in ("You run a café.", "You run a shop."):
        talk.agent = agent(system=system)
        talk.turn("Again?")
        assert thinking(talk.contexts[-1].body) == []


def test_the_checker_refuses_thinking_on_an_edited_prefix_and_unknown_fields(server):
    talk = Talk(server, Anthropic())
    talk.turn("Tea?")
    body = talk.ask("More?").body
    for block, name in [(lambda b: b["system"][0], "text"), (lambda b: b["messages"][-1]["content"][0], "colour")]:
        block(edited := copy.deepcopy(body))[name] = "other"
        with pytest.raises(AssertionError, match="another prefix" if name == "text" else "messages"):
            talk.provider.check(edited)


@pytest.mark.parametrize("kind", [OpenAiResponses, Anthropic, Gemini])
def test_signatures_come_back_on_the_same_part_after_a_restart(start, kind):
    server = start("--embedder_dir=none")
    talk = Talk(server, kind())
    talk.ask("Tea?")
    talk.session.append(talk.provider.results([(talk.answer(calls=[CALL]).pending_calls[0], "3")]))
    server.restart()
    body = talk.ask().body
    if kind is Gemini:
        assert body["contents"][1] == talk.response["candidates"][0]["content"]
    elif kind is Anthropic:
        assert thinking(body) == talk.response["content"][:2]
    else:
        assert body["input"][2:4] == talk.response["output"]


def test_reasoning_is_left_out_with_the_empty_message_it_belongs_to(server):
    talk = Talk(server, OpenAiResponses())
    talk.ask("Tea?")
    talk.answer("")
    assert count(talk.ask("Hello?").body, "encrypted_content") == 0


def test_a_foreign_call_id_maps_to_a_legal_stable_one_and_its_signature_stays_behind(server):
    talk = Talk(server, Gemini())
    ids = ["a./" * 29 + end for end in ("one", "two")]
    calls = [{"functionCall": {"id": id, "name": "get_stock", "args": {}}, "thoughtSignature": "c2ln"} for id in ids]
    pending = talk.session.append("Tea?", {"role": "model", "parts": calls}).pending_calls
    talk.session.append(talk.provider.results([(call, "3") for call in pending]))
    sent = []
    for provider in (OpenAiChat(), Anthropic(), OpenAiChat()):
        talk.switch(provider)
        sent.append(talk.ask().body)
    assert sent[0] == sent[2] and "c2ln" not in json.dumps(sent)
    assert [call["id"] for call in sent[0]["messages"][2]["tool_calls"]] == [
        block["id"] for block in sent[1]["messages"][1]["content"]
    ]


def test_blank_text_beside_a_call_is_not_sent_to_anthropic(server):
    talk = Talk(server, Anthropic())
    call = {"type": "tool_use", "id": "c", "name": "get_stock", "input": {}}
    stored = talk.session.append("Tea?", {"role": "assistant", "content": [{"type": "text", "text": ""}, call]})
    body = talk.ask(talk.provider.results([(stored.pending_calls[0], "")])).body
    assert [block["type"] for block in body["messages"][1]["content"]] == ["tool_use"]


def test_a_shared_definition_is_written_out_for_gemini_or_named(server):
    def tool(address):
        schema = {"type": "object", "properties": {"to": {"$ref": "#/$defs/address"}}, "$defs": {"address": address}}
        return {"name": "ship", "parameters": schema}

    address = {"type": "object", "properties": {"city": {"type": "string"}}}
    declared = Talk(server, Gemini(), agent(tool(address))).ask("Ship it.").body["tools"][0]["functionDeclarations"]
    assert declared[0]["parametersJsonSchema"]["properties"]["to"] == address
    with pytest.raises(ContextdError, match=r"ship.*\$ref"):
        Talk(server, Gemini(), agent(tool({"$ref": "elsewhere.json"}))).ask("Ship it.")


@pytest.mark.parametrize("history", range(100, 700, 75))
def test_gemini_history_opens_on_a_user_turn_at_any_budget(server, history):
    talk = Talk(server, Gemini(), agent(budget={"history": history}, history={"summaries_tokens": 0}))
    for turn in range(4):
        talk.turn(prose(turn, 12), calls=2)
    assert talk.folds() > 0 and all(context.body["contents"][0]["role"] == "user" for context in talk.contexts)
