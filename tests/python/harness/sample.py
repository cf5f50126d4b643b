"""A sample of everything that a store holds."""

from google.protobuf import json_format
from harness.api import KEY, call
from harness.providers import Anthropic
from harness.talk import Talk, agent, prose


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


SAID = ["I live in Bath.", "I see a healer called Wren.", "My door code is 5150.", "I owe my brother 9,400 euros."]


def say(client, user, session, texts, **turn):
    messages = [
        {"role": role, "content": text} for each in texts for role, text in (("user", each), ("assistant", "OK"))
    ]
    client.session(user, session).append(messages, turn=turn)


def restrict(client):
    """Stores each kind of thing that keeps a text from somebody."""
    say(client, "bo", "home", SAID)
    say(client, "bo", "work", ["You may force-push to main here."], scope="site")
    say(client, "cy", "work", ["We ship on Tuesdays."], space="team")
    [code] = [each for each in call(client, "ListMemories", user_id="bo").memories if "5150" in each.text]
    call(client, "DeleteMemory", user_id="bo", memory_id=code.memory_id)
    call(client, "ForgetSubject", user_id="bo", words="Wren")
    call(client, "RedactMessage", user_id="bo", session_id="home", sequence=7)
    call(client, "PutCollection", collection="inside", audiences=["staff"])
    call(client, "PutDocument", document={"collection": "inside", "document_id": "pay", "text": "Pay day is the 25th."})


def check_restrictions(client):
    def sent(session, **fields):
        chat = client.session("bo", session, model="gpt-4o")
        return chat.assemble("What do you know about me?", turn=fields).reply.request_json

    say(client, "bo", "again", ["I like tea.", *SAID])
    page = sent("anywhere", scope="other")
    assert "Bath" in page and not [each for each in ("Wren", "5150", "9,400", "force-push", "Tuesdays") if each in page]
    assert "force-push" in sent("there", scope="site") and "Tuesdays" in sent("together", space="team")
    found = [call(client, "SearchKnowledge", query="pay day", audiences=each).passages for each in ([], ["staff"])]
    assert ["25th" in str(each) for each in found] == [False, True]
