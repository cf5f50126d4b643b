"""The HTTP port's JSON API, and MCP over both transports with the official client."""

import asyncio
import json

import mcp
import pytest
from contextd.v1.service_pb2 import DESCRIPTOR
from harness.server import BINARY
from harness.upstream import post
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client
from openapi_spec_validator import validate

SERVICE = "/contextd.v1.ContextService/"


def test_every_rpc_is_served_and_described(proxy):
    server = proxy()
    description = post(server, "/openapi.json", method="GET").body
    validate(description)
    methods = DESCRIPTOR.services_by_name["ContextService"].methods_by_name
    assert description["paths"].keys() == {SERVICE + name for name in methods}
    assert {post(server, path, {}).body.get("code", "ok") for path in description["paths"]} == {
        "ok",
        "invalid_argument",
    }


def test_a_call_takes_either_spelling_and_an_error_names_its_cause(proxy):
    server, key = proxy(), {"user_id": "ann", "sessionId": "s"}
    reply = post(
        server, SERVICE + "AssembleContext", key | {"model": "gpt-4o", "format": "FORMAT_OPENAI_CHAT", "task": "你好"}
    )
    assert "你好" in json.loads(reply.body["requestJson"])["messages"][0]["content"]
    for method, body, status, code, cause in [
        ("GetSession", key | {"sessionId": "none"}, 404, "not_found", "none"),
        ("GetSession", key | {"colour": 1}, 400, "invalid_argument", "colour"),
        ("GetSession", b'{"userId": "\xff"}', 400, "invalid_argument", "JSON"),
        ("Nothing", {}, 404, "unimplemented", "openapi"),
    ]:
        reply = post(server, SERVICE + method, body)
        assert (reply.status, reply.body["code"]) == (status, code) and cause in reply.body["message"]
    assert post(server, SERVICE + "ListAgents", {}, Content_Type="text/plain").status == 415


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_mcp_reaches_the_connections_user_and_no_other(proxy, transport):
    server = proxy()
    for user in ("ann", "bo"):
        server.client.session(user, "s").append({"role": "user", "content": f"The locker of {user} is number 7."})
    post(
        server,
        SERVICE + "PutDocument",
        {"document": {"collection": "help", "document_id": "returns", "text": "Returns take 30 days."}},
    )

    async def use():
        async with create_mcp_http_client(headers={"x-contextd-user": "ann"}) as http:
            way = streamable_http_client(f"{server.http_url}/mcp", http_client=http)
            if transport == "stdio":
                command = mcp.StdioServerParameters(
                    command=str(BINARY), args=["mcp", "--user=ann", f"--server={server.address}"]
                )
                way = mcp.stdio_client(command)
            async with mcp.Client(way) as client:

                async def call(name, **arguments):
                    return (await client.call_tool(name, arguments)).content[0].text

                assert len((await client.list_tools()).tools) == 7
                stated = json.loads(await call("remember", text="Ann keeps bees.", key="hobby"))["memory"]
                assert "bees" in await call("search_memory", query="bees")
                await call("forget", memory_id=stated["memory_id"])
                found = await call("search_memory", query="bees locker")
                assert "of ann" in found and "bees" not in found and "of bo" not in found
                assert "30 days" in await call("search_knowledge", query="returns")
                assert "of ann" in await call("read_original", session_id="s", sequence=1)
                assert (await client.call_tool("search_memory", {"query": "locker", "user_id": "bo"})).is_error
                assert "of ann" in await call("forget_subject", words="LOCKER", preview=True)
                assert "of ann" in await call("read_page")
                await call("forget_subject", subject="the locker")
                assert "locker" not in await call("read_page") + await call("search_memory", query="number")

    asyncio.run(use())
