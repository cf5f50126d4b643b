"""What every row needs: text, servers, and a way to time calls and print the result."""

import itertools
import json
import random
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from contextd.v1 import assemble_pb2, memory_pb2, session_pb2
from harness.messages import text_of
from harness.server import BUILD, Server

PROBE = BUILD / "tests/probe"
HAN = re.compile("[一-鿿]")


class Rig(ExitStack):
    def __init__(self, options):
        super().__init__()
        self.options = options
        self.rng = random.Random(1)
        self.serials = itertools.count()
        self.transcripts = []
        for file in options.transcripts:
            text = Path(file).read_text(encoding="utf-8-sig")
            rows = text.split("\n") if file.endswith(".jsonl") else [text]
            self.transcripts += [json.loads(row) for row in rows if row.strip()]
        self.messages = [message for each in self.transcripts for message in each["messages"]]
        self.asked, self.answered = (
            self.texts(lambda m, r=role: m["role"] == r, False) for role in ("user", "assistant")
        )

    def texts(self, wanted, chinese):
        found = dict.fromkeys(text_of(message) for message in self.messages if wanted(message))
        return [text for text in found if text.strip() and bool(HAN.search(text)) == chinese]

    def question(self):
        return self.rng.choice(self.asked)

    def turns(self, count):
        pairs = [(self.question(), self.rng.choice(self.answered)) for _ in range(count)]
        return [
            {"role": role, "content": text}
            for pair in pairs
            for role, text in zip(("user", "assistant"), pair, strict=True)
        ]

    def folder(self):
        # Not under /tmp, which may be in memory, where a sync is free.
        return self.enter_context(tempfile.TemporaryDirectory(dir=BUILD))

    def server(self, *flags, **options):
        return self.enter_context(Server(self.folder(), *flags, **options))

    def peer(self):
        process = self.enter_context(
            subprocess.Popen([PROBE, "echo", BUILD / "assets", self.folder()], stdout=subprocess.PIPE, text=True)
        )
        self.callback(process.kill)
        return process.stdout.readline().strip()

    def turn(self, messages, **fields):
        return {
            "request_id": str(next(self.serials)),
            "messages_json": json.dumps(messages, ensure_ascii=False),
        } | fields

    def said(self, **fields):
        return self.turn([{"role": "user", "content": self.question()}], **fields)


class Language:
    """Made-up words, as uneven in frequency as real ones."""

    def __init__(self):
        syllables = ["".join(each) for each in itertools.product("bdfgklmnprstv", "aeiou")]
        self.words = np.array(["".join(each) for each in itertools.product(syllables, repeat=3)][::2], dtype=object)
        self.rng = np.random.default_rng(1)

    def sentences(self, count):
        ranks = (len(self.words) ** self.rng.random((count, 12))).astype(int)
        return [" ".join(row).capitalize() + "." for row in self.words[ranks]]

    def text(self, size):
        return " ".join(self.sentences(size // 85))


def assemble(user, **fields):
    usual = {
        "session_id": "s",
        "agent_id": "a",
        "model": "gpt-4o",
        "format": "FORMAT_OPENAI_CHAT",
        "recall": "RECALL_MODE_NEVER",
    }
    return assemble_pb2.AssembleContextRequest(user_id=str(user), **usual | fields)


def append(user, turn, session="s"):
    return session_pb2.AppendTurnRequest(user_id=str(user), session_id=session, turn=turn)


def search(user, query):
    return memory_pb2.SearchMemoriesRequest(user_id=str(user), query=query[:1000])


def to(server, request):
    method = request.DESCRIPTOR.name.removesuffix("Request")
    return f"{server.address} /contextd.v1.ContextService/{method}", request.SerializeToString()


def probe(*arguments, records):
    data = b"".join(f"{len(payload)} {label}\n".encode() + payload for label, payload in records)
    lines = subprocess.check_output([PROBE, *map(str, arguments)], input=data).decode().splitlines()
    assert not (errors := [line for line in lines if not line[0].isdigit()]), errors[0]
    return [[float(figure) for figure in line.split()] for line in lines]


def send(server, requests, clients=8):
    """Returns calls a second."""
    results = probe("call", clients, records=[to(server, request) for request in requests])
    return (len(results) - 1) / results[-1][0] * 1e6


def in_turns(*sides, batch=50):
    """Times lists of records from one client, a batch of each in turn. The first batches are a warm-up."""
    order = [
        (side, each)
        for at in range(0, len(sides[0]), batch)
        for side, records in enumerate(sides)
        for each in records[at : at + batch]
    ]
    results = probe("call", 1, records=[record for _, record in order])
    return [
        [result[0] for (whose, _), result in zip(order, results, strict=False) if whose == side][batch:]
        for side in range(len(sides))
    ]


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def percentile(values, share):
    return sorted(values)[int(share * (len(values) - 1))]


def compare(work, ours, peer, theirs, *, at_most=None, faster=None, on=0.5):
    ratio = percentile(ours, on) / percentile(theirs, on)
    holds = ratio <= at_most if at_most else 1 / ratio >= faster
    verdict = f"{ratio:.2f}× (at most {at_most})" if at_most else f"{1 / ratio:.1f}× faster (at least {faster})"
    a, b = (" | ".join(f"{percentile(each, share) / 1000:.3f}" for share in (0.5, 0.99)) for each in (ours, theirs))
    print(f"| {work} | {a} | {peer} | {b} | {verdict}{'' if holds else ', short'} |", flush=True)


def note(text):
    print(f"  {text}", flush=True)
