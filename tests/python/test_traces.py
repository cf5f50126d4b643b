"""Traces, as the OpenTelemetry Collector's own receiver reads them."""

import json
import subprocess

import grpc
from contextd.v1.service_pb2_grpc import ContextServiceStub
from harness.api import KEY, request_for
from harness.server import ROOT, code_of, free_port, wait_for
from harness.talk import agent
from harness.upstream import CHAT, Answer, completion, post

SAID = [{"role": "user", "content": "Do you remember my marmot?"}]


def parent(digit, flags="01"):
    return f"00-{digit * 32}-{digit * 16}-{flags}"


def test_each_step_of_a_call_joins_the_callers_trace_and_holds_no_text(proxy, upstream, stack):
    address = f"127.0.0.1:{free_port()}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    receiver = stack.enter_context(subprocess.Popen(["go", "run", ".", address], cwd=ROOT / "tests/traces", **pipes))
    assert receiver.stdout.readline() == "listening\n"
    server = proxy(f"--otlp_endpoint=http://{address}")
    stub = ContextServiceStub(stack.enter_context(grpc.insecure_channel(server.address)))
    request = request_for(
        "AssembleContext", **KEY, model="gpt-4o", agent=agent(), turn={"messages_json": json.dumps(SAID)}
    )
    stub.AssembleContext(request, metadata=[("traceparent", parent("a"))])
    upstream.answer = lambda seen: Answer(completion() | {"usage": {"prompt_tokens": 21, "completion_tokens": 3}})
    for header in (parent("b"), parent("c", "00")):
        post(server, CHAT, {"model": "gpt-4o", "messages": SAID}, traceparent=header)
    post(server, "/contextd.v1.ContextService/GetAgent", {"agent_id": "marmot"}, traceparent="garbled")
    server.stop()
    printed = receiver.communicate()[0]
    spans = list(map(json.loads, printed.splitlines()))

    def trace(digit):
        (root,) = [each for each in spans if each["parent"] == digit * 16]
        steps = [each for each in spans if each["parent"] == root["id"]]
        assert all(each["trace"] == digit * 32 and root["start"] <= each["start"] <= each["end"] for each in steps)
        return root, {each["name"] for each in steps}

    root, steps = trace("a")
    assert root["name"] == "AssembleContext" and root["resource"]["service.name"] == "contextd"
    assert root["attributes"]["gen_ai.request.model"] == "gpt-4o"
    assert steps >= {"load session", "choose tools", "recall", "write request", "store"}
    root, steps = trace("b")
    assert steps >= {"load session", "upstream"} and root["attributes"]["gen_ai.provider.name"] == "openai"
    assert [root["attributes"][f"gen_ai.usage.{side}_tokens"] for side in ("input", "output")] == [21, 3]
    (failed,) = [each for each in spans if not each["parent"]]
    assert (failed["status"], failed["attributes"]["error.type"]) == ("Error", "NOT_FOUND")
    assert "c" * 32 not in printed and "marmot" not in printed and KEY["user_id"] not in printed


def test_a_receiver_that_is_away_fails_no_call(start):
    server = start("--embedder_dir=none", f"--otlp_endpoint=http://127.0.0.1:{free_port()}")
    assert code_of(lambda: server.client.session(**KEY).append("Hello.")) == "OK"
    wait_for(lambda: "traces_dropped" in server.log())
