"""Replays OpenAI chat transcripts in every format, as if that provider had made the replies, and checks each request.

python tests/python/check_formats.py [--profile=P] TRANSCRIPT...
"""

import argparse
import json
import tempfile
from pathlib import Path

from harness.messages import text_of
from harness.providers import PROVIDERS
from harness.server import Server
from harness.talk import Talk


def replay(server, provider, transcript, **settings):
    messages = transcript["messages"]
    system = "".join(text_of(message) for message in messages if message["role"] == "system")
    talk = Talk(server, provider, {"system": system, "tools_json": json.dumps(transcript.get("tools", []))} | settings)
    new, pending = [], {}
    for message in messages:
        if message["role"] == "user":
            new.append(text_of(message))
        elif message["role"] == "tool":
            new += provider.results([(pending[message["tool_call_id"]], text_of(message))])
        elif message["role"] == "assistant":
            if new or not talk.contexts:
                talk.ask(*new, turn={"do_not_remember": True})
            calls = [
                (call["id"], call["function"]["name"], json.loads(call["function"]["arguments"] or "{}"))
                for call in message.get("tool_calls") or []
            ]
            stored = talk.answer(text_of(message), calls)
            new, pending = [], dict(zip([id for id, _, _ in calls], stored.pending_calls, strict=True))
    return talk


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="default")
    parser.add_argument("files", nargs="+", type=Path, help="JSON, or JSON Lines, of objects with messages and tools")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(folder, "--embedder_dir=none") as running:
        for file in arguments.files:
            text = file.read_text(encoding="utf-8-sig")
            rows = [json.loads(row) for row in (text.split("\n") if file.suffix == ".jsonl" else [text]) if row.strip()]
            for kind in PROVIDERS:
                talks = [replay(running, kind(), row, profile=arguments.profile) for row in rows]
                requests, folds = sum(len(talk.contexts) for talk in talks), sum(talk.folds() for talk in talks)
                print(f"{file.name} as {kind.format}: {requests} requests, all valid; {folds} folds")
