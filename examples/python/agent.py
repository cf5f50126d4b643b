"""An agent with one tool. `make example-python` runs it."""

import json
import os
from pathlib import Path

import contextd
from openai import OpenAI

AGENT = {
    "system": "You are a weather assistant.",
    "tools_json": (Path(__file__).parents[1] / "weather.json").read_text(),
}


def get_weather(city: str) -> str:
    return f"It is 18 °C and sunny in {city}."


def answer(session: contextd.Session, openai: OpenAI, question: str) -> tuple[str, contextd.Context]:
    new: list[object] = [question]
    while True:
        context = session.assemble(*new, agent=AGENT)
        if context.cached_answer is not None:
            return context.cached_answer, context
        reply = openai.chat.completions.create(**context.request)
        stored = session.append(reply.choices[0].message, usage=reply.usage)
        if not reply.choices[0].message.tool_calls:
            return reply.choices[0].message.content, context
        new = [
            {"role": "tool", "tool_call_id": call.id, "content": get_weather(**json.loads(call.arguments_json))}
            for call in stored.pending_calls
        ]


if __name__ == "__main__":
    # It takes the address and the key from the environment, and has the service config's retry policy.
    with contextd.Client(timeout=10, max_message_mb=32) as client:
        session = client.session("ann", os.getenv("SESSION", "python"), model=os.getenv("MODEL", "gpt-4o-mini"))
        text, context = answer(session, OpenAI(), "What is the weather in Hangzhou?")
    print(text, context.slot_table(), sep="\n")
