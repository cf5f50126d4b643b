"""A LangChain agent middleware. It needs the `langchain` extra."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from contextd.client import Client
from contextd.session import Session, to_json
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config


class ContextdMiddleware(AgentMiddleware[Any, Any]):
    """Gives the model the messages and tools that contextd assembles. The agent's own state stays whole.

    Invoke the agent with `config={"configurable": {"user_id": …, "thread_id": …}}`. `model` is the name to count
    tokens for. `agent` holds Agent's fields, such as `profile` or `budget`; the prompt and tools are LangChain's.
    """

    def __init__(self, client: Client, *, model: str, agent: Mapping[str, Any] | None = None) -> None:
        if agent and agent.get("built_in_tools"):
            raise ValueError("built_in_tools cannot be used here: LangChain would try to run them itself")
        self._client, self._model, self._agent = client, model, dict(agent or {})

    def _session(self) -> Session:
        names = get_config().get("configurable", {})
        if "user_id" not in names or "thread_id" not in names:
            raise ValueError('invoke the agent with config={"configurable": {"user_id": …, "thread_id": …}}')
        return self._client.session(str(names["user_id"]), str(names["thread_id"]), model=self._model)

    def _assemble(self, session: Session, request: ModelRequest[Any]) -> ModelRequest[Any] | ModelResponse[Any]:
        # The provider's own tools, which are dicts, pass through.
        functions = [convert_to_openai_tool(tool) for tool in request.tools if not isinstance(tool, dict)]
        system = [request.system_message] if request.system_message else []
        context = session.assemble(
            convert_to_openai_messages([*system, *request.messages]),
            turn={"whole_history": True},
            agent=self._agent | {"tools_json": to_json(functions)},
        )
        if context.cached_answer is not None:
            return ModelResponse(result=[AIMessage(context.cached_answer)])
        body = context.body
        offered = {tool["function"]["name"] for tool in body.get("tools", [])}
        messages: list[Any] = convert_to_messages(body["messages"])
        return request.override(
            system_message=messages.pop(0) if messages[0].type == "system" else None,
            messages=messages,
            tools=[tool for tool in request.tools if isinstance(tool, dict) or tool.name in offered],
        )

    @staticmethod
    def _append(session: Session, response: ModelResponse[Any]) -> None:
        reply, usage = response.result[0], None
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
        session.append(convert_to_openai_messages([reply]), usage=usage)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        session = self._session()
        assembled = self._assemble(session, request)
        if isinstance(assembled, ModelResponse):
            return assembled
        self._append(session, response := handler(assembled))
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        session = self._session()
        assembled = await asyncio.to_thread(self._assemble, session, request)
        if isinstance(assembled, ModelResponse):
            return assembled
        await asyncio.to_thread(self._append, session, response := await handler(assembled))
        return response
