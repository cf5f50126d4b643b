"""The official SDKs, each with its own objects, through contextd to a mock that enforces the provider's rules."""

import json
import uuid

import anthropic
import openai
import pytest
from contextd.v1.session_pb2 import ListMessagesRequest
from google import genai
from harness.providers import PROVIDERS
from harness.talk import FOLD, agent, prose


def sdk_call(format, url):
    if format == "anthropic":
        return anthropic.Anthropic(base_url=url, api_key="k", max_retries=0).messages.create
    if format == "gemini":
        client = genai.Client(api_key="k", http_options={"base_url": url})
        return lambda **request: client.models.generate_content(**request)
    client = openai.OpenAI(base_url=url, api_key="k", max_retries=0)
    return client.chat.completions.create if format == "openai_chat" else client.responses.create


PARTS = {
    "openai_chat": lambda reply: (reply.choices[0].message, reply.usage),
    "openai_responses": lambda reply: (reply.output, reply.usage),
    "anthropic": lambda reply: ({"role": "assistant", "content": reply.content}, reply.usage),
    "gemini": lambda reply: (reply.candidates[0].content, reply.usage_metadata),
}


@pytest.mark.parametrize("whole", [True, False], ids=["response", "message"])
@pytest.mark.parametrize("kind", PROVIDERS)
def test_a_tool_loop_runs_through_folds_on_the_sdks_own_objects(server, mock, kind, whole):
    provider = kind()

    def answer(body):
        provider.check(body)
        step = len(model.bodies)
        calls = [(f"call_{step}_{i}", "get_stock", {"item": f"茶 {i}"}) for i in range(step % 3)]
        return provider.reply(body, "" if calls else "There are 12.", calls)

    model = mock(answer)
    create = sdk_call(provider.format, model.url)
    session = server.client.session(uuid.uuid4().hex, "s", model=provider.model, format=provider.format)
    folds, ran = 0, []
    for turn in range(8):
        new = [prose(turn)]
        while new:
            context = session.assemble(*new, agent=agent(budget={"history": 1500}))
            folds += FOLD in context.reply.epoch_causes
            reply = create(**context.request)
            message, usage = (reply, None) if whole else PARTS[provider.format](reply)
            stored = session.append(message, usage=usage)
            assert stored.usage.input_tokens > 0 and stored.usage.output_tokens == 9
            ran += [json.loads(call.arguments_json)["item"] for call in stored.pending_calls]
            new = stored.pending_calls and provider.results([(call, "12") for call in stored.pending_calls])

    assert folds > 0 and ran == ["茶 0", "茶 0", "茶 1"] * 8
    assert provider.format == "openai_chat" or any(s in json.dumps(model.bodies) for s in ("ignature", "encrypted"))
    log = server.client.call(ListMessagesRequest(user_id=session.user_id, session_id="s")).messages
    assert len(log) == 8 * 7
