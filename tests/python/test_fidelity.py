"""What contextd does not know goes back as it came, and it adds nothing that a provider refuses."""

import itertools
import json
import random

import pytest
from contextd.v1 import warning_pb2
from contextd.v1.assemble_pb2 import AssembleContextRequest
from contextd.v1.catalog_pb2 import GetModelRequest
from contextd.v1.session_pb2 import AppendTurnRequest, RedactMessageRequest
from harness.talk import prose

CHAT, RESPONSES, CLAUDE, GEMINI = "FORMAT_OPENAI_CHAT", "FORMAT_OPENAI_RESPONSES", "FORMAT_ANTHROPIC", "FORMAT_GEMINI"
MODELS = {CHAT: "kimi-k3", RESPONSES: "gpt-5.4", CLAUDE: "claude-opus-4-8", GEMINI: "gemini-3-flash-preview"}
STRING = {"type": "string"}
NUMBERS = itertools.count()


class Session:
    def __init__(self, server, form, model=None, tools=(), **agent):
        self.server, self.form, self.model = server, form, model or MODELS[form]
        self.key = {"user_id": f"fidelity-{next(NUMBERS)}", "session_id": "s"}
        self.agent = agent | {"tools_json": json.dumps(list(tools))}

    def turn(self, messages):
        return {"messages_json": json.dumps(messages), "format": self.form}

    def ask(self, *messages, params=None, **fields):
        request = {"model": self.model, "format": self.form, "agent": self.agent, "recall": "RECALL_MODE_NEVER"}
        self.reply = self.server.client.call(
            AssembleContextRequest(
                **self.key, **request | fields, turn=self.turn(messages), params_json=json.dumps(params or {})
            )
        )
        return unmarked(json.loads(self.reply.request_json))

    def append(self, *messages):
        return self.server.client.call(AppendTurnRequest(**self.key, turn=self.turn(messages)))

    def warns(self, code):
        return any(warning.code == warning_pb2.WarningCode.Value(code) for warning in self.reply.warnings)


def unmarked(value):
    if isinstance(value, dict):
        return {k: unmarked(v) for k, v in value.items() if k not in ("cache_control", "prompt_cache_breakpoint")}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


def user(text):
    return {"role": "user", "content": text}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def tool(name, schema=None, **more):
    return {"name": name, "input_schema": schema or {"type": "object", "properties": {"q": STRING}}, **more}


def places(value, mark, path=()):
    """The paths to a mark, without positions in lists."""
    if isinstance(value, dict):
        return [found for key, each in value.items() for found in places(each, mark, (*path, key))]
    if isinstance(value, list):
        return [found for each in value for found in places(each, mark, path)]
    return [path] if value == mark else []


