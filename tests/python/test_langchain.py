"""The LangChain middleware, against mocks that enforce each provider's rules."""

import asyncio
import json
import uuid

import contextd
import pytest
from contextd.langchain import ContextdMiddleware
from harness.api import call, texts
from harness.providers import Anthropic, OpenAiChat, OpenAiResponses
from harness.server import code_of, wait_for
from harness.talk import prose
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


def get_stock(item: str) -> str:
    """Counts the crates on a shelf."""
    return f"{prose(1, 30)} The pallet is mauve. {prose(2, 30)}"


def as_typed(item):
    """LangChain spells a reply with no status, and maybe no id. The API takes that; its SDK's types do not."""
    if item.get("role") != "assistant":
        return item
    return item | ({"status": "completed"} if "id" in item else {"content": item["content"][0]["text"]})


def agent_on(provider, url, middleware):
    options = {"model": provider.model, "base_url": url, "api_key": "made-up", "max_retries": 0}
    if provider.format == "anthropic":
        model = ChatAnthropic(**options, max_tokens=1000)
    else:
        model = ChatOpenAI(**options, use_responses_api=provider.format == "openai_responses")
    graph = create_agent(
        model, [get_stock], system_prompt="You run a shop.", checkpointer=InMemorySaver(), middleware=[middleware]
    )
    config = {"configurable": {"user_id": (user := uuid.uuid4().hex), "thread_id": "t"}}
    return lambda text: graph.invoke({"messages": [text]}, config)["messages"], {"user_id": user, "session_id": "t"}


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_a_langchain_agent_is_sent_a_folded_history_and_routed_tools(server, mock, way):
    provider = OpenAiChat("gpt-4o")

    def answer(body):
        provider.check(body)
        calls = (
            [] if body["messages"][-1]["role"] == "tool" else [(f"c{len(model.bodies)}", "get_stock", {"item": "茶"})]
        )
        return provider.reply(body, "" if calls else "There are 12.", calls)

    def look_up(item: str) -> str:
        return f"12 of {item}"

    model = mock(answer)
    about = {"get_stock": "Counts the crates on a shelf."} | {f"other_{i}": "Sends a fax." for i in range(12)}
    graph = create_agent(
        ChatOpenAI(model="gpt-4o", base_url=model.url, api_key="k"),
        [StructuredTool.from_function(look_up, name=name, description=text) for name, text in about.items()],
        system_prompt="You run a shop.",
        checkpointer=InMemorySaver(),
        middleware=[
            ContextdMiddleware(server.client, model="gpt-4o", agent={"max_tools": 5, "budget": {"history": 900}})
        ],
    )
    user = uuid.uuid4().hex
    config = {"configurable": {"user_id": user, "thread_id": "t"}}
    billed, rewinds = (
        server.metric("contextd_output_tokens_total"),
        server.metric("contextd_epoch_causes_total", cause="rewind"),
    )

    async def talk():
        for turn in range(12):
            state = getattr(graph, way)(
                {"messages": [f"My order number is 48213. {prose(0)}" if turn == 0 else prose(turn)]}, config
            )
            state = await state if way == "ainvoke" else state
        return state

    assert len(asyncio.run(talk())["messages"]) == len(texts(server.client, user_id=user, session_id="t")) - 1 == 48
    last = model.bodies[-1]
    assert last["messages"][0]["content"] == "You run a shop." and "48213" in json.dumps(last)
    assert len(last["messages"]) < 24 and len(last["tools"]) <= 5 and "get_stock" in json.dumps(last["tools"])
    assert server.metric("contextd_output_tokens_total") - billed == 24 * 9
    assert server.metric("contextd_epoch_causes_total", cause="rewind") == rewinds


@pytest.mark.parametrize(
    ("kind", "signed"), [(Anthropic, '"signature"'), (OpenAiResponses, '"encrypted_content"'), (OpenAiChat, "")]
)
def test_the_providers_format_and_built_in_tools_last_through_folds(server, mock, kind, signed):
    provider = kind()

    def answer(body):
        provider.check(body | {"input": [as_typed(item) for item in body["input"]]} if "input" in body else body)
        step = len(model.bodies)
        both = [
            (f"call_{step}", "get_stock", {"item": "茶"}),
            (f"call_{step}b", "expand_result", {"message": 3, "find": "pallet"}),
        ]
        calls = both[: 1 if step < 13 else 2] if step % 2 else []
        return provider.reply(body, "" if calls else "There are 12.", calls)

    model = mock(answer)
    options = {
        "budget": {"history": 1500},
        "built_in_tools": ["BUILT_IN_TOOL_EXPAND_RESULT"],
        "tool_options": {"get_stock": {"max_tokens": 150}},
    }
    say, key = agent_on(provider, model.url, ContextdMiddleware(server.client, agent=options))
    for turn in range(7):
        assert say(prose(turn))[-1].text == "There are 12."
    before, last = (json.dumps(body) for body in model.bodies[-2:])
    assert "<summary>" in last and ("cache_control" in last) == (kind is Anthropic)
    assert any("<summary>" in body and signed in body for body in map(json.dumps, model.bodies))
    assert "mauve" not in before and "mauve" in last and "contextd holds" not in last
    calls = call(server.client, "ListCalls", **key).calls
    assert [each.model for each in calls] == [provider.model] * 14 and all(each.usage.input_tokens for each in calls)


def test_the_agent_goes_on_while_contextd_is_down_and_the_session_catches_up(start, mock):
    server, provider = start("--embedder_dir=none"), OpenAiChat("gpt-4o")
    model = mock(lambda body: provider.reply(body, "Noted."))
    with contextd.Client(server.address, timeout=3) as client:
        say, key = agent_on(provider, model.url, ContextdMiddleware(client, retry_seconds=0.001))
        say("One")
        server.stop()
        say("Two")
        assert len(model.bodies[-1]["messages"]) == 4
        server.start()
        wait_for(lambda: code_of(lambda: call(client, "ListAgents")) == "OK")
        say("Three")
    assert texts(server.client, **key)[1::2] == ["One", "Two", "Three"]
