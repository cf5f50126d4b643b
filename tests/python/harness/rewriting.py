"""A proxy's client that may change its history, and a provider that bills it by a prompt cache."""

import functools
import itertools
import json

from harness.api import call
from harness.bodies import Chat
from harness.scripted_model import strings, tokens
from harness.server import wait_for
from harness.talk import prose
from harness.upstream import CHAT, Answer, post

SYSTEM = {"role": "system", "content": prose("rules", 120)}
tokens_in = functools.cache(tokens)
ANN = {"x_contextd_user": "ann", "x_contextd_session": "s"}


def said(role, text):
    return {"role": role, "content": text}


def size(messages):
    return sum(tokens_in(strings(each)) for each in messages)


def shared(one, other):
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


class Cache:
    """A provider's, which bills a tenth for the messages that open an earlier request."""

    def __init__(self):
        self.requests, self.tokens, self.cost = [], 0, 0

    def bill(self, messages):
        cached = size(messages[: max((shared(messages, each) for each in self.requests), default=0)])
        self.requests.append(messages)
        self.tokens += size(messages)
        self.cost += size(messages) - 0.9 * cached
        return {"prompt_tokens": size(messages), "prompt_tokens_details": {"cached_tokens": cached}}


class Client:
    def __init__(self, server, upstream, **headers):
        self.server, self.upstream, self.headers = server, upstream, headers
        self.real, self.own, self.replies, self.numbers = Cache(), Cache(), {}, itertools.count()
        upstream.answer = self.answer

    def answer(self, seen):
        choice = {"index": 0, "finish_reason": "stop", "message": self.replies[seen.headers["x-number"]]}
        return Answer({"choices": [choice], "usage": self.real.bill(seen.body["messages"]) | {"completion_tokens": 9}})

    def ask(self, messages, reply, **headers):
        self.replies[number := str(next(self.numbers))] = reply
        self.own.bill(messages := json.loads(json.dumps([SYSTEM, *messages])))
        body = Chat(model="gpt-5").json | {"messages": messages}
        answer = post(self.server, CHAT, body, x_number=number, **self.headers | headers)
        assert answer.status == 200
        return answer.headers

    def settle(self):
        wait_for(lambda: self.server.metric("contextd_ledger_billed_calls_total") == len(self.own.requests))

    def sessions(self):
        return call(self.server.client, "ListSessions").sessions


def step(number, sentences=120):
    return Chat().exchange(f"call_{number}", {"shelf": number}, prose(number, sentences))


def chat(client, talk, text, reply=None, **headers):
    """Returns what the model was sent."""
    client.ask([*talk, said("user", text)], said("assistant", reply or f"Reply to {len(talk)}."), **headers)
    client.settle()
    return json.dumps(client.real.requests[-1])


def recalled(client):
    return chat(client, [], "Do you remember my locker code?", x_contextd_session=f"later {len(client.own.requests)}")


def turns(count, words=3):
    return [
        said(role, f"{prose(n, words)} It is the {role}'s.") for n in range(count) for role in ("user", "assistant")
    ]
