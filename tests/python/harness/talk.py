"""Conversations with a provider, in which every request is checked."""

import json
import uuid

from contextd.v1 import assemble_pb2, warning_pb2

FOLD = assemble_pb2.EPOCH_CAUSE_FOLD
STOCK = {
    "name": "get_stock",
    "description": "Looks up how many of an item are in stock.",
    "parameters": {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]},
}


def agent(*tools, **fields):
    return {
        "profile": "default",
        "system": "You run a shop.",
        "tools_json": json.dumps(list(tools or [STOCK])),
    } | fields


def prose(seed, sentences=8):
    return " ".join(f"Shelf {seed} holds a crate of kind {i}, which came by road." for i in range(sentences))


def server_warnings(context):
    return [each.message for each in context.reply.warnings if each.code == warning_pb2.WARNING_CODE_MODEL_SERVER]


class Talk:
    def __init__(self, server, provider, definition=None, user=None):
        self.session = server.client.session(user or uuid.uuid4().hex, uuid.uuid4().hex)
        self.key = {"user_id": self.session.user_id, "session_id": self.session.session_id}
        self.agent = definition or agent()
        self.contexts = []
        self.switch(provider)

    def switch(self, provider):
        self.provider = provider
        self.session.model, self.session.format = provider.model, provider.format

    def ask(self, *messages, **fields):
        context = self.session.assemble(*messages, agent=self.agent, **fields)
        self.provider.check(context.body)
        self.contexts.append(context)
        return context

    def answer(self, text="", calls=(), **fields):
        self.response = self.provider.reply(self.contexts[-1].body, text, calls)
        return self.session.append(self.response, **fields)

    def turn(self, request, calls=0, result="12 in stock", **fields):
        self.ask(request, **fields)
        if calls:
            made = [(f"call_{uuid.uuid4().hex}"[:30], "get_stock", {"item": f"item {i}"}) for i in range(calls)]
            pending = self.answer(calls=made).pending_calls
            self.ask(self.provider.results([(call, result) for call in pending]))
        return self.answer("Noted.")

    def folds(self):
        return sum(FOLD in context.reply.epoch_causes for context in self.contexts)

    def until_folded(self):
        goal = self.folds() + 1
        while self.folds() < goal:
            self.turn(prose(len(self.contexts)))
            assert len(self.contexts) < 500
