"""`contextd why`, and `doctor` on past calls."""

import json
import random
import re

from contextd.v1 import calls_pb2
from harness.api import call
from harness.providers import Anthropic, OpenAiChat
from harness.server import run
from harness.talk import Talk, agent, prose

LIGHT = "--embedder_dir=none"


def explain(server, it, phrase, number=0):
    found = call(server.client, "ExplainPhrase", phrase=phrase, call=number, **it.key)
    return found, [calls_pb2.Presence.Name(each.presence).removeprefix("PRESENCE_") for each in found.sources]


def test_why_follows_a_phrase_from_raw_to_the_record_or_out_and_its_setting_keeps_it(start):
    server = start(LIGHT)

    def converse(history, turns=12):
        it = Talk(server, Anthropic(), agent(budget={"history": history, "retrieved": 0}))
        it.turn(
            "Never ship to 成都 on Fridays.", calls=1, result=f"{prose(77, 20)} The pallet is\nmauve. {prose(78, 20)}"
        )
        for n in range(turns):
            it.turn(prose(n))
        return it

    it = converse(1200)
    assert explain(server, it, "PALLET is mauve", 2)[1] == ["RAW"]
    assert explain(server, it, "pallet is mauve", 1)[0].sources[0].reason == "it was said after this call"
    assert explain(server, it, "ship to 成都")[1] == ["RECORD"]
    found, fates = explain(server, it, "run a shop")
    assert fates == [] and [each.presence for each in found.sightings] == [calls_pb2.PRESENCE_INSTRUCTIONS]

    printed = run("why", *it.key.values(), "pallet is mauve", f"--server={server.address}", check=True).stdout
    first_fold = next(
        each.call for each in call(server.client, "ListCalls", **it.key).calls if each.folded_through >= 3
    )
    assert "did not show it" in printed and "Message 3, get_stock" in printed
    assert f"the fold at call {first_fold} took the message" in printed
    advised = int(re.search(r"budget.history of about ([\d,]+),", printed)[1].replace(",", ""))
    assert explain(server, converse(advised), "pallet is mauve")[1] == ["RAW"]
    typed = (f"Shelf {n} holds a crate of kind 5" for n in range(6))
    lost = next(words for words in typed if explain(server, it, words)[1] == ["ABSENT"])
    printed = run("why", *it.key.values(), lost, f"--server={server.address}", check=True).stdout
    total, terms = re.search(r"its score: (-?\d+) \((form: .*)\)", printed).groups()
    assert int(total) == sum(int(term.split()[-1]) for term in terms.split(", "))
    assert "no call 99" in run("why", *it.key.values(), "x", "--call=99", f"--server={server.address}").stderr


def test_why_names_the_tool_option_that_cut_a_result(server):
    it = Talk(server, OpenAiChat(), agent(tool_options={"get_stock": {"fields": ["count"]}}))
    it.turn("How many?", calls=1, result=json.dumps({"count": "twelve", "aisle": "seventeen", "note": prose(1)}))
    assert explain(server, it, "twelve")[1] == ["RAW"]
    found, fates = explain(server, it, "seventeen")
    assert fates == ["ABSENT"] and found.sources[0].setting == "add aisle to tool_options.get_stock.fields"


def test_why_tells_what_the_gate_did_with_another_sessions_words(start):
    server = start(LIGHT)
    server.client.session("u", "old").append("My locker code is violet-otter.")
    server.client.session("u", "apart").append("The violet-otter story.", memory_namespace="work")
    it = Talk(server, OpenAiChat(), user="u")
    it.turn("Thanks!")
    it.turn("Do you remember my locker code?")
    old, apart = explain(server, it, "violet-otter", 1)[0].sources
    assert "small talk" in old.reason and "RECALL_MODE_ALWAYS" in old.setting and '"work"' in apart.reason
    assert explain(server, it, "violet-otter", 2)[1] == ["RECALLED", "ABSENT"]


