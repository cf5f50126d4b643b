"""Requests as a client of each format writes them, and a reply that each would take."""

import json

from harness.talk import prose

SCHEMA = {"type": "object", "properties": {"shelf": {"type": "integer"}}}


class Body:
    """`items` is the conversation. `blocks` is the name of an item's list of blocks."""

    talk, blocks, assistant = "messages", "content", "assistant"

    def __init__(self, **fields):
        self.items = []
        self.json = self.envelope() | fields | {self.talk: self.items}

    def text(self, role, text):
        return {"type": "text", "text": text}

    def say(self, role, text):
        role = self.assistant if role == "assistant" else role
        self.items.append({"role": role, self.blocks: [self.text(role, text)]})
        return self

    def look(self, shelves, sentences=300):
        for shelf in shelves:
            self.items += self.exchange(f"call_{shelf}", {"shelf": shelf}, prose(shelf, sentences))
        return self


class Chat(Body):
    format, path = "openai_chat", "/openai/v1/chat/completions"

    def envelope(self):
        return {"model": "gpt-4.1", "tools": [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]}

    def exchange(self, id, arguments, result):
        call = {"id": id, "type": "function", "function": {"name": "look", "arguments": json.dumps(arguments)}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": result}]

    def reply(self, tokens):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Noted."}}
        usage = {"prompt_tokens": tokens, "completion_tokens": 2, "total_tokens": tokens + 2}
        return {"id": "c", "created": 1, "model": "m", "choices": [choice], "usage": usage}


class Responses(Body):
    format, path, talk = "openai_responses", "/openai/v1/responses", "input"

    def envelope(self):
        return {"model": "gpt-4.1", "tools": [{"type": "function", "name": "look", "parameters": SCHEMA}]}

    def text(self, role, text):
        return {"type": "output_text" if role == "assistant" else "input_text", "text": text}

    def exchange(self, id, arguments, result):
        call = {"type": "function_call", "call_id": id, "name": "look", "arguments": json.dumps(arguments)}
        return [call, {"type": "function_call_output", "call_id": id, "output": result}]

    def reply(self, tokens):
        said = {"type": "message", "id": "m", "role": "assistant", "content": [self.text("assistant", "Noted.")]}
        return {
            "id": "r",
            "object": "response",
            "output": [said],
            "usage": {"input_tokens": tokens, "output_tokens": 2},
        }


class Messages(Body):
    format, path = "anthropic", "/anthropic/v1/messages"

    def envelope(self):
        return {"model": "claude-sonnet-4-5", "max_tokens": 900, "tools": [{"name": "look", "input_schema": SCHEMA}]}

    def exchange(self, id, arguments, result):
        return [
            {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "look", "input": arguments}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]},
        ]

    def reply(self, tokens):
        said = {"id": "m", "type": "message", "role": "assistant", "content": [self.text("assistant", "Noted.")]}
        return said | {"stop_reason": "end_turn", "usage": {"input_tokens": tokens, "output_tokens": 2}}


class Contents(Body):
    format, path = "gemini", "/gemini/v1beta/models/gemini-2.5-pro:generateContent"
    talk, blocks, assistant = "contents", "parts", "model"

    def envelope(self):
        return {"tools": [{"functionDeclarations": [{"name": "look", "parameters": SCHEMA}]}]}

    def text(self, role, text):
        return {"text": text}

    def exchange(self, id, arguments, result):
        response = {"id": id, "name": "look", "response": {"output": result}}
        return [
            {"role": "model", "parts": [{"functionCall": {"id": id, "name": "look", "args": arguments}}]},
            {"role": "user", "parts": [{"functionResponse": response}]},
        ]

    def reply(self, tokens):
        said = {"content": {"role": "model", "parts": [{"text": "Noted."}]}, "finishReason": "STOP"}
        return {"candidates": [said], "usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 2}}


BODIES = [Chat, Responses, Messages, Contents]
