"""A LangChain agent middleware. It needs the `langchain` extra."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import grpc
from contextd.client import Client
from contextd.errors import ContextdError
from contextd.langchain_formats import format_for
from contextd.session import Session, logger, to_json
from contextd.v1.agent_pb2 import Agent, BuiltInTool
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config

_OUTAGES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.RESOURCE_EXHAUSTED)
_STAND_IN = "[contextd holds this result]"


def _stand_in(kind: BuiltInTool.ValueType) -> StructuredTool:
    """LangChain runs it to keep its own history whole. contextd gives the model the real result."""
    name = BuiltInTool.Name(kind).removeprefix("BUILT_IN_TOOL_").lower()
    schema = {"type": "object", "properties": {}}
    return StructuredTool(
        name=name, description="Answered by contextd.", args_schema=schema, func=lambda **_: _STAND_IN
    )


def _function(tool: Mapping[str, Any]) -> dict[str, Any]:
    """A tool of any of the three formats, as every LangChain model takes it."""
    tool = tool.get("function", tool)
    schema = tool.get("parameters") or tool.get("input_schema")
    return {
        "type": "function",
        "function": {"name": tool["name"], "description": tool.get("description", ""), "parameters": schema},
    }


class ContextdMiddleware(AgentMiddleware[Any, Any]):
    """Gives the model the messages and tools that contextd assembles. The agent's own state stays whole.

    Invoke the agent with `config={"configurable": {"user_id": …, "thread_id": …}}`. `agent` holds Agent's fields, such
    as `profile` or `budget`; the prompt and tools are LangChain's. `model` replaces the name that the model gives.
    When contextd is down, the model gets the whole history, and contextd is tried again after `retry_seconds`.
    """

    def __init__(
        self, client: Client, *, model: str = "", agent: Mapping[str, Any] | None = None, retry_seconds: float = 30
    ) -> None:
        self._client, self._model, self._agent = client, model, dict(agent or {})
        self._retry_seconds, self._down_until = retry_seconds, 0.0
        self.tools = [_stand_in(kind) for kind in Agent(**self._agent).built_in_tools]
        self._built_in = {tool.name for tool in self.tools}

    def _session(self, model: Any) -> Session:
        names = get_config().get("configurable", {})
        if "user_id" not in names or "thread_id" not in names:
            raise ValueError('invoke the agent with config={"configurable": {"user_id": …, "thread_id": …}}')
        name = self._model or next(
            filter(None, (getattr(model, key, "") for key in ("model_name", "model", "model_id"))), ""
        )
        if not name:
            raise ValueError(f"a {type(model).__name__} does not give its name; pass `model` to ContextdMiddleware")
        return self._client.session(
            str(names["user_id"]), str(names["thread_id"]), model=name, format=format_for(model).name
        )

    def _note(self, error: ContextdError) -> None:
        if error.code not in _OUTAGES:
            raise error
        self._down_until = time.monotonic() + self._retry_seconds
        logger.warning("going on without contextd: %s", error)

    def _assemble(self, session: Session, request: ModelRequest[Any]) -> ModelRequest[Any] | ModelResponse[Any]:
        tools = [tool for tool in request.tools if isinstance(tool, dict) or tool.name not in self._built_in]
        if time.monotonic() < self._down_until:
            return request.override(tools=tools)
        spelling = format_for(request.model)
        system = [request.system_message] if request.system_message else []
        history = [
            each for each in request.messages if not (isinstance(each, ToolMessage) and each.content == _STAND_IN)
        ]
        # The provider's own tools, which are dicts, pass through.
        functions = [convert_to_openai_tool(tool) for tool in tools if not isinstance(tool, dict)]
        # contextd places the markers, with the lifetime that a caching middleware asked for.
        settings = dict(request.model_settings)
        marker = settings.pop("cache_control", None) if spelling.name == "anthropic" else None
        try:
            context = session.assemble(
                spelling.write([*system, *history]),
                turn={"whole_history": True},
                agent=self._agent | {"tools_json": to_json(functions)},
                **({"params": {"cache_control": marker}} if marker else {}),
            )
        except ContextdError as error:
            self._note(error)
            return request.override(tools=tools)
        if context.cached_answer is not None:
            return ModelResponse(result=[AIMessage(context.cached_answer)])
        body = context.body
        offered = {tool["function"]["name"]: tool for tool in map(_function, body.get("tools", []))}
        messages: list[Any] = spelling.read(body, history)
        return request.override(
            system_message=messages.pop(0) if isinstance(messages[0], SystemMessage) else None,
            messages=messages,
            tools=[tool for tool in tools if isinstance(tool, dict) or tool.name in offered]
            + [tool for name, tool in offered.items() if name in self._built_in],
            model_settings=settings,
        )

    def _append(self, session: Session, request: ModelRequest[Any], response: ModelResponse[Any]) -> None:
        reply, usage = response.result[0], None
        if time.monotonic() < self._down_until or not (items := format_for(request.model).write_reply(reply)):
            return
        if isinstance(reply, AIMessage) and (counts := reply.usage_metadata):
            details = counts.get("input_token_details", {})
            usage = {
                "input_tokens": counts["input_tokens"],
                "output_tokens": counts["output_tokens"],
                "input_tokens_details": {
                    "cached_tokens": details.get("cache_read"),
                    "cache_write_tokens": details.get("cache_creation"),
                },
            }
        try:
            session.append(items, usage=usage)
        except ContextdError as error:
            self._note(error)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        session = self._session(request.model)
        assembled = self._assemble(session, request)
        if isinstance(assembled, ModelResponse):
            return assembled
        self._append(session, request, response := handler(assembled))
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        session = self._session(request.model)
        assembled = await asyncio.to_thread(self._assemble, session, request)
        if isinstance(assembled, ModelResponse):
            return assembled
        await asyncio.to_thread(self._append, session, request, response := await handler(assembled))
        return response
