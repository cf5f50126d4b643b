"""Real clients, unchanged but for the URL, run a streamed tool loop that is long enough to fold."""

import asyncio
import itertools
import json
import os
import sqlite3
import subprocess
import threading

import agents
import anthropic
import openai
import pydantic_ai
import pytest
from contextd.v1.agent_pb2 import PutAgentRequest
from contextd.v1.session_pb2 import AppendTurnRequest, ListMessagesRequest, ListSessionsRequest
from google import genai
from harness.providers import PROVIDERS, Anthropic, Gemini, OpenAiChat, OpenAiResponses
from harness.server import ROOT
from harness.streams import chunks_of, events_of
from harness.talk import STOCK, prose
from harness.upstream import Answer, post
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

STEPS, TASK, DONE = 30, "Count every shelf.", "All counted. 都数完了。"
KEY = {"api_key": "made-up", "max_retries": 0}


def get_stock(item: str) -> str:
    """Looks up how many of an item are in stock."""
    return prose(item, 250)


def whole_reply(item):
    return (
        {"type": "message", "status": "completed"}
        | item
        | {"content": [{"annotations": []} | part for part in item["content"]]}
    )


def in_full(body):
    """With the shorthands that the mocks do not read written out."""
    body = {key: value for key, value in body.items() if key not in ("stream", "stream_options")}
    if "max_tokens" in body and "messages" in body:
        as_blocks = lambda said: [{"type": "text", "text": said}] if isinstance(said, str) else said  # noqa: E731
        body["messages"] = [each | {"content": as_blocks(each["content"])} for each in body["messages"]]
    if isinstance(body.get("input"), list):
        body["tools"] = [{"strict": None} | tool for tool in body["tools"]]
        body["input"] = [
            whole_reply(item) if item.get("role") == "assistant" and "id" in item else item for item in body["input"]
        ]
    if "contents" in body:
        runs = itertools.groupby(
            body["contents"], lambda each: (each.get("role", "user"), "functionResponse" in each["parts"][0])
        )
        body["contents"] = [
            {"role": role, "parts": [part for each in run for part in each["parts"]]} for (role, _), run in runs
        ]
    return body


def with_chat(url, **headers):
    client = openai.OpenAI(base_url=f"{url}/openai/v1", default_headers=headers, **KEY)
    messages, tools = [{"role": "user", "content": TASK}], [{"type": "function", "function": STOCK}]
    while True:
        text, calls = "", {}
        for chunk in client.chat.completions.create(
            model=OpenAiChat.model, messages=messages, tools=tools, stream=True
        ):
            for delta in (choice.delta for choice in chunk.choices):
                text += delta.content or ""
                for call in delta.tool_calls or []:
                    new = {"id": call.id, "type": "function", "function": {"name": call.function.name, "arguments": ""}}
                    calls.setdefault(call.index, new)["function"]["arguments"] += call.function.arguments
        if not calls:
            return text
        messages.append({"role": "assistant", "content": text, "tool_calls": list(calls.values())})
        for call in calls.values():
            found = get_stock(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": found})


def with_responses(url, **headers):
    client = openai.OpenAI(base_url=f"{url}/openai/v1", default_headers=headers, **KEY)
    items, tools = [{"role": "user", "content": TASK}], [{"type": "function", "strict": False} | STOCK]
    while True:
        *_, last = client.responses.create(
            model=OpenAiResponses.model, instructions="You run a shop.", input=items, tools=tools, stream=True
        )
        items += last.response.output
        if not (calls := [item for item in last.response.output if item.type == "function_call"]):
            return last.response.output_text
        items += [
            {"type": "function_call_output", "call_id": call.call_id, "output": get_stock(**json.loads(call.arguments))}
            for call in calls
        ]


def with_anthropic(url, **headers):
    client = anthropic.Anthropic(base_url=f"{url}/anthropic", default_headers=headers, **KEY)
    messages, tools = (
        [{"role": "user", "content": TASK}],
        [{"name": STOCK["name"], "input_schema": STOCK["parameters"]}],
    )
    while True:
        with client.messages.stream(model=Anthropic.model, max_tokens=999, messages=messages, tools=tools) as stream:
            content = stream.get_final_message().content
        if not (calls := [block for block in content if block.type == "tool_use"]):
            return content[-1].text
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": get_stock(**call.input)} for call in calls
        ]
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