def exchange(form, n):
    """A request, a reply with a call, and its result; with the objects and the lists of blocks that are in them."""
    said, thought, found = f"Question {n}.", "Looking.", f"Found {n}."
    if form == GEMINI:
        call = {"functionCall": {"id": f"c{n}", "name": "look", "args": {}}}
        result = {"functionResponse": {"id": f"c{n}", "name": "look", "response": {"output": found}}}
        items = [
            {"role": role, "parts": parts}
            for role, parts in (("user", [{"text": said}]), ("model", [{"text": thought}, call]), ("user", [result]))
        ]
        lists = [items[0]["parts"], items[1]["parts"]]
        return items, [*items, *lists[0], *lists[1], result, call["functionCall"], result["functionResponse"]], lists
    if form == RESPONSES:
        reply = {"role": "assistant", "content": [text(thought, "output_text")]}
        result = {"type": "function_call_output", "call_id": f"c{n}", "output": [text(found, "input_text")]}
        call = {"type": "function_call", "call_id": f"c{n}", "name": "look", "arguments": "{}"}
        items = [user([text(said, "input_text")]), reply, call, result]
        lists = [items[0]["content"], reply["content"], result["output"]]
        return items, [*items, *(each[0] for each in lists)], lists
    if form == CLAUDE:
        call = {"type": "tool_use", "id": f"c{n}", "name": "look", "input": {}}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": [text(found)]}
        items = [user([text(said)]), {"role": "assistant", "content": [text(thought), call]}, user([result])]
        lists = [items[0]["content"], items[1]["content"], result["content"]]
        return items, [*items, call, result, *(each[0] for each in lists)], lists
    call = {"id": f"c{n}", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    reply = {"role": "assistant", "content": [text(thought)], "tool_calls": [call]}
    items = [user([text(said)]), reply, {"role": "tool", "tool_call_id": f"c{n}", "content": [text(found)]}]
    lists = [item["content"] for item in items]
    return items, [*items, call, call["function"], *(each[0] for each in lists)], lists


@pytest.mark.parametrize("form", MODELS)
def test_unknown_fields_and_blocks_outlast_a_restart_and_a_fold(start, form):
    server = start("--embedder_dir=none")
    key = {RESPONSES: "input", GEMINI: "contents"}.get(form, "messages")
    sessions = []
    for seed in range(12):
        rng = random.Random(seed)
        items, objects, lists = exchange(form, seed)
        marks = [f"mark-{n}" for n in range(5)]
        for mark in marks:
            if rng.random() < 0.6:
                rng.choice(objects)[mark.replace("-", "")] = rng.choice([mark, {"inner": [mark]}])
            else:
                blocks = rng.choice(lists + [items] * (form == RESPONSES and items[1].get("role") == "assistant"))
                block = {"novel": {"value": mark}} if form == GEMINI else {"type": "novel", "value": mark}
                blocks.insert(1 if blocks is items else rng.randint(0, len(blocks)), block)
        old = [(role, prose(n, 12)) for n in range(8) for role in ("user", "assistant")]
        spelled = [
            {"role": role.replace("assistant", "model"), "parts": [{"text": words}]}
            if form == GEMINI
            else {"role": role, "content": words}
            for role, words in old
        ]
        session = Session(server, form, tools=[tool("look")], budget={"history": 20000})
        body = session.ask(*spelled, *items)
        expected = {mark: places(items, mark) for mark in marks}
        assert {mark: places(body[key], mark) for mark in marks} == expected, seed
        assert all(expected.values())
        sessions.append((session, body, expected))
    server.restart()
    for session, body, expected in sessions:
        assert session.ask() == body
        session.agent["budget"] = {"history": 600}
        folded = session.ask()
        assert session.reply.summary_tokens > 0
        assert {mark: places(folded[key], mark) for mark in expected} == expected
        other = GEMINI if form == CHAT else CHAT
        assert "mark-" not in json.dumps(session.ask(format=other, model=MODELS[other]))


def test_what_is_not_conversation_keeps_its_place_however_old_it_is(start):
    server = start("--embedder_dir=none")
    session = Session(server, RESPONSES, budget={"history": 900})
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "look"}]}
    compaction = {"type": "compaction", "encrypted_content": "c2VhbGVk"}
    session.ask(user("Hello."), {"role": "assistant", "content": "Hi."}, user("Look around."), compaction, tools)
    for n in range(30):
        items = session.ask({"role": "assistant", "content": "Noted."}, user(prose(n)))["input"]
        assert [item for item in items if item in (compaction, tools)] == [compaction, tools]
        if n == 15:
            server.restart()
    assert items.index(compaction) < next(at for at, item in enumerate(items) if "<summary>" in json.dumps(item))


def test_an_unknown_block_is_counted_by_its_text(server):
    session = Session(server, CLAUDE)
    session.ask(user([text("Hi"), {"type": "novel", "note": prose(1, 40)}]))
    plain = Session(server, CLAUDE)
    plain.ask(user([text("Hi"), text(prose(1, 40))]))
    assert session.reply.input_tokens == pytest.approx(plain.reply.input_tokens, rel=0.1)


SCREEN = {"type": "computer_screenshot", "image_url": "https://example.com/screen.png"}
FAILED = {"stdout": "3 passed", "stderr": "Error: no module named tea", "outcome": {"type": "exit", "exit_code": 2}}
KINDS = {
    "custom_tool_call": ({"name": "run", "input": "print(1)"}, {"output": "1"}),
    "apply_patch_call": (
        {"status": "completed", "operation": {"type": "update_file", "path": "a.py", "diff": "-a\n+b"}},
        {"status": "completed"},
    ),
    "shell_call": ({"action": {"commands": ["make test"]}}, {"output": [FAILED]}),
    "computer_call": ({"id": "cu_1", "action": {"type": "wait"}, "pending_safety_checks": []}, {"output": SCREEN}),
    "teleport_call": ({"to": "Oslo"}, {"arrived": True}),
}


