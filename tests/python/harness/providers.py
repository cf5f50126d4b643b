"""Each provider as far as a request can tell: it refuses what breaks its rules, and signs its reasoning."""

import base64
import hashlib
import itertools
import json
import re

from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google.genai import types as genai
from harness.sdk_types import fault
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

SERIALS = itertools.count(1)


def digest(value):
    return base64.b64encode(hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()).decode()


def without(value, name):
    if isinstance(value, dict):
        return {key: without(each, name) for key, each in value.items() if key != name}
    return [without(each, name) for each in value] if isinstance(value, list) else value


def count(value, name):
    if isinstance(value, dict):
        return (name in value) + count(list(value.values()), name)
    return sum(count(each, name) for each in value) if isinstance(value, list) else 0


def check_type(body, hint):
    assert (found := fault(body, hint)) is None, found


def check_ids(ids):
    assert len(set(ids)) == len(ids), "a call id is repeated"
    assert all(re.fullmatch(r"[\w-]{1,40}", each, re.ASCII) for each in ids), "a call id is not legal"


class Provider:
    """`reply` takes calls as (id, name, arguments), and `results` takes (call, text)."""

    def __init__(self, model=None):
        self.model = model or self.model
        self.signed = {}


class OpenAiChat(Provider):
    format, model = "openai_chat", "gpt-5.6"

    def check(self, body):
        reasons = self.model.startswith("deepseek")
        takes_reasoning = reasons or self.model.startswith("qwen")
        check_type(without(body, "reasoning_content") if takes_reasoning else body, CompletionCreateParamsNonStreaming)
        assert body.get("tools") != [] and count(body, "prompt_cache_breakpoint") <= 4
        messages = body["messages"][body["messages"][0]["role"] == "system" :]
        assert messages[0]["role"] == "user" and messages[-1]["role"] in ("user", "tool")
        waiting, ids = set(), []
        for message in messages:
            assert message["role"] != "system", "a second system message"
            if message["role"] == "tool":
                assert message["tool_call_id"] in waiting, "a result without its call"
                waiting.remove(message["tool_call_id"])
                continue
            assert not waiting, "a call without its result"
            assert message.get("content") or message.get("tool_calls"), "an empty message"
            assert not (reasons and message["role"] == "assistant") or "reasoning_content" in message
            ids += (called := [call["id"] for call in message.get("tool_calls", [])])
            waiting = set(called)
        assert not waiting, "a call without its result"
        check_ids(ids)

    def reply(self, body, text="", calls=()):
        message = {"role": "assistant", "content": text or None, "refusal": None, "annotations": []}
        if calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
                for id, name, arguments in calls
            ]
        if self.model.startswith("deepseek"):
            message["reasoning_content"] = "Let me think."
        tokens = len(json.dumps(body)) // 4
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": self.model,
            "choices": [{"index": 0, "finish_reason": "tool_calls" if calls else "stop", "message": message}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9},
        }

    def results(self, results):
        return [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results]


