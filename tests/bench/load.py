"""Ten times the usual size, and bad neighbours."""

import collections
import itertools
import json
import random
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from contextd.v1.warning_pb2 import WARNING_CODE_INDEX_LOADING
from harness.api import call
from harness.mock import Mock, Raw
from harness.postgres import Postgres
from harness.server import wait_for
from harness.streams import events_of
from harness.upstream import CHAT, Answer, Upstream, completion, post
from rig import append, assemble, compare, in_turns, mebibytes, note, percentile, to

MINUTES = 15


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


def collection(rig):
    """A mock makes the vectors, each a mix of two of 2,000 subjects. A real model would take hours."""

    def embed(body):
        picks = np.array([divmod(zlib.crc32(text.encode()) % 2000**2, 2000) for text in body["input"]])
        rows = (2 * subjects[picks[:, 0]] + subjects[picks[:, 1]]).tolist()
        return {"data": [{"embedding": row} for row in rows]}

    def fill(server, chunks):
        made = 0
        for number in itertools.count():
            text = "\n\n".join(" ".join(language.sentences(13)) for _ in range(500))
            document = {"collection": "c", "document_id": str(number), "text": text}
            made += call(server.client, "PutDocument", document=document).chunks
            model.bodies.clear()
            if made >= chunks:
                return made

    def question(server):
        said = [{"role": "user", "content": language.sentences(1)[0]}]
        return to(server, assemble(next(rig.serials), turn=rig.turn(said, do_not_remember=True)))

    def load(server):
        def is_ready():
            model.bodies.clear()
            reply = server.client.call(
                assemble("probe", turn=rig.turn([{"role": "user", "content": language.sentences(1)[0]}]), preview=True)
            )
            return WARNING_CODE_INDEX_LOADING not in [each.code for each in reply.warnings]

        wait_for(is_ready, 1800)
        start = time.monotonic()
        wait_for(lambda: all(server.is_idle() for _ in range(4)), 3600)
        return time.monotonic() - start

    language, subjects = Language(), np.random.default_rng(2).integers(-9, 10, (2000, 384))
    rig.callback((model := Mock(embed)).close)
    servers = [rig.server(f"--embeddings_url={model.url}") for _ in range(2)]
    for server, chunks in zip(servers, (5000, 500_000), strict=True):
        call(server.client, "PutAgent", agent_id="a", agent={"retrieval": {"collections": ["c"]}})
        made = fill(server, chunks)
        wait_for(lambda each=server: model.bodies.clear() or each.metric("contextd_index_backlog") == 0, 3600)
        note(f"{made:,} chunks: the graph took {load(server):.0f} s")
    large = servers[1]
    times = in_turns(*([question(server) for _ in range(550)] for server in servers))
    compare(f"a turn with {made:,} chunks", times[1], "5,000", times[0], at_most=3)
    note(f"{mebibytes(large)} MiB, and {mebibytes(large, 'VmHWM')} MiB at most (at most 2,048)")
    large.restart()
    start, others = time.monotonic(), []
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load, large)
        while not loading.done():
            others.append(timed(large.client.call, append("other", rig.said(do_not_remember=True))))
            time.sleep(3)
    loaded = time.monotonic() - start - loading.result()
    note(f"after a restart: loaded in {loaded:.0f} s, with {mebibytes(large, 'VmHWM')} MiB at most")
    note(f"meanwhile other calls took {max(others) * 1000:.0f} ms at most")


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