def pair(kind, call_id="c1"):
    call, result = KINDS[kind]
    return {"type": kind, "call_id": call_id, **call}, {"type": kind + "_output", "call_id": call_id, **result}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_call_is_pending_goes_back_with_its_result_and_converts(server, kind):
    call, result = pair(kind)
    session = Session(server, RESPONSES)
    assert [(each.id, each.type) for each in session.append(user("Go."), call).pending_calls] == [("c1", kind)]
    assert session.ask(result)["input"][1:] == [call, result]
    _, reply, answer, *_ = session.ask(format=CHAT)["messages"]
    assert (reply["tool_calls"][0]["type"], answer["tool_call_id"]) == ("function", "c1")
    server.client.call(RedactMessageRequest(**session.key, sequence=2))
    assert [item["type"] for item in session.ask()["input"][-2:]] == ["function_call", "function_call_output"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_unanswered_call_of_any_kind_is_closed_in_a_kind_that_matches(server, kind):
    _, call, result, _ = Session(server, RESPONSES).ask(user("Go."), pair(kind)[0], user("Stop."))["input"]
    assert result["type"] == call["type"] + "_output" and "cancelled" in result["output"]


def test_a_fold_names_what_a_patch_changed_and_which_command_failed(server):
    session = Session(server, RESPONSES, budget={"history": 700})
    filler = [{"role": role, "content": prose(n, 8)} for n in range(9) for role in ("assistant", "user")]
    body = session.ask(user("Fix it."), *pair("apply_patch_call"), *pair("shell_call", "c2"), *filler)
    assert all(part in body["input"][0]["content"] for part in ("a.py", "make test", "no module named tea"))


def test_an_approval_pairs_with_its_request_and_old_functions_with_theirs(server):
    request = {"type": "mcp_approval_request", "id": "mcpr_" + "a" * 50, "name": "pay", "arguments": "{}"}
    approval = {"type": "mcp_approval_response", "approval_request_id": request["id"], "approve": True}
    assert Session(server, RESPONSES).ask(user("Pay."), request, approval)["input"][1:] == [request, approval]
    old = [
        user("Pay."),
        {"role": "assistant", "content": None, "function_call": {"name": "pay", "arguments": "{}"}},
        {"role": "function", "name": "pay", "content": "Paid."},
    ]
    body = Session(server, CHAT, "gpt-4").ask(*old, params={"functions": [{"name": "pay"}]})
    assert (body["messages"], body["functions"]) == (old, [{"name": "pay"}])


def test_assistant_messages_that_arrive_one_by_one_are_one_reply(server):
    thinking = {"type": "thinking", "thinking": "Both.", "signature": "c2ln"}
    calls = [{"type": "tool_use", "id": name, "name": "look", "input": {}} for name in "ab"]
    results = [{"type": "tool_result", "tool_use_id": name, "content": "Found."} for name in "ab"]
    session = Session(server, CLAUDE, tools=[tool("look")])
    session.ask(user("Look twice."))
    for block in (thinking, *calls, text("Wait.")):
        pending = session.append({"role": "assistant", "content": [block]}).pending_calls
    assert [call.id for call in pending] == ["a", "b"]
    _, reply, answers = session.ask(user(results))["messages"]
    assert (reply["content"], answers["content"]) == ([thinking, *calls, text("Wait.")], results)


@pytest.mark.parametrize(("model", "last"), [("claude-haiku-4-5", "assistant"), ("claude-opus-4-8", "user")])
def test_a_prefill_stays_last_where_the_model_continues_it(server, model, last):
    session = Session(server, CLAUDE, model)
    body = session.ask(user("As JSON?"), {"role": "assistant", "content": "{"}, output={"brief": True})
    assert body["messages"][-1]["role"] == last and "Be brief" in json.dumps(body)
    assert session.ask(output={"brief": True}) == body


def test_a_prefix_flag_goes_only_while_its_message_is_last(server):
    session = Session(server, CHAT, "mistral-large-latest")
    prefix = {"role": "assistant", "content": "Sure", "prefix": True}
    assert session.ask(user("Help?"), prefix)["messages"][-1] == prefix
    assert "prefix" not in json.dumps(session.ask({"role": "assistant", "content": ", I can."}, user("Good.")))


def test_the_rest_of_a_hosted_tools_work_goes_when_its_start_is_folded(server):
    begun = {"type": "server_tool_use", "id": "srv", "name": "code_execution", "input": {"code": prose(0, 60)}}
    call = {"type": "tool_use", "id": "c", "name": "look", "input": {}, "caller": {"type": "code", "tool_id": "srv"}}
    ended = {"type": "code_execution_tool_result", "tool_use_id": "srv", "content": {"stdout": "7"}}
    session = Session(server, CLAUDE, tools=[tool("look")], budget={"history": 500})
    body = session.ask(
        user("Count."),
        {"role": "assistant", "content": [begun, call]},
        user([{"type": "tool_result", "tool_use_id": "c", "content": "7"}]),
        {"role": "assistant", "content": [ended, text("Seven.")]},
        user("Thanks."),
    )
    assert "Seven." in json.dumps(body["messages"][1]) and '"srv"' not in json.dumps(body)


@pytest.mark.parametrize(
    ("model", "kept"),
    [
        ("kimi-k3", {"reasoning", "reasoning_details"}),
        ("openai/gpt-5", {"reasoning", "reasoning_details"}),
        ("deepseek-reasoner", {"reasoning", "reasoning_content", "reasoning_details"}),
        ("gpt-4o", set()),
        ("mistral-large-latest", set()),
    ],
)
def test_chat_reasoning_goes_back_under_the_spellings_that_the_server_takes(server, model, kept):
    items, _, _ = exchange(CHAT, 1)
    items[1] |= {"reasoning": "Look it up.", "reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln"}]}
    reply = Session(server, CHAT, model).ask(*items)["messages"][1]
    assert reply.keys() - {"role", "content", "tool_calls"} == kept