class OpenAiResponses(Provider):
    format, model = "openai_responses", "gpt-5.6"

    def check(self, body):
        check_type(body, ResponseCreateParamsNonStreaming)
        assert body.get("tools") != [] and count(body, "prompt_cache_breakpoint") <= 4
        items = body["input"][body["input"][0].get("role") == "system" :]
        assert items[0].get("role") == "user" and items[-1].get("role", "user") == "user"
        waiting, ids = set(), []
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            if item.get("type") == "reasoning":
                assert self.signed.get(item["id"]) == (item["encrypted_content"], after.get("id")), "lone reasoning"
            elif "id" in item:
                assert self.signed[item["id"]] == before.get("id"), "an item without what came before it"
            if item.get("type") == "function_call":
                waiting.add(item["call_id"])
                ids.append(item["call_id"])
            elif item.get("type") == "function_call_output":
                assert item["call_id"] in waiting, "a result without its call"
                waiting.remove(item["call_id"])
            elif item.get("role") == "user":
                assert item["content"] and not waiting, "an empty message, or a call without its result"
        assert not waiting, "a call without its result"
        check_ids(ids)

    def reply(self, body, text="", calls=()):
        serial = next(SERIALS)
        items = [{"type": "reasoning", "id": f"rs_{serial}", "summary": [], "encrypted_content": digest(serial)}]
        if text or not calls:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            said = {"type": "message", "role": "assistant", "content": content, "status": "completed"}
            items.append(said | {"id": f"msg_{serial}", "phase": "commentary" if calls else "final_answer"})
        for id, name, arguments in calls:
            call = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
            items.append(call | {"id": f"fc_{next(SERIALS)}", "status": "completed"})
        self.signed[items[0]["id"]] = (digest(serial), items[1]["id"])
        self.signed |= {item["id"]: before["id"] for before, item in itertools.pairwise(items)}
        usage = {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": 9}
        return {"id": f"resp_{serial}", "object": "response", "model": self.model, "output": items, "usage": usage}

    def results(self, results):
        return [{"type": "function_call_output", "call_id": call.id, "output": text} for call, text in results]


class Anthropic(Provider):
    format, model = "anthropic", "claude-sonnet-5-5"

    def __init__(self, model=None):
        super().__init__(model)
        self.cache = set()

    @staticmethod
    def prefixes(body):
        """Each block, with a digest of all but the thinking up to and including it."""
        prefix = body["model"]
        parts = [("tools", body.get("tools", [])), ("system", body.get("system", []))]
        for place, blocks in parts + [(message["role"], message["content"]) for message in body["messages"]]:
            for block in blocks:
                if "thinking" not in block.get("type", ""):
                    prefix = digest([prefix, place, without(block, "cache_control")])
                yield block, prefix

    def check(self, body):
        check_type(body, MessageCreateParamsNonStreaming)
        assert count(body, "cache_control") <= 4, "more than four cache markers"
        messages = body["messages"]
        assert [message["role"] for message in messages] == (["user", "assistant"] * len(messages))[: len(messages) | 1]
        called, ids = [], []
        for message in messages:
            blocks = message["content"]
            assert blocks and all(block["text"].strip() for block in blocks if block["type"] == "text"), "blank text"
            assert {block.get("tool_use_id") for block in blocks[: len(called)]} == set(called), "results not first"
            assert all(block["type"] != "tool_result" for block in blocks[len(called) :]), "a result without its call"
            ids += (called := [block["id"] for block in blocks if block["type"] == "tool_use"])
        check_ids(ids)
        assert body.get("tools") or not ids, "calls without tools"
        last = None
        for block, prefix in self.prefixes(body):
            if "thinking" in block.get("type", ""):
                assert digest(block) in self.signed, "thinking was changed, or is not ours"
                made_on, follows = self.signed[digest(block)]
                assert made_on == prefix, "thinking is bound to another prefix"
                assert last in (None, follows), "thinking was taken from the middle, or put back"
                last = digest(block)

    def usage(self, body):
        """An entry is written at each marker, and looked for within twenty blocks before one."""
        blocks = list(self.prefixes(body))
        sizes = list(itertools.accumulate(len(json.dumps(without(block, "cache_control"))) // 4 for block, _ in blocks))
        marks = [at for at, (block, _) in enumerate(blocks) if "cache_control" in block]
        seen = [at for mark in marks for at in range(max(mark - 19, 0), mark + 1) if blocks[at][1] in self.cache]
        self.cache |= {blocks[mark][1] for mark in marks}
        read, through = (sizes[max(places)] if places else 0 for places in (seen, marks))
        return {
            "input_tokens": sizes[-1] - through,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": through - read,
            "output_tokens": 9,
        }

    def reply(self, body, text="", calls=()):
        blocks = list(self.prefixes(body))
        last = next((digest(block) for block, _ in reversed(blocks) if "thinking" in block.get("type", "")), None)
        content = [
            {"type": "thinking", "thinking": "Let me think.", "signature": digest(next(SERIALS))},
            {"type": "redacted_thinking", "data": digest(next(SERIALS))},
        ]
        for block in content:
            self.signed[digest(block)] = (blocks[-1][1], last)
            last = digest(block)
        content += [{"type": "text", "text": text, "citations": None}] if text else []
        content += [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "content": content}
        return message | {"stop_reason": "tool_use" if calls else "end_turn", "usage": self.usage(body)}

    def results(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in results]
        return [{"role": "user", "content": blocks}]


class Gemini(Provider):
    format, model = "gemini", "gemini-3-pro"

    def check(self, body):
        # These models refuse unknown fields.
        config = {name: value for name, value in body.items() if name not in ("contents", "generationConfig")}
        genai.GenerateContentConfig.model_validate_json(json.dumps(config | body.get("generationConfig", {})))
        contents = [genai.Content.model_validate_json(json.dumps(content)) for content in body["contents"]]
        assert count(body.get("tools"), "$ref") == 0, "a schema has a reference"
        assert contents[0].role == contents[-1].role == "user"
        called, before = [], None
        for content in contents:
            assert content.parts and all(part.text != "" or part.thought_signature for part in content.parts), "empty"
            answered = [part.function_response for part in content.parts if part.function_response]
            assert [(each.id, each.name) for each in answered] == called, "the responses do not match the calls"
            assert all(each.response is not None for each in answered)
            calls = [part for part in content.parts if part.function_call]
            called = [(part.function_call.id, part.function_call.name) for part in calls]
            assert not calls or (before == "user" and calls[0].thought_signature), "a call out of place or unsigned"
            for part in content.parts:
                placeholder = base64.urlsafe_b64decode("skip_thought_signature_validator")
                if part.thought_signature not in (None, placeholder):
                    on = part.function_call.name if part.function_call else "text"
                    assert self.signed.get(part.thought_signature) == on, "a signature is not ours, or has moved"
            before = content.role

    def reply(self, body, text="", calls=()):
        parts = [{"text": text}] if text or not calls else []
        parts += [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in calls]
        signature = parts[-max(len(calls), 1)]["thoughtSignature"] = digest(next(SERIALS))
        self.signed[base64.b64decode(signature)] = calls[0][1] if calls else "text"
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": len(json.dumps(body)) // 4, "candidatesTokenCount": 9},
        }

    def results(self, results):
        responses = [{"id": call.id, "name": call.name, "response": {"output": text}} for call, text in results]
        return [{"role": "user", "parts": [{"functionResponse": each} for each in responses]}]


PROVIDERS = [OpenAiChat, OpenAiResponses, Anthropic, Gemini]
