"""The proxy edits a few known places of a client's request, and leaves the rest as it came."""

import json
import random

import pytest
from contextd.v1.agent_pb2 import PutAgentRequest
from contextd.v1.calls_pb2 import SENT_FALLBACK_CHECK, ListCallsRequest
from contextd.v1.session_pb2 import ListSessionsRequest
from harness.bodies import BODIES, Chat, Contents, Messages, Responses
from harness.scripted_model import nodes
from harness.server import wait_for
from harness.talk import prose
from harness.upstream import Answer, post
from test_proxy import SMALL, with_small_agent

LIFETIME = {"type": "ephemeral", "ttl": "1h"}


def strange(kind, seed, turns, sentences):
    """A conversation with unknown items, blocks and fields at random places. Each has a `novel` of its own."""
    draw, body, serials = random.Random(seed), kind(novel={"setting": 1.50}), iter(range(10_000))
    body.json["tools"][0]["novel"] = "tool"

    def sprinkle(start):
        for item in body.items[start:]:
            blocks = item.get(kind.blocks) if isinstance(item.get(kind.blocks), list) else []
            if draw.random() < 0.3:
                draw.choice([item, *blocks])["novel"] = f"field {next(serials)}"
            if blocks and draw.random() < 0.1:
                block = {"novel": f"block {next(serials)}"} | ({} if kind is Contents else {"type": "hologram"})
                blocks.insert(draw.randint(0, len(blocks)), block)
        if draw.random() < 0.25:
            shape = {"type": "weather"} if kind is Responses else {"role": "observer", kind.blocks: []}
            body.items.append(shape | {"novel": f"item {next(serials)}"})

    for turn in range(turns):
        for step in range(steps := draw.randint(2, 5)):
            start = len(body.items)
            if step == 0:
                body.say("user", f"Count aisle {turn}. 请数一下。")
            elif step == steps - 1 and turn < turns - 1:
                body.say("assistant", f"Aisle {turn} is counted.")
            else:
                body.look([next(serials)], sentences)
            sprinkle(start)
    return body


def landmarks(kind, body):
    """In order: what is unknown, and each text, call and result, with the role and the unknown fields around it."""
    found = []
    for item in body[kind.talk]:
        for node in nodes(item):
            name = next(
                (node[key] for key in ("text", "id", "call_id", "tool_call_id", "tool_use_id") if key in node), 0
            )
            unknown = not node.get("novel", "field").startswith("field")
            if name or unknown:
                around = (item.get("role"), item.get("novel"), node.get("novel"), node.get("type"))
                found.append((json.dumps(node) if unknown else name, *around))
    return found


def is_in_order(some, among):
    rest = iter(among)
    return all(each in rest for each in some)