def test_a_renamed_tool_can_be_forced_and_its_calls_have_the_real_name(server):
    names = ["files.read", "files/read", "x" * 90]
    session = Session(server, CHAT, "gpt-4o", tools=[{"name": name, "inputSchema": {}} for name in names])
    body = session.ask(user("Read."), params={"tool_choice": {"type": "function", "function": {"name": names[0]}}})
    sent = [each["function"]["name"] for each in body["tools"]]
    assert len(set(sent)) == 3 and all(len(name) <= 64 and name.replace("_", "").isalnum() for name in sent)
    call = {"id": "c", "type": "function", "function": {"name": sent[0], "arguments": "{}"}}
    assert body["tool_choice"]["function"]["name"] == sent[0]
    assert session.append({"role": "assistant", "tool_calls": [call]}).pending_calls[0].name == names[0]
    assert session.ask({"role": "tool", "tool_call_id": "c", "content": "Read."})["messages"][1]["tool_calls"] == [call]


def test_deferred_tools_take_no_room_and_no_cache_marker(server):
    tools = [tool("first"), *(tool(f"later_{n}", defer_loading=True, description=prose(n, 5)) for n in range(200))]
    session = Session(server, CLAUDE, tools=tools)
    assert len(session.ask(user("Hi"))["tools"]) == 201
    marked = [each["name"] for each in json.loads(session.reply.request_json)["tools"] if "cache_control" in each]
    assert marked == ["first"]


def test_a_constraint_that_a_provider_refuses_moves_into_the_description(server):
    tags = {"type": "array", "items": STRING, "uniqueItems": True, "maxItems": 3, "description": "Tags."}
    schema = {"type": "object", "properties": {"tags": tags}, "required": ["tags"], "additionalProperties": False}
    output = {"schema_json": json.dumps(schema)}
    claude = Session(server, CLAUDE).ask(user("Tag it."), output=output)["output_config"]["format"]["schema"]
    assert claude["properties"]["tags"]["description"] == "Tags. (uniqueItems: true, maxItems: 3)"
    openai = Session(server, RESPONSES).ask(user("Tag it."), output=output)["text"]["format"]
    assert openai["strict"] and openai["schema"]["properties"]["tags"]["description"] == "Tags. (uniqueItems: true)"


@pytest.mark.parametrize("inner", [{"type": "object", "additionalProperties": STRING}, {"$ref": "#"}])
def test_a_schema_that_claude_cannot_be_held_to_goes_in_an_instruction(server, inner):
    output = {"schema_json": json.dumps({"type": "object", "properties": {"inner": inner}})}
    body = Session(server, CLAUDE).ask(user("Fill it."), output=output)
    assert "output_config" not in body and "JSON Schema" in json.dumps(body["messages"])


