"""Recall on LoCoMo: each conversation is one user's past, and each question opens a new session."""

import itertools
import json
import re
import statistics
import tempfile
from datetime import UTC, datetime

from bm25 import Bm25, within
from harness.server import Server

SLOT = 750
# Category 5 has the questions that the conversation cannot answer.
ANSWERABLE = (1, 2, 3, 4)
UNRELATED = [
    "Thanks, that is all.",
    "Good morning!",
    "What is the boiling point of ethanol?",
    "Convert 72 degrees Fahrenheit to Celsius.",
    "Who wrote the Federalist Papers?",
    "Explain how a heat pump works.",
    "Write a regular expression that matches an IPv4 address.",
    "How many moons does Neptune have?",
    "What does the central bank's discount rate do?",
    "Why did the Western Roman Empire fall?",
]


def sessions_of(conversation):
    for number in itertools.count(1):
        if (turns := conversation.get(f"session_{number}")) is None:
            return
        time = datetime.strptime(conversation[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y")
        yield f"session {number}", time.replace(tzinfo=UTC), turns


def message_of(turn, conversation):
    photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    role = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
    return {"role": role, "name": turn["speaker"], "content": turn["text"] + photo}


def evidence_of(question, said):
    """A few labels hold several ids, or name a turn that does not exist."""
    ids = (f"D{int(day)}:{int(turn)}" for day, turn in re.findall(r"D:?(\d+):(\d+)", " ".join(question["evidence"])))
    return [said[each] for each in ids if each in said]


def recalled(client, user, question):
    session = client.session(user, "new", model="gpt-4o")
    *added, _ = session.assemble(question, agent={"budget": {"retrieved": SLOT}}, preview=True).body["messages"]
    return " ".join(" ".join(each["content"] for each in added).split())


def measure(path):
    rows = {name: ([], []) for name in ("contextd", "BM25", "the newest turns", "the whole history")}
    quiet = []
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        try:
            samples = [(each["sample_id"], each["conversation"], each["qa"]) for each in json.loads(path.read_bytes())]
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not LoCoMo's locomo10.json: {error!r}") from None
        for user, conversation, _ in samples:
            for name, time, turns in sessions_of(conversation):
                server.client.session(user, name).append(
                    [message_of(each, conversation) for each in turns], turn={"time": time}
                )
        server.settle(1800)
        for user, conversation, questions in samples:
            turns = [turn for *_, turns in sessions_of(conversation) for turn in turns]
            said = {turn["dia_id"]: " ".join(turn["text"].split()) for turn in turns}
            lines = [
                " ".join(f"{turn['speaker']}: {message_of(turn, conversation)['content']}".split()) for turn in turns
            ]
            asked = [
                (each["question"], evidence, recalled(server.client, user, each["question"]))
                for each in questions
                if each["category"] in ANSWERABLE and (evidence := evidence_of(each, said))
            ]
            search, room = Bm25(lines), statistics.mean(len(shown) for *_, shown in asked)
            for question, evidence, ours in asked:
                sides = (ours, within(room, search.ranked(question)), within(room, lines[::-1]), " ".join(lines))
                for (found, sizes), shown in zip(rows.values(), sides, strict=True):
                    found.append(statistics.mean(text in shown for text in evidence))
                    sizes.append(len(shown))
            quiet += [not recalled(server.client, user, question) for question in UNRELATED]
    yield f"LoCoMo, {len(rows['BM25'][0]):,} questions", "evidence sent", "characters"
    for name, (found, sizes) in rows.items():
        yield name, f"{statistics.mean(found):.3f}", f"{statistics.mean(sizes):,.0f}"
    yield "unrelated requests that recall nothing", f"{statistics.mean(quiet):.3f}", ""
