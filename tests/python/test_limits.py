"""Input past each limit in docs/limits.md: as little past it, and as far, as a request can be."""

import json
import resource
import time

import grpc
import pytest
from harness.api import KEY, request_for
from harness.server import Server

MOST = 31 << 20


def many(item, count):
    return "[" + ",".join([item] * count) + "]"


def assembly(**fields):
    return "AssembleContext", KEY | {"model": "gpt-4o", "task": "Go."} | fields


def agent(**fields):
    return "PutAgent", {"agent_id": "a", "agent": fields}


def document(**fields):
    return "PutDocument", {"document": {"collection": "c", "document_id": "d", "text": "Text."} | fields}


def words(size):
    return ("ab " * (size // 3 + 1))[:size]


SAID = '{"role":"user","content":"a"}'
# The limit, the most that is tried, and the request of a given size.
LIMITS = {
    "request": (32 << 20, 200 << 20, lambda n: assembly(task=words(n))),
    "id": (256, MOST, lambda n: assembly(user_id=words(n))),
    "messages": (20_000, 1_000_000, lambda n: assembly(turn={"messages_json": many(SAID, n)})),
    "typed messages": (20_000, 900_000, lambda n: assembly(turn={"messages": [{}] * n})),
    "audited messages": (
        20_000,
        300_000,
        lambda n: ("AuditAgent", {"transcripts": [{"messages_json": many(SAID, n)}]}),
    ),
    "JSON depth": (64, MOST, lambda n: assembly(params_json='{"a":' + "[" * (n - 1) + "]" * min(n - 1, 99) + "}")),
    "JSON values": (1_000_000, MOST // 2, lambda n: assembly(params_json='{"a":' + many("0", n - 2) + "}")),
    "tools": (5000, 400_000, lambda n: agent(tools_json=json.dumps([{"name": f"t{i}"} for i in range(n)]))),
    "patterns": (
        5000,
        900_000,
        lambda n: agent(tools_json='[{"name":"t"}]', tool_options={"t": {"patterns": ["a"] * n}}),
    ),
    "rules": (1000, 300_000, lambda n: agent(rules=[{"id": str(i), "text": "Be kind."} for i in range(n)])),
    "examples": (1000, 900_000, lambda n: agent(examples=[{}] * n)),
    "templates": (200, 900_000, lambda n: agent(input={"templates": [{}] * n})),
    "schema": (256 << 10, MOST, lambda n: assembly(output={"schema_json": json.dumps({"title": words(n)})})),
    "choices": (1000, 900_000, lambda n: assembly(output={"choices": map(str, range(n))})),
    "tasks": (1000, 400_000, lambda n: ("PackTasks", {"model": "gpt-4o", "tasks": [{"text": "Count."}] * n})),
    "steps": (100, 400_000, lambda n: ("FoldSession", KEY | {"plan": {"steps": [{"text": "a"}] * n}})),
    "plan": (32 << 10, MOST, lambda n: ("FoldSession", KEY | {"plan": {"goal": words(n), "steps": [{"text": "a"}]}})),
    "documents": (1000, 400_000, lambda n: assembly(documents=[{"text": "a"}] * n)),
    "summary": (64 << 10, MOST, lambda n: ("FoldSession", KEY | {"summary": {"goal": words(n)}})),
    "handoff": (256 << 10, MOST, lambda n: ("FoldSession", KEY | {"handoff": {"constraints": [words(n)]}})),
    "fact": (8 << 10, MOST, lambda n: ("PutMemory", {"user_id": "u", "memory": {"text": words(n)}})),
    "query": (4 << 10, MOST, lambda n: ("SearchMemories", {"user_id": "u", "query": words(n)})),
    "document": (3 << 20, MOST, lambda n: document(text=words(n))),
    "title": (4 << 10, MOST, lambda n: document(title=words(n))),
    "metadata": (4 << 10, 300_000, lambda n: document(metadata=dict.fromkeys(map(str, range(n)), ""))),
}


@pytest.fixture(scope="module")
def refusal(tmp_path_factory):
    """Sends bytes to a server with a gigabyte of memory, and gives its error and the seconds that it took."""

    def send(method, data):
        start = time.monotonic()
        pending = channel.unary_unary(f"/contextd.v1.ContextService/{method}").future(data)
        assert pending.code() in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED), (
            pending.details()
        )
        return pending.details(), time.monotonic() - start

    with Server(tmp_path_factory.mktemp("capped")) as server, grpc.insecure_channel(server.address) as channel:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        yield send


def test_millions_of_empty_fields_are_refused_before_they_fill_memory(refusal):
    assert "1,000,000 fields" in refusal("AssembleContext", b"\x42\x00" * (MOST // 2))[0]
    assert "not a contextd.v1.AppendTurnRequest" in refusal("AppendTurn", b"\x0a\x01\xff")[0]


@pytest.mark.proof
@pytest.mark.parametrize("name", LIMITS)
def test_it_is_refused_within_a_second(refusal, name):
    limit, most, make = LIMITS[name]
    for size in (limit + 1, most):
        method, fields = make(size)
        message, seconds = refusal(method, request_for(method, **fields).SerializeToString())
        print(f"{name} at {size:,}: {seconds:.3f} s, {message[:100]}")
        assert seconds < 1 and any(each.isdigit() for each in message)
