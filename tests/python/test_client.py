"""The Python package."""

import asyncio
import json
import pickle
import subprocess
import sys
import uuid

import contextd
import pytest
import tomllib
from contextd.langchain import ContextdMiddleware
from harness.api import call, request_for, texts
from harness.providers import PROVIDERS, OpenAiChat
from harness.server import ROOT, free_port
from harness.talk import Talk, agent, prose
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

PACKAGE_FOLDERS = ["clients/python", "examples/python"]


def test_the_async_client_gives_what_the_sync_one_does(server):
    async def talk():
        async with contextd.AsyncClient(server.address) as client:
            session = client.session("async", "s", model="gpt-4o")
            await session.append("你好", {"role": "assistant", "content": "Hello."})
            with pytest.raises(contextd.ContextdError, match="NOT_FOUND"):
                await client.call(request_for("GetAgent", agent_id="none"))
            return await session.assemble("Bye.")

    assert asyncio.run(talk()).body == server.client.session("async", "s", model="gpt-4o").assemble().body
    assert texts(server.client, user_id="async", session_id="s") == ["你好", "Hello.", "Bye."]


def test_errors_name_the_cause(server):
    with pytest.raises(contextd.ContextdError, match=r"^INVALID_ARGUMENT: turn.messages_json\[0\].role") as raised:
        server.client.session("u", "s").append({"role": "robot"})
    assert pickle.loads(pickle.dumps(raised.value)).code == raised.value.code
    with pytest.raises(TypeError, match="a set is neither"):
        server.client.session("u", "s").append({1})
    address = f"127.0.0.1:{free_port()}"
    with contextd.Client(address, timeout=0.2) as client, pytest.raises(contextd.ContextdError, match=f"at {address}"):
        call(client, "ListAgents")


@pytest.mark.parametrize("kind", PROVIDERS)
def test_the_soft_limit_stops_a_stream_and_asks_for_an_ending(server, kind):
    talk = Talk(server, kind(), agent(output={"soft_limit": {}}))
    limit = contextd.SoftLimit(talk.ask("Tell me a story."))
    assert [limit.reached(piece) for piece in [None] + ["la "] * 500].index(True) == 500
    ending = talk.ask(**limit.wrap_up())
    sent = json.dumps(ending.body)
    assert "la la" in sent and "[interrupted]" in sent and "50" in sent
    assert 'okens": 100' in sent and 'okens": 600' not in sent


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


def test_the_folder_of_release_1_builds_the_same_package():
    projects = [tomllib.loads((ROOT / folder / "pyproject.toml").read_text()) for folder in PACKAGE_FOLDERS]
    assert projects[0]["project"] == projects[1]["project"]
    assert projects[0]["build-system"] == projects[1]["build-system"]


@pytest.mark.proof
@pytest.mark.parametrize("folder", PACKAGE_FOLDERS)
def test_it_installs_from_a_git_url(server, tmp_path, folder):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "-q", "install", f"git+{ROOT.as_uri()}#subdirectory={folder}"], check=True)
    script = (
        f"import contextd; print(contextd.Client('{server.address}').session('git', 's').append('Hi').last_sequence)"
    )
    assert subprocess.check_output([tmp_path / "bin/python", "-c", script], cwd=tmp_path) == b"1\n"