def test_a_union_at_the_top_of_a_tool_is_flattened(server):
    schema = {"oneOf": [{"properties": {name: STRING}, "required": [name]} for name in ("path", "url")]}
    sent = Session(server, CHAT, "gpt-4o", tools=[tool("attach", schema)]).ask(user("Hi"))["tools"][0]["function"]
    assert list(sent["parameters"]["properties"]) == ["path", "url"] and "oneOf" not in sent["parameters"]
    assert "oneOf" in sent["parameters"]["description"]


@pytest.mark.parametrize(
    ("form", "model", "params", "limit"),
    [
        (RESPONSES, "gpt-5", {}, 9192),
        (RESPONSES, "gpt-5.4", {"reasoning": {"effort": "none"}}, 1000),
        (RESPONSES, "gpt-5.4", {"reasoning": {"effort": "high"}}, 17384),
        (RESPONSES, "gpt-4o", {}, 1000),
        (CLAUDE, "claude-opus-4-8", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}, 5096),
        (CLAUDE, "claude-haiku-4-5", {"thinking": {"type": "enabled", "budget_tokens": 32000}}, 33000),
    ],
)
def test_the_output_limit_leaves_room_to_think(server, form, model, params, limit):
    body = Session(server, form, model, profile="support").ask(user("Hi"), params=params)
    assert body.get("max_tokens", body.get("max_output_tokens")) == limit


@pytest.mark.parametrize(
    ("model", "budget", "lowered"),
    [
        ("gpt-4o", {"output": 50000}, True),
        ("gpt-4o", {"max_input": 500000}, True),
        ("qwen3-32b", {"max_input": 500000}, False),
        ("gpt-5", {"output": 50000}, False),
    ],
)
def test_a_limit_is_kept_or_the_caller_is_told(server, model, budget, lowered):
    session = Session(server, CHAT, model, budget=budget)
    session.ask(user("Hi"))
    assert session.warns("WARNING_CODE_LIMIT_LOWERED") == lowered


def test_a_reference_to_a_stored_item_is_sent_and_flagged(server):
    session = Session(server, RESPONSES)
    assert session.ask(user("Hi"), {"id": "msg_1"}, user("Why?"))["input"][1] == {"id": "msg_1"}
    assert session.warns("WARNING_CODE_HELD_BY_PROVIDER")


@pytest.mark.parametrize(("form", "model"), [(CLAUDE, "claude-opus-4-8"), (CHAT, "anthropic/claude-sonnet-4.5")])
def test_claudes_markers_have_the_lifetime_that_the_callers_had(server, form, model):
    hour = {"type": "ephemeral", "ttl": "1h"}
    session = Session(server, form, model)
    session.ask(user([text("Hi") | {"cache_control": hour}]))
    assert json.loads(session.reply.request_json)["messages"][0]["content"][0]["cache_control"] == hour


def test_every_iteration_is_billed(server):
    steps = [
        {"type": kind, "input_tokens": n, "output_tokens": 5} for kind, n in (("compaction", 900), ("message", 40))
    ]
    usage = {"input_tokens": 40, "output_tokens": 5, "iterations": steps}
    billed = (
        Session(server, CLAUDE).append(user("Hi"), {"role": "assistant", "content": "Hello.", "usage": usage}).usage
    )
    assert (billed.input_tokens, billed.output_tokens) == (940, 10)


@pytest.mark.parametrize(
    "name",
    [
        "claude-sonnet-4-5-20250929",
        "anthropic/claude-sonnet-4.5",
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "vertex_ai/claude-sonnet-4-5@20250929",
        "databricks-claude-sonnet-4-5",
    ],
)
def test_a_name_with_a_prefix_or_a_date_resolves(server, name):
    plain, found = (server.client.call(GetModelRequest(model=each)) for each in ("claude-sonnet-4-5", name))
    assert found == plain and found.model.max_output == 64000 and found.output_price == 15


def test_what_a_catalog_file_says_of_a_family_outranks_the_table(start, tmp_path):
    (tmp_path / "catalog.yaml").write_text("models: {qwen3: {window: 50000}}")
    client = start(f"--catalog_file={tmp_path}/catalog.yaml", "--embedder_dir=none").client
    model = client.call(GetModelRequest(model="qwen3-max")).model
    assert (model.window, model.max_output) == (50000, 65536)
