"""One conversation: the SDKs' objects in, the next request out."""

import asyncio
import json
import logging
import threading
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from contextd.context import Context
from contextd.requests import spelled_out
from contextd.v1 import message_pb2
from contextd.v1.assemble_pb2 import AssembleContextRequest
from contextd.v1.session_pb2 import AppendTurnRequest, AppendTurnResponse, PutSummaryRequest, PutSummaryResponse

Format = Literal["openai_chat", "openai_responses", "anthropic", "gemini"]
Call = TypeVar("Call")
_OF_THE_TURN = ("do_not_remember", "time_zone", "scope", "space")
logger = logging.getLogger("contextd")
# The event loop holds its tasks only weakly.
_summary_tasks: set[asyncio.Task[None]] = set()


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, by_alias=True)
    raise TypeError(f"a {type(value).__name__} is neither JSON nor an SDK's object")


def to_json(value: object) -> str:
    # Escaped, because half of a surrogate pair cannot travel in a proto string.
    return json.dumps(value, default=_plain, separators=(",", ":"))


@dataclass
class _Session(Generic[Call]):
    _call: Call = field(repr=False)
    user_id: str
    session_id: str
    agent_id: str = ""
    # These two may change between any two calls.
    model: str = ""
    format: Format = "openai_chat"
    # Sends a request to the model, as `client.messages.create` does, so that the model writes its own summaries.
    summarise: Callable[..., Any] | None = field(default=None, repr=False)
    # Its summary request waits until the model has answered its own request, which fills the provider's cache.
    _answering: Context | None = field(default=None, init=False, repr=False)

    def _take_summary_request(self) -> tuple[str, dict[str, Any]] | None:
        context, self._answering = self._answering, None
        request = context.summary_request if context and self.summarise else None
        return (context.reply.summary_request.id, request) if context and request else None

    def _summary(self, id: str, response: object) -> PutSummaryRequest:
        return PutSummaryRequest(
            user_id=self.user_id, session_id=self.session_id, id=id, response_json=to_json(response)
        )

    @staticmethod
    def _report(reply: PutSummaryResponse) -> None:
        if not reply.accepted:
            logger.warning("the model's summary was dropped: %s", reply.reason)

    @property
    def _format(self) -> message_pb2.Format.ValueType:
        return message_pb2.Format.Value(f"FORMAT_{self.format.upper()}")

    def _turn(self, messages: Sequence[object], given: dict[str, Any]) -> message_pb2.Turn | None:
        """Takes the turn's fields out of `given`."""
        fields = {name: given.pop(name) for name in _OF_THE_TURN if name in given} | dict(given.pop("turn", {}))
        if not messages and not fields:
            return None
        items: list[object] = []
        for each in messages:
            if isinstance(each, str):
                gemini = self.format == "gemini"
                items.append(
                    {"role": "user", "parts": [{"text": each}]} if gemini else {"role": "user", "content": each}
                )
            else:
                items.extend(each if isinstance(each, list | tuple) else [each])
        defaults: dict[str, Any] = {"request_id": uuid.uuid4().hex, "format": self._format}
        if items:
            defaults["messages_json"] = to_json(items)
        return message_pb2.Turn(**spelled_out(message_pb2.Turn.DESCRIPTOR, defaults | fields))

    def _assembly(self, messages: Sequence[object], fields: dict[str, Any]) -> AssembleContextRequest:
        turn = self._turn(messages, fields)
        if "params" in fields:
            fields["params_json"] = to_json(fields.pop("params"))
        if self.agent_id and "agent" not in fields:
            fields["agent_id"] = self.agent_id
        if self.summarise:
            fields.setdefault("own_summaries", True)
        fields = spelled_out(AssembleContextRequest.DESCRIPTOR, fields)
        return AssembleContextRequest(
            user_id=self.user_id, session_id=self.session_id, model=self.model, format=self._format, turn=turn, **fields
        )

    def _appending(self, messages: Sequence[object], fields: dict[str, Any]) -> AppendTurnRequest:
        turn = self._turn(messages, fields)
        if (usage := fields.pop("usage", None)) is not None:
            fields["usage_json"] = to_json(usage)
        fields = spelled_out(AppendTurnRequest.DESCRIPTOR, fields)
        return AppendTurnRequest(user_id=self.user_id, session_id=self.session_id, turn=turn, **fields)


class Session(_Session[Callable[[Any], Any]]):
    """A message is a user's text, a dict, an SDK's message or whole response, or a list of the last three."""

    def assemble(self, *messages: object, **fields: Any) -> Context:
        """Stores the messages and returns the next request.

        `fields` are AssembleContextRequest's. `params` is a dict for the provider, and `turn` a dict of Turn's fields.
        Of those, `do_not_remember`, `time_zone`, `scope` and `space` may be given by themselves, here and to `append`.
        """
        self._start_summary()
        context = self._answering = Context(self._call(self._assembly(messages, fields)), self.model)
        return context

    def append(self, *messages: object, **fields: Any) -> AppendTurnResponse:
        """Stores the messages. `fields` are AppendTurnRequest's, and `usage` is the SDK's own object."""
        reply: AppendTurnResponse = self._call(self._appending(messages, fields))
        self._start_summary()
        return reply

    def _start_summary(self) -> None:
        if wanted := self._take_summary_request():
            threading.Thread(target=self._write_summary, args=wanted, name="contextd-summary").start()

    def _write_summary(self, id: str, request: dict[str, Any]) -> None:
        assert self.summarise
        try:
            self._report(self._call(self._summary(id, self.summarise(**request))))
        except Exception:  # The next fold quotes instead, so the conversation need not fail with it.
            logger.exception("the model's summary failed")


class AsyncSession(_Session[Callable[[Any], Awaitable[Any]]]):
    """As Session."""

    async def assemble(self, *messages: object, **fields: Any) -> Context:
        self._start_summary()
        context = self._answering = Context(await self._call(self._assembly(messages, fields)), self.model)
        return context

    async def append(self, *messages: object, **fields: Any) -> AppendTurnResponse:
        reply: AppendTurnResponse = await self._call(self._appending(messages, fields))
        self._start_summary()
        return reply

    def _start_summary(self) -> None:
        if wanted := self._take_summary_request():
            _summary_tasks.add(task := asyncio.create_task(self._write_summary(*wanted), name="contextd-summary"))
            task.add_done_callback(_summary_tasks.discard)

    async def _write_summary(self, id: str, request: dict[str, Any]) -> None:
        assert self.summarise
        try:
            self._report(await self._call(self._summary(id, await self.summarise(**request))))
        except Exception:
            logger.exception("the model's summary failed")