class Mixed:
    """Each method but `run` is one step of a client."""

    def __init__(self, rig, *flags):
        self.rig, self.language, self.ended = rig, Language(), threading.Event()
        rig.callback((upstream := Upstream()).close)
        rig.callback((chat := Mock(lambda body: self.ended.wait() and Raw(500))).close)
        upstream.answer = lambda seen: upstream.seen.clear() or Answer(events_of("openai_chat", completion()))
        self.server = rig.server(
            *upstream.flags, f"--chat_url={chat.url}", "--chat_model=gpt-4o", "--cache_mb=64", *flags
        )
        rig.callback(self.ended.set)
        self.client, self.steps, self.stored = self.server.client, itertools.count(), collections.Counter()
        self.times, self.histories = collections.defaultdict(list), collections.defaultdict(list)
        self.huge_text = self.language.text(8 << 20)
        call(self.client, "PutAgent", agent_id="a", agent={"system": "You are an assistant."})
        call(self.client, "PutAgent", agent_id="picks", agent={"chat_server": {"pick_sentences": True}})

    def turn(self, me, number):
        user = f"u{me}-{number // 40}"
        said, reply = ([message] for message in self.rig.turns(1))
        self.times["turns"].append(timed(self.client.call, assemble(user, turn=self.rig.turn(said), recall=0)))
        self.times["turns"].append(timed(self.client.call, append(user, self.rig.turn(reply))))
        self.stored[user] += 2

    def stream(self, me, number):
        user, history = f"p{me}-{number // 40}", self.histories[me]
        history[:] = [*history[: number % 40 * 2], {"role": "user", "content": self.rig.question()}]
        body = {"model": "gpt-4o", "stream": True, "messages": history}
        self.times["streams"].append(timed(post, self.server, CHAT, body, x_contextd_user=user, x_contextd_session="s"))
        history.append(completion()["choices"][0]["message"])
        self.stored[user] += 2

    def ingest(self, me, number):
        document = {"collection": "c", "document_id": str(number % 50), "text": self.language.text(200_000)}
        call(self.client, "PutDocument", document=document)
        call(self.client, "SearchKnowledge", query=self.language.sentences(1)[0])

    def erase(self, me, number):
        self.client.call(append(f"gone{number}", self.rig.turn(self.rig.turns(100))))
        call(self.client, "EraseUser", user_id=f"gone{number}", wait_for_purge=True)

    def huge(self, me, number):
        fetch = {"id": "c", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
        messages = [
            {"role": "user", "content": f"Read log {number}."},
            {"role": "assistant", "tool_calls": [fetch]},
            {"role": "tool", "tool_call_id": "c", "content": self.huge_text},
        ]
        self.client.call(assemble("huge", turn={"messages_json": json.dumps(messages)}))
        call(self.client, "DeleteSession", user_id="huge", session_id="s")

    def stall(self, me, number):
        documents = [{"id": "terms", "text": "Sale items are refundable. Boots are not."}]
        self.client.call(
            assemble(
                "stalled",
                session_id=str(number),
                agent_id="picks",
                turn=self.rig.turn([{"role": "user", "content": "Are sale items refundable?"}]),
                documents=documents,
            )
        )

    def run(self, minutes, clients):
        """`clients` has each one's step and the mean seconds between steps. Returns the times, and memory by minute."""

        def repeat(me, step, pause):
            for number in itertools.count():
                if done.wait(random.uniform(0, 2 * pause)):
                    return
                step(me, number)

        self.times.clear()
        done, sizes = threading.Event(), []
        with ThreadPoolExecutor(len(clients)) as pool:
            running = [pool.submit(repeat, next(self.steps), *client) for client in clients]
            for _ in range(minutes):
                sizes.append(percentile([done.wait(1) or mebibytes(self.server) for _ in range(60)], 0.5))
            done.set()
        for each in running:
            each.result()
        return {kind: [each * 1e6 for each in times] for kind, times in self.times.items()}, sizes


def mixed(rig, *flags):
    it = Mixed(rig, *flags)
    ordinary = [(it.turn, 0.4)] * 4 + [(it.stream, 0.4)] * 2
    alone, _ = it.run(1, ordinary)
    together, sizes = it.run(MINUTES, [*ordinary, (it.ingest, 5), (it.erase, 5), (it.huge, 5), (it.stall, 1)])
    for kind in alone:
        compare(f"{kind} under the mixed load", together[kind], "alone", alone[kind], at_most=5, on=0.99)
    held = {
        user: call(it.client, "GetSession", user_id=user, session_id="s").session.last_sequence for user in it.stored
    }
    note(f"{sum(held.values()):,} messages stored of {it.stored.total():,}; MiB in each minute: {sizes}")
    it.ended.set()
    it.server.stop()


def mixed_sqlite(rig):
    mixed(rig)


def mixed_postgres(rig):
    mixed(rig, f"--store={rig.enter_context(Postgres()).new_database()}")


ROWS = [collection, mixed_sqlite, mixed_postgres]
