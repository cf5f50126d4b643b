"""Any RPC by its name, and a sample of everything that a store holds."""

import json

from contextd.v1 import service_pb2
from google.protobuf import json_format, message_factory
from harness.providers import Anthropic
from harness.talk import Talk, agent, prose

METHODS = service_pb2.DESCRIPTOR.services_by_name["ContextService"].methods_by_name
KEY = {"user_id": "安娜", "session_id": "s1"}


def request_for(method, **fields):
    return message_factory.GetMessageClass(METHODS[method].input_type)(**fields)


def call(client, method, **fields):
    return client.call(request_for(method, **fields))


def texts(client, **key):
    """Of every message in the session."""
    said, token = [], ""
    while True:
        page = call(client, "ListMessages", page_size=1000, page_token=token, **key)
        said += [message["content"] for message in json.loads(page.messages_json)]
        if not (token := page.next_page_token):
            return said


def fill(server, client=None):
    client = client or server.client
    definition = agent(budget={"history": 1200}, answer_cache={"enabled": True}, retrieval={"collections": ["help"]})
    call(client, "PutAgent", agent_id="shop", agent=definition)
    document = {"collection": "help", "document_id": "returns", "text": "Returns are free for 30 days."}
    call(client, "PutDocument", document=document)
    for name, text in (("old", "Lives in Oslo."), ("new", "住在成都。")):
        call(client, "PutMemory", user_id=KEY["user_id"], memory={"memory_id": name, "key": "city", "text": text})
    talk = Talk(server, Anthropic(), definition)
    talk.session = client.session(**KEY, model=talk.provider.model, format="anthropic")
    talk.turn("Never touch the billing table. My order number is 48213.", calls=2, result="a\0b 7300000000000000123")
    talk.until_folded()
    call(client, "FoldSession", **KEY, plan={"goal": "Restock", "steps": [{"text": "Count"}]})
    talk.turn(prose(99, 2), calls=1)
    faq = client.session(KEY["user_id"], "faq", agent_id="shop", model="gpt-4o")
    faq.assemble("What are your opening hours?")
    faq.append({"role": "assistant", "content": "Nine to five."}, turn={"cache_answer": True, "request_id": "r1"})


def contents(client):
    """All that `fill` stored, as a caller sees it."""
    replies = [
        call(client, "GetAgent", agent_id="shop"),
        call(client, "GetDocument", collection="help", document_id="returns"),
        call(client, "ListSessions"),
        call(client, "GetSession", **KEY),
        call(client, "ListMessages", **KEY, format="FORMAT_ANTHROPIC"),
        call(client, "ListMemories", user_id=KEY["user_id"], filter={"include_superseded": True}),
    ]
    return [json_format.MessageToDict(reply) for reply in replies]
