"""Watches a streamed reply for the agent's soft limit."""

from collections.abc import Callable
from typing import Any

from contextd.context import Context

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class SoftLimit:
    """Feed it each piece of a stream. When it says so, close the stream, and stream the ending from

        session.assemble(**limit.wrap_up())

    If the first call gave `agent` inline, pass it again. Without `count`, a piece is taken for one token.
    """

    def __init__(self, context: Context, count: Callable[[str], int] = lambda piece: 1) -> None:
        self._limit = context.reply.soft_limit
        self._body = context.body
        self._count = count
        self._pieces: list[str] = []
        self.tokens = 0

    def reached(self, piece: str | None) -> bool:
        """Always false for an agent with no soft limit."""
        if piece:
            self._pieces.append(piece)
            self.tokens += self._count(piece)
        return 0 < self._limit.soft_tokens <= self.tokens

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def wrap_up(self) -> dict[str, Any]:
        """The arguments of `assemble` that store `text` as interrupted, and ask for an ending within the hard limit."""
        left = self._limit.hard_tokens - self._limit.soft_tokens
        params: dict[str, Any] = {name: left for name in _LIMITS if name in self._body}
        said = {"role": "ROLE_ASSISTANT", "parts": [{"text": self.text}], "interrupted": True}
        return {
            "turn": {"messages": [said]},
            "task": self._limit.message,
            "params": params or {"generationConfig": {"maxOutputTokens": left}},
        }