def with_gemini(url, **headers):
    client = genai.Client(api_key="made-up", http_options={"base_url": f"{url}/gemini", "headers": headers})
    config = {"tools": [get_stock], "automatic_function_calling": {"disable": True}}
    chat, said = client.chats.create(model=Gemini.model, config=config), TASK
    while True:
        parts = [part for chunk in chat.send_message_stream(said) for part in chunk.candidates[0].content.parts]
        if not (calls := [part.function_call for part in parts if part.function_call]):
            return "".join(part.text for part in parts)
        said = [
            genai.types.Part.from_function_response(name=call.name, response={"output": get_stock(**call.args)})
            for call in calls
        ]


def with_openai_agents(url):
    async def run():
        agents.set_tracing_disabled(True)
        async with openai.AsyncOpenAI(base_url=f"{url}/openai/v1", **KEY) as client:
            model = agents.OpenAIResponsesModel(OpenAiResponses.model, client)
            clerk = agents.Agent(
                "clerk", instructions="You run a shop.", model=model, tools=[agents.function_tool(get_stock)]
            )
            result = agents.Runner.run_streamed(clerk, TASK, max_turns=STEPS + 1)
            async for _ in result.stream_events():
                pass
        return result.final_output

    return asyncio.run(run())


def with_pydantic_ai(url):
    async def listen(_, events):
        async for _ in events:
            pass

    async def run():
        async with openai.AsyncOpenAI(base_url=f"{url}/openai/v1", **KEY) as client:
            model = OpenAIChatModel("gpt-5.2", provider=OpenAIProvider(openai_client=client))
            return (await pydantic_ai.Agent(model, tools=[get_stock]).run(TASK, event_stream_handler=listen)).output

    return asyncio.run(run())


def with_vercel_ai(url):
    variables = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": f"{url}/openai/v1", "OPENAI_API_KEY": "made-up"}
    command = ["node_modules/.bin/tsx", "proxied.ts"]
    return subprocess.check_output(command, cwd=ROOT / "examples/typescript", env=variables, text=True).strip()


@pytest.mark.parametrize(
    ("client", "kind"),
    [
        (with_chat, OpenAiChat),
        (with_responses, OpenAiResponses),
        (with_anthropic, Anthropic),
        (with_gemini, Gemini),
        (with_openai_agents, OpenAiResponses),
        (with_pydantic_ai, OpenAiChat),
        (with_vercel_ai, OpenAiResponses),
    ],
)
def test_a_streamed_tool_loop_folds_and_ends_in_one_session(proxy, upstream, client, kind):
    provider, server = kind(), proxy("--proxy_wait_ms=30000")

    def answer(seen):
        body, step = in_full(seen.body), len(upstream.seen)
        provider.check(body)
        calls = [(f"call_{step}", STOCK["name"], {"item": str(step)})] * (step < STEPS)
        return Answer(events_of(kind.format, provider.reply(body, "Looking at the next." if calls else DONE, calls)))

    upstream.answer = answer
    assert client(server.http_url) == DONE
    assert upstream.refusals == [] and server.metric("contextd_proxy_fallbacks_total") == 0
    last = upstream.seen[-1].raw
    assert TASK.encode() in last and len(last) < 0.7 * STEPS * len(get_stock("1"))
    assert upstream.seen[-1].body.get("instructions") == upstream.seen[0].body.get("instructions")
    assert len(server.client.call(ListSessionsRequest()).sessions) == 1


EXPAND = ("expand_result", {"find": "kind 7,"})
HELPED = {"x-contextd-agent": "helped"}


def with_built_in_tools(server):
    agent = {"profile": "auto", "built_in_tools": ["BUILT_IN_TOOL_EXPAND_RESULT"]}
    server.client.call(PutAgentRequest(agent_id="helped", agent=agent))
    return server


@pytest.mark.parametrize(
    ("client", "kind"), [*zip([with_chat, with_responses, with_anthropic, with_gemini], PROVIDERS, strict=True)]
)
def test_calls_to_built_in_tools_are_answered_out_of_the_clients_sight(proxy, upstream, client, kind):
    provider, server = kind(), with_built_in_tools(proxy("--proxy_wait_ms=30000"))
    stock = (STOCK["name"], {"item": "1"})
    script = [[stock], [EXPAND], [EXPAND], [stock], [EXPAND, stock], [stock], []]

    def answer(seen):
        provider.check(body := in_full(seen.body))
        step = len(upstream.seen)
        calls = [(f"call_{step}_{n}", *call) for n, call in enumerate(script[step - 1])]
        return Answer(events_of(kind.format, provider.reply(body, f"Step {step}." if calls else DONE, calls)))

    upstream.answer = answer
    assert client(server.http_url, **HELPED) == DONE and upstream.refusals == []
    assert server.metric("contextd_proxy_requests_total", sent="assembled") == 5
    assert len(server.client.call(ListSessionsRequest()).sessions) == 1
    assert upstream.seen[-1].raw.count(b"kind 7,") > 4 + 3 and upstream.seen[-1].raw.count(b"Step 4.") == 1