def test_doctor_reads_a_live_agents_calls(start):
    server = start(LIGHT)
    definition = agent(system=prose(0, 90), budget={"history": 2500})
    call(server.client, "PutAgent", agent_id="shop", agent=definition)
    session = server.client.session("u", "s", agent_id="shop", model="gpt-4o")
    for n in range(9):
        session.assemble(f"Count shelf {n}.", session_context=f"Visit {n // 4}")
        arguments = json.dumps({"item": f"crate {n % 8}"})
        made = {"id": f"call_{n}", "type": "function", "function": {"name": "get_stock", "arguments": arguments}}
        session.append({"role": "assistant", "tool_calls": [made]})
        session.assemble({"role": "tool", "tool_call_id": made["id"], "content": prose(n % 8, 40)})
        session.append({"role": "assistant", "content": "Counted."})
    printed = run("doctor", "shop", f"--server={server.address}", check=True).stdout
    assert "a change of session_context broke the cache 2 times in 18 calls" in printed
    assert "a fold broke the cache" in printed and "move what changes to turn_context" in printed
    assert "left out once" in printed and 'get_stock({"item": "crate 0"}) once' in printed
    assert "the results of get_stock took" in printed and "Read 18 past calls of 1 session." in printed
    assert "no past calls without an agent" in run("doctor", f"--server={server.address}").stderr


def test_why_tells_results_of_one_message_apart_and_takes_no_persons_tag_for_contextds(server):
    it = Talk(server, Anthropic(), agent(tool_options={"get_stock": {"max_tokens": 80}}))
    it.ask(f"<summary>\nMy own words. {prose(1, 1)}\n</summary>\nWhat of them?")
    pending = it.answer(calls=[(f"call_{n}", "get_stock", {"item": "tea"}) for n in range(2)]).pending_calls
    told = [f"{prose(2, 30)} The pallet is mauve. {prose(3, 30)}", f"The pallet is mauve. {prose(4, 1)}"]
    it.ask(it.provider.results(list(zip(pending, told, strict=True))))
    assert explain(server, it, "pallet is mauve")[1] == ["ABSENT", "RAW"]
    assert explain(server, it, '"item"')[1] == ["RAW"]
    assert [each.presence for each in explain(server, it, "own words")[0].sightings] == [calls_pb2.PRESENCE_RAW]


def merged(value, patch):
    if not isinstance(patch, dict):
        return patch
    value = value if isinstance(value, dict) else {}
    return {key: merged(value.get(key), patch[key]) if key in patch else value[key]
            for key in value | patch if patch.get(key, 0) is not None}  # fmt: skip


def test_following_the_advice_brings_a_value_back_however_many_steps_cut_it(start):
    server, draw, lost = start(LIGHT), random.Random(1), 0

    def converse(definition, size, turns):
        it = Talk(server, OpenAiChat(), definition)
        result = {"count": 3, "notes": {"long": f"{prose(1, size)} The pallet is mauve. {prose(2, size)}"}}
        it.turn("How many?", calls=1, result=json.dumps(result, indent=2))
        for n in range(turns):
            it.turn(prose(n))
        return explain(server, it, "pallet is mauve")[0]

    for _ in range(40):
        definition = agent()
        for choices in (
            [{"tool_options": {"get_stock": {"fields": ["count"]}}}, {}],
            [{"tool_options": {"get_stock": {"max_tokens": 60}}}, {}],
            [{"budget": {"history": 700}}, {"budget": {"max_input": 1500}}, {"history": {"max_raw_turns": 2}}, {}],
            [{"profile": "auto"}, {}],
        ):
            definition = merged(definition, draw.choice(choices))
        shape = draw.choice([10, 60, 400]), draw.choice([0, 3, 10])
        if not (found := converse(definition, *shape)).sightings:
            lost += 1
            advised = merged(definition, json.loads(found.sources[0].agent_patch_json))
            assert converse(advised, *shape).sightings, (definition, shape, found.sources[0])
    assert lost > 25


def test_why_finds_a_phrase_as_it_was_copied(server):
    it = Talk(server, OpenAiChat())
    it.turn("Look.", calls=1, result=json.dumps({"order": {"id": 17, "city": "成都"}}, indent=2))
    it.turn("Read.", calls=1, result="     1\tdef total(crates):\n     2\t    return sum(crates)")
    for phrase in ('"id": 17,\n    "city": "成都"', "def total(crates):\n    return sum(crates)"):
        assert explain(server, it, phrase)[1] == ["RAW"], phrase
    assert explain(server, it, '"id": 1, 7')[1] == []