@pytest.mark.parametrize("kind", BODIES)
def test_what_is_unknown_outlasts_a_fold_in_its_place(proxy, upstream, kind):
    server = with_small_agent(proxy(), profile="auto", budget={"history": 2500})
    upstream.answer = lambda seen: Answer(kind().reply(len(seen.raw) // 4))
    for seed in range(12):
        body = strange(kind, seed, *((14, 20) if seed else (40, 300))).json
        reply = post(server, kind.path, body, x_contextd_session=f"s{seed}", **SMALL if seed else {})
        assert reply.headers["x-contextd-sent"] == "assembled", (seed, reply.headers["x-contextd-error"])
        sent = upstream.seen[-1].body
        assert len(json.dumps(sent)) < 0.7 * len(json.dumps(body))
        assert sent | {kind.talk: None} == body | {kind.talk: None}
        given, kept = landmarks(kind, body), landmarks(kind, sent)
        unknown = [each for each in given if each[0].startswith("{")]
        assert unknown and [each for each in kept if each[0].startswith("{")] == unknown, seed
        names = {each[0] for each in given}
        assert is_in_order([each for each in kept if each[0] in names], given) and kept[-1] == given[-1], seed


@pytest.mark.parametrize("kind", BODIES)
def test_with_no_edit_due_the_bytes_are_the_clients(proxy, upstream, kind):
    server = proxy()
    upstream.answer = lambda seen: Answer(kind().reply(len(seen.raw) // 4))
    for seed in range(12):
        raw = json.dumps(strange(kind, seed, 4, 5).json, indent=seed % 3 or None, ensure_ascii=seed % 2).encode()
        assert post(server, kind.path, raw).headers["x-contextd-sent"] == "unchanged"
        assert upstream.seen[-1].raw == raw


def test_tools_rules_and_a_compaction_stay_ahead_of_the_record(proxy, upstream):
    body = Responses()
    body.items.append({"type": "additional_tools", "role": "developer", "tools": body.json.pop("tools")})
    body.say("developer", "Be brief.").say("user", f"<environment_context>{prose('rules', 40)}</environment_context>")
    body.items.append({"type": "compaction", "encrypted_content": "c2VhbGVk"})
    for turn in range(12):
        body.say("user", f"Count aisle {turn}.").look([turn], 20).say("assistant", prose(turn))
    post(with_small_agent(proxy()), body.path, body.say("user", "Go on.").json, **SMALL)
    sent = upstream.seen[0].body["input"]
    assert (
        sent[:4] == body.items[:4] and "<summary>" in json.dumps(sent[4]) and b"<excerpts>" not in upstream.seen[0].raw
    )


def test_call_ids_stay_and_a_folded_cache_marker_keeps_its_lifetime(proxy, upstream):
    server, body = with_small_agent(proxy()), Messages().say("user", "Count them.").look(range(12), 20)
    body.items += body.exchange("functions.look:12", {}, "Empty.")
    body.items[2]["content"][0]["cache_control"] = LIFETIME
    body.items[-1]["content"][0]["cache_control"] = {"type": "ephemeral"}
    assert post(server, body.path, body.json, **SMALL).headers["x-contextd-sent"] == "assembled"
    sent = upstream.seen[0].body
    assert sent["messages"][-2:] == body.items[-2:] and prose(0, 20) not in json.dumps(sent)
    assert [node["cache_control"] for node in nodes(sent) if "cache_control" in node] == [
        LIFETIME,
        {"type": "ephemeral"},
    ]


def test_a_body_that_fails_the_last_check_is_replaced_by_the_clients(proxy, upstream):
    # The check knows a format only by its shape, and this body has the members of two.
    server, body = with_small_agent(proxy()), Chat(input="").say("user", "Count them.").look(range(20), 20)
    reply = post(server, body.path, body.json, **SMALL)
    cause = "there is no conversation"
    assert (reply.headers["x-contextd-fallback"], reply.headers["x-contextd-error"]) == ("check", cause)
    assert [seen.body for seen in upstream.seen] == [body.json]
    assert server.metric("contextd_proxy_fallbacks_total", reason="check") == 1
    [session] = wait_for(lambda: server.client.call(ListSessionsRequest()).sessions)
    [call] = server.client.call(ListCallsRequest(user_id=session.user_id, session_id=session.session_id)).calls
    assert (call.sent, call.fault) == (SENT_FALLBACK_CHECK, cause)


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (Chat, "/cloud/openai/deployments/shop/chat/completions?api-version=2024-10-21"),
        (
            Messages,
            "/cloud/v1/projects/p/locations/l/publishers/anthropic/models/claude-sonnet-4-5@20250929:rawPredict",
        ),
    ],
)
def test_a_model_that_is_named_in_the_path_is_assembled_for(proxy, upstream, kind, path):
    body = kind().say("user", "Count them.").look(range(40))
    del body.json["model"]
    reply = post(proxy(f"--upstream=cloud={upstream.url}/cloud"), path, body.json)
    [seen] = upstream.seen
    assert (reply.headers["x-contextd-sent"], seen.path, list(seen.body)) == ("assembled", path, list(body.json))


def test_a_window_that_is_guessed_from_a_name_cuts_nothing(proxy, upstream):
    server = proxy()
    server.client.call(PutAgentRequest(agent_id="plain", agent={}))
    for model in ("llama-2-7b-longer", "gpt-4-of-our-own", "unheard-of"):
        body = Chat(model=model).say("user", prose(1, 2500))
        for headers in ({}, {"x_contextd_agent": "plain"}):
            assert post(server, body.path, body.json, **headers).status == 200
            assert upstream.seen[-1].body == body.json


def play(server, upstream, body):
    """Makes the call, and returns what the provider got."""
    upstream.answer = lambda seen: Answer(type(body)().reply(len(seen.raw) // 4))
    reply = post(server, body.path, body.json)
    assert reply.headers["x-contextd-sent"] == "assembled", reply.headers["x-contextd-error"]
    return json.dumps(upstream.seen[-1].body)


@pytest.mark.parametrize("kind", BODIES)
def test_a_read_that_a_fold_took_comes_back_when_the_client_points_to_it(proxy, upstream, kind):
    server, body = proxy(), kind().say("user", "Why is it slow?")
    body.items += body.exchange("first", {"path": "pool.ini"}, f"pool_size = 317\n{prose('pool', 400)}")
    for n in range(24):
        body.items += body.exchange(f"c{n}", {"path": f"{n}.txt"}, prose(n, 150))
    assert "pool_size = 317" not in play(server, upstream, body)
    body.items += body.exchange("again", {"path": "pool.ini"}, "Same as when you last read it.")
    sent = play(server, upstream, body)
    assert "pool_size = 317" in sent and "original: message" not in sent


@pytest.mark.parametrize("kind", BODIES)
def test_a_pasted_document_keeps_its_bytes_and_its_place_through_a_fold(proxy, upstream, kind):
    body = kind().say("user", prose("lease", 500)).say("assistant", "Shall I check the shelves?").say("user", "Do.")
    for n in range(24):
        body.items += body.exchange(f"c{n}", {"path": f"{n}.txt"}, prose(n, 150))
    sent = play(proxy(), upstream, body)
    assert sent.index(prose("lease", 500)) < sent.index("<summary>") < sent.rindex("Do.")
