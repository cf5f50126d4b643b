"""Ordinary calls beside bad neighbours."""

import collections
import itertools
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harness.api import call
from harness.mock import Mock, Raw
from harness.postgres import Postgres
from harness.streams import events_of
from harness.upstream import CHAT, Answer, Upstream, completion, post
from rig import Language, append, assemble, compare, note, percentile, timed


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
                sizes.append(percentile([done.wait(1) or self.server.mebibytes() for _ in range(60)], 0.5))
            done.set()
        for each in running:
            each.result()
        return {kind: [each * 1e6 for each in times] for kind, times in self.times.items()}, sizes


def mixed(rig, *flags):
    it = Mixed(rig, *flags)
    ordinary = [(it.turn, 0.4)] * 4 + [(it.stream, 0.4)] * 2
    alone, _ = it.run(1, ordinary)
    together, sizes = it.run(
        rig.options.minutes, [*ordinary, (it.ingest, 5), (it.erase, 5), (it.huge, 5), (it.stall, 1)]
    )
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


ROWS = [mixed_sqlite, mixed_postgres]
