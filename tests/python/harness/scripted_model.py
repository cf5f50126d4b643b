"""A model that gives a real agent work by a script. It bills what it is sent, and refuses what a provider would."""

import itertools
import json
import re
from types import SimpleNamespace

from harness.providers import digest, without
from harness.streams import events_of
from harness.upstream import Answer

# Each is in the prompts, and in the summaries, of one conversation.
MAIN, HELPER = "ORCHARD", "WOODSHED"


def nodes(value):
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from nodes(each)


def strings(value):
    if isinstance(value, dict | list):
        return "\n".join(map(strings, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def tokens(value):
    return len(re.findall(r"[A-Za-z]{1,9}|\d{1,3}|[^\sA-Za-z\d]", strings(value)))


def items_of(body):
    return body.get("messages") or body.get("contents") or body["input"]


def tools_of(body):
    lists = [body.get("tools"), *(item.get("tools") for item in items_of(body))]
    return {node["name"] for node in nodes(lists) if isinstance(node.get("name"), str)}


def is_reply(item):
    return item.get("role") == "assistant" or item.get("type", "").endswith("_call")


def newest_words(body):
    """The texts in the user's role since the model's last reply."""
    items = [each for each in itertools.takewhile(lambda item: not is_reply(item), reversed(items_of(body)))]
    contents = [item["content"] for item in items if item.get("role") == "user" and "content" in item]
    blocks = [block for each in contents for block in ([{"text": each}] if isinstance(each, str) else each)]
    return [block["text"].strip() for block in blocks if "text" in block]


def asks_for_a_summary(body):
    """An agent asks in words of its own, at some length."""
    untagged = [text for text in newest_words(body) if not text.startswith(("<", "[")) and len(text) > 300]
    return any("summary" in text.lower() and "SUMMED UP" not in text for text in untagged)


def unpaired(body):
    made, answered = [], []
    for node in nodes(items_of(body)):
        kind = node.get("type") if isinstance(node.get("type"), str) else ""
        made += (
            [node.get("call_id") or node["id"]]
            if kind in ("tool_use", "function", "function_call", "custom_tool_call")
            and ("id" in node or "call_id" in node)
            else []
        )
        answered += [node[key] for key in ("tool_use_id", "tool_call_id") if key in node]
        answered += [node["call_id"]] if kind.endswith("_call_output") else []
    return set(made) ^ set(answered)


def signature_after(messages):
    said = [[each["role"], strings(without(without(block, "cache_control"), "type"))]
            for each in messages
            for block in ([each["content"]] if isinstance(each["content"], str) else each["content"])
            if isinstance(block, str) or block["type"] != "thinking"]  # fmt: skip
    return digest(said)


def claudes_fault(messages):
    for at, (before, message, after) in enumerate(zip([{}, *messages], messages, [*messages[1:], {}], strict=False)):
        if message["role"] == "system" and (
            before.get("role") not in ("user", "system") or after.get("role") == "user"
        ):
            return f"messages.{at}: a system message must follow a user's and come before a reply"
        for node in nodes(message):
            if node.get("type") == "thinking" and node["signature"] != signature_after(messages[:at]):
                return f"messages.{at}.content.0: Invalid `signature` in `thinking` block."
    return None


class ScriptedModel:
    """`scripts` has the calls that are left for each conversation. `log` has what became of each request."""

    def __init__(self, agent):
        self.agent, self.scripts, self.log, self.serials = agent, {MAIN: [], HELPER: []}, [], itertools.count(1)

    def __call__(self, seen):
        if not seen.body or seen.path.split("?")[0].endswith(("count_tokens", "countTokens")):
            return Answer({"error": {"message": "There is no such path."}}, 404)
        body, text = seen.body, strings(items_of(seen.body))
        entry = SimpleNamespace(body=body, tokens=tokens(body), refusal=None, kind="aside")
        entry.whose = MAIN if MAIN in text else HELPER
        self.log.append(entry)
        if entry.tokens > self.agent.window:
            entry.refusal = f"prompt is too long: {entry.tokens} tokens > {self.agent.window} maximum"
        elif ids := unpaired(body):
            entry.refusal = f"calls and results do not match: {sorted(ids)}"
        elif self.agent.format == "anthropic":
            entry.refusal = claudes_fault(body["messages"])
        if entry.refusal:
            return Answer({"type": "error", "error": {"type": "invalid_request_error", "message": entry.refusal}}, 400)
        said, call = "A title.", None
        if asks_for_a_summary(body):
            entry.kind, said = "summary", f"<summary>SUMMED UP: we are counting the {entry.whose}.</summary>"
        elif tools_of(body):
            script = self.scripts[entry.whose]
            entry.kind, said, call = "work", "Next." if script else "All counted.", script.pop(0) if script else None
        reply = getattr(self, self.agent.format)(entry, said, call)
        return Answer(reply if seen.path.endswith(":generateContent") else events_of(self.agent.format, reply))

    def gemini(self, entry, said, call):
        parts = [{"text": said}] + ([{"functionCall": {"name": call[0], "args": call[1]}}] if call else [])
        usage = {"promptTokenCount": entry.tokens, "candidatesTokenCount": 30}
        return {"candidates": [{"content": {"role": "model", "parts": parts}}], "usageMetadata": usage}

    def anthropic(self, entry, said, call):
        serial = next(self.serials)
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": signature_after(entry.body["messages"])}
        content = [thinking, {"type": "text", "text": said}]
        content += [{"type": "tool_use", "id": f"toolu_{serial}", "name": call[0], "input": call[1]}] if call else []
        message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": entry.body["model"]}
        usage = {"input_tokens": entry.tokens, "output_tokens": 30}
        return message | {"content": content, "stop_reason": "tool_use" if call else "end_turn", "usage": usage}

    def openai_responses(self, entry, said, call):
        serial = next(self.serials)
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said}]}
        if call and isinstance(call[1], str):
            item = {"type": "custom_tool_call", "call_id": f"call_{serial}", "name": call[0], "input": call[1]}
        elif call:
            space, name = call[0].split(".")
            item = {"type": "function_call", "call_id": f"call_{serial}", "namespace": space, "name": name}
            item["arguments"] = json.dumps(call[1])
        reasoning = {"type": "reasoning", "id": f"rs_{serial}", "summary": [], "encrypted_content": digest(serial)}
        output = [reasoning, item | {"id": f"item_{serial}", "status": "completed"}]
        return {"id": f"resp_{serial}", "output": output, "usage": {"input_tokens": entry.tokens, "output_tokens": 30}}

    def openai_chat(self, entry, said, call):
        message = {"role": "assistant", "content": said}
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            message["tool_calls"] = [{"id": f"call_{next(self.serials)}", "type": "function", "function": function}]
        choice = {"index": 0, "finish_reason": "tool_calls" if call else "stop", "message": message}
        usage = {"prompt_tokens": entry.tokens, "completion_tokens": 30, "total_tokens": entry.tokens + 30}
        return {"id": "c", "created": 1, "model": entry.body["model"], "choices": [choice], "usage": usage}