@pytest.mark.parametrize(
    ("kind", "path", "body"),
    [
        (OpenAiChat, "/openai/v1/chat/completions", {"messages": [{"role": "user", "content": TASK}]}),
        (OpenAiResponses, "/openai/v1/responses", {"input": TASK}),
        (Anthropic, "/anthropic/v1/messages", {"messages": [{"role": "user", "content": TASK}], "max_tokens": 9}),
        (Gemini, "/gemini/v1beta/models/gemini-3-pro:generateContent", {"contents": [{"parts": [{"text": TASK}]}]}),
    ],
)
def test_whole_responses_are_joined_too(proxy, upstream, kind, path, body):
    provider, script = kind(), iter([("First.", [("call_1", *EXPAND)]), ("Second.", [])])
    upstream.answer = lambda seen: Answer(provider.reply(in_full(seen.body), *next(script)))
    text = post(with_built_in_tools(proxy()), path, body | {"model": kind.model}, **HELPED).raw.decode()
    assert text.index("First.") < text.index("Second.") and "expand_result" not in text and json.loads(text)


def test_a_joined_reply_is_stored_before_its_client_can_go_on(proxy, upstream):
    provider, server = OpenAiChat(), with_built_in_tools(proxy("--proxy_wait_ms=30000"))
    script = iter([("First.", [("call_1", *EXPAND)]), ("Second.", [])])

    def answer(seen):
        if len(upstream.seen) == 2:
            writer = sqlite3.connect(server.folder / "data/contextd.db", check_same_thread=False)
            writer.execute("BEGIN IMMEDIATE")
            threading.Timer(0.5, writer.close).start()
        return Answer(provider.reply(in_full(seen.body), *next(script)))

    upstream.answer = answer
    body = {"model": provider.model, "messages": [{"role": "user", "content": TASK}]}
    post(server, "/openai/v1/chat/completions", body, **HELPED, x_contextd_user="ann", x_contextd_session="s")
    assert "Second." in str(server.client.call(ListMessagesRequest(user_id="ann", session_id="s")))


@pytest.mark.parametrize("kind", [*PROVIDERS, lambda: OpenAiChat("deepseek-chat")])
def test_a_list_of_chunks_is_stored_as_its_whole_response_would_be(server, request, kind):
    provider = kind()
    calls = [(f"call_{n}", STOCK["name"], {"item": "绿茶" * n}) for n in (1, 9)]
    response = provider.reply(
        {"model": "m", "messages": [{"role": "user", "content": [{}]}]}, "Let me look at both.", calls
    )
    chunks = chunks_of(provider.format, response)

    def stored(name, given):
        key = {"user_id": request.node.name, "session_id": name}
        turn = {
            "messages_json": json.dumps(given),
            "format": f"FORMAT_{provider.format.upper()}",
            "time": {"seconds": 1},
        }
        usage = server.client.call(AppendTurnRequest(**key, turn=turn)).usage
        [message] = server.client.call(ListMessagesRequest(**key)).messages
        return message, usage

    assert stored("chunks", chunks) == stored("whole", response)
    assert stored("cut", chunks[:-3] if kind is not Gemini else chunks[:2])[0].interrupted


@pytest.mark.parametrize("index", [{"index": 0}, {}])
def test_calls_that_a_server_tells_apart_only_by_id_are_hidden_one_by_one(proxy, upstream, index):
    def chunk(delta, finish=None):
        return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n".encode()

    pieces = [
        piece | index
        for name in ("expand_result", STOCK["name"])
        for piece in ({"id": f"for_{name}", "function": {"name": name}}, {"function": {"arguments": f'{{"{name}":1}}'}})
    ]
    upstream.answer = lambda seen: Answer(
        [*(chunk({"tool_calls": [each]}) for each in pieces), chunk({}, "tool_calls")]
    )
    body = {"model": "gpt-4o", "stream": True, "messages": [{"role": "user", "content": TASK}]}
    text = post(with_built_in_tools(proxy()), "/openai/v1/chat/completions", body, **HELPED).raw.decode()
    assert text.count(STOCK["name"]) == 3 and "expand_result" not in text and len(upstream.seen) == 1
