"""What AssembleContext returned."""

import json
from dataclasses import dataclass
from typing import Any

from contextd.v1.assemble_pb2 import AssembleContextResponse, Slot


@dataclass(frozen=True)
class Context:
    """The next request for the model. `reply` has the counts, warnings and omissions."""

    reply: AssembleContextResponse
    model: str

    @property
    def body(self) -> dict[str, Any]:
        """The provider's HTTP body."""
        body: dict[str, Any] = json.loads(self.reply.request_json)
        return body

    @property
    def request(self) -> dict[str, Any]:
        """Keyword arguments for the provider's SDK, as in `create(**context.request)`."""
        return self._for_sdk(self.body)

    @property
    def summary_request(self) -> dict[str, Any] | None:
        """The same for a summary by the agent's own model, if one is due. Session's `summarise` sends it for you."""
        wanted = self.reply.summary_request.request_json
        return self._for_sdk(json.loads(wanted)) if wanted else None

    def _for_sdk(self, body: dict[str, Any]) -> dict[str, Any]:
        if "contents" not in body:
            return body
        # Google's SDK takes all but the contents as one flat config.
        contents = body.pop("contents")
        generation = body.pop("generationConfig", {})
        return {"model": self.model, "contents": contents, "config": body | generation}

    @property
    def cached_answer(self) -> str | None:
        """If set, give it to the user and do not call the model."""
        return self.reply.cached_answer.text if self.reply.HasField("cached_answer") else None

    def slot_table(self) -> str:
        rows = [
            (Slot.Name(each.slot).removeprefix("SLOT_").lower(), each.tokens, each.budget) for each in self.reply.slots
        ]
        return "\n".join(f"{a:<10}{b:>7}{c:>7}" for a, b, c in [("slot", "tokens", "budget"), *rows])
