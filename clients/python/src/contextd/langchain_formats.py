"""Turns LangChain's messages into a provider's own format for contextd, and what contextd assembles back again."""

import json
from collections.abc import Sequence
from typing import Any

from contextd.session import Format
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    convert_to_openai_messages,
)

Item = dict[str, Any]


class ChatFormat:
    """For any model. A reply that comes back unchanged is LangChain's own object again, with all that it carried."""

    name: Format = "openai_chat"

    def __init__(self, model: Any) -> None:
        self._model = model

    def write(self, messages: Sequence[BaseMessage]) -> Item:
        return {"messages": convert_to_openai_messages(messages)}

    def write_reply(self, reply: BaseMessage) -> list[Item]:
        """As it will be spelled in the middle of the next history."""
        body = self.write([HumanMessage("."), reply, HumanMessage(".")])
        items: list[Item] = body.get("messages") or body["input"]
        return items[1:-1]

    def read(self, body: Item, given: Sequence[BaseMessage]) -> list[BaseMessage]:
        def gist(reply: AIMessage) -> str:
            return json.dumps(
                [str(reply.text), [(call["id"], call["name"], call["args"]) for call in reply.tool_calls]]
            )

        originals: dict[str, list[AIMessage]] = {}
        for each in given:
            if isinstance(each, AIMessage):
                originals.setdefault(gist(each), []).append(each)
        messages = convert_to_messages(body["messages"])
        # A fold keeps the newest, so of equal replies those are the ones that are left.
        for at, each in reversed(list(enumerate(messages))):
            if isinstance(each, AIMessage) and (equal := originals.get(gist(each))):
                messages[at] = equal.pop()
        return messages


class AnthropicFormat(ChatFormat):
    """ChatAnthropic sends content blocks as they are, so signatures and cache markers arrive."""

    name: Format = "anthropic"

    def write(self, messages: Sequence[BaseMessage]) -> Item:
        payload = self._model._get_request_payload(list(messages))
        return {key: payload[key] for key in ("system", "messages") if payload.get(key)}

    def read(self, body: Item, given: Sequence[BaseMessage]) -> list[BaseMessage]:
        kinds = {"assistant": AIMessage, "user": HumanMessage, "system": SystemMessage}
        system = [SystemMessage(body["system"])] if body.get("system") else []
        return [*system, *(kinds[each["role"]](each["content"]) for each in body["messages"])]


class ResponsesFormat(ChatFormat):
    """ChatOpenAI on the Responses API keeps a reply's items as the blocks of its content."""

    name: Format = "openai_responses"

    def write(self, messages: Sequence[BaseMessage]) -> Item:
        return {"input": self._model._get_request_payload(list(messages))["input"]}

    def read(self, body: Item, given: Sequence[BaseMessage]) -> list[BaseMessage]:
        messages: list[BaseMessage] = [SystemMessage(body["instructions"])] if body.get("instructions") else []
        for item in body["input"]:
            role, content = item.get("role"), item.get("content")
            if item.get("type") == "function_call_output":
                messages.append(ToolMessage(item["output"], tool_call_id=item["call_id"]))
            elif role in ("user", "system", "developer"):
                messages.append((HumanMessage if role == "user" else SystemMessage)(content))
            elif role and not isinstance(content, str):
                names = {key: item[key] for key in ("id", "phase") if key in item}
                messages.append(AIMessage([part | names for part in content]))
            else:
                messages.append(AIMessage(content if role else [item]))
        return messages


def format_for(model: Any) -> ChatFormat:
    if hasattr(model, "_get_request_payload") and model._llm_type == "anthropic-chat":
        return AnthropicFormat(model)
    # A model that refers to OpenAI's stored responses sends only the newest messages.
    uses_responses = hasattr(model, "_use_responses_api") and model._use_responses_api({})
    return (ResponsesFormat if uses_responses and not model.use_previous_response_id else ChatFormat)(model)
