"""Coding agents' logs under the profile `auto`, read back from the calls that a replay kept, beside simple rivals."""

import itertools
import json
import subprocess
import urllib.request
from collections import Counter

from harness.server import BINARY

# The arguments in which an edit quotes the text that it replaces.
QUOTING = ("old_string", "old_str", "oldText", "oldString")
# Shorter lines, such as a closing brace, are in view by chance.
TELLING = 20
# In characters, at about four to a token: the cached prompt and tools that logs leave out, and the size at which an
# agent compacts its own history. A run is followed that far.
PROMPT, COMPACTS_AT = 60_000, 600_000
CACHED_PRICE, FRESH_PRICE = 0.1, 1.25
UNMASKED_RESULTS = 10


def ask(url, method, **fields):
    request = urllib.request.Request(
        f"{url}/contextd.v1.ContextService/{method}", json.dumps(fields).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def every(url, method, field, **fields):
    token = None
    while token != "":
        page = ask(url, method, page_token=token or "", **fields)
        yield from page.get(field, [])
        token = page.get("nextPageToken", "")


def strings_in(value):
    """With the name of the member that holds each."""
    for name, member in (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else [])
    ):
        yield from [(name, member)] if isinstance(member, str) else strings_in(member)


def arguments_of(message):
    for call in message.get("toolCalls", []):
        try:
            yield from strings_in(json.loads(call["argumentsJson"]))
        except (KeyError, ValueError):
            continue


def text_of(messages):
    texts = [part.get("text", "") for message in messages for part in message.get("parts", [])]
    return "\n".join(texts + [text for message in messages for _, text in arguments_of(message)])


def replaced_lines(reply):
    """Those that its edits, or the hunks of its patches, take out of a file."""
    lines = []
    for name, text in arguments_of(reply):
        if name in QUOTING:
            lines += text.splitlines()
        elif "*** Begin Patch" in text:
            lines += [line[1:] for line in text.splitlines() if line.startswith("-")]
    return [line.strip() for line in lines if len(line.strip()) >= TELLING]


def masked(history, texts):
    results = [at for at, message in enumerate(history) if message["role"] == "ROLE_TOOL"]
    old = set(results[:-UNMASKED_RESULTS])
    return ["[omitted]" if at in old else text for at, text in enumerate(texts)]


def newest(texts, room):
    fitting = sum(size <= room for size in itertools.accumulate(map(len, reversed(texts))))
    return texts[-max(fitting, 1) :]


def judge(requests, log, ends):
    """Each request is its messages' texts, and was made when the log had as many messages as its `end`."""
    tally = Counter()
    for before, request, end in zip([[], *requests], requests, ends, strict=False):
        shared = sum(
            len(text) for text, _ in itertools.takewhile(lambda p: p[0] == p[1], zip(request, before, strict=False))
        )
        tally["cost"] += CACHED_PRICE * (PROMPT + shared) + FRESH_PRICE * (sum(map(len, request)) - shared)
        if lines := replaced_lines(log[end]) if end < len(log) else []:
            # A line that the whole conversation lacks too is no fault of a cut's.
            history, shown = text_of(log[:end]), "\n".join(request)
            tally.update(edits=1, in_view=all(line in shown for line in lines if line in history))
    last = " ".join(" ".join(requests[-1]).split())
    for message in log[: ends[-1]]:
        if message["role"] == "ROLE_USER" and message.get("author") != "AUTHOR_HARNESS":
            tally.update(typed=1, kept=all(" ".join(line.split()) in last for line in text_of([message]).splitlines()))
    return tally


def compare(url, key):
    log = [each for each in every(url, "ListMessages", "messages", **key) if "sequence" in each]
    texts = [text_of([message]) for message in log]
    sizes = [0, *itertools.accumulate(map(len, texts))]
    calls = [
        each for each in every(url, "ListCalls", "calls", **key) if sizes[int(each["lastSequence"])] <= COMPACTS_AT
    ]
    if not calls:
        return {}
    ends = [int(each["lastSequence"]) for each in calls]
    sent = (ask(url, "GetCall", call=each["call"], with_messages=True, **key)["messages"] for each in calls)
    ours = [[text_of([each]) for each in request if each["role"] != "ROLE_SYSTEM"] for request in sent]
    room = max(sum(map(len, request)) for request in ours)
    sides = {
        "contextd": ours,
        "the whole history": [texts[:end] for end in ends],
        "a sliding window": [newest(texts[:end], room) for end in ends],
        "masking old results": [masked(log[:end], texts[:end]) for end in ends],
    }
    return {name: judge(requests, log, ends) + Counter(calls=len(calls)) for name, requests in sides.items()}


def share(part, whole):
    return f"{part / whole:.3f}" if whole else ""


def measure(paths):
    with subprocess.Popen(
        [BINARY, "replay", *paths, "--profile=auto", "--serve"], stdout=subprocess.PIPE, text=True
    ) as replay:
        try:
            url = next(
                (line.split()[-1].removesuffix("/ui/") for line in replay.stdout if line.startswith("The inspector")),
                None,
            )
            if not url:
                raise ValueError("the replay failed")
            sessions = every(url, "ListSessions", "sessions")
            runs = [compare(url, {"user_id": each["userId"], "session_id": each["sessionId"]}) for each in sessions]
        finally:
            replay.terminate()
    if not (runs := [run for run in runs if run]):
        raise ValueError("no log has a call of under 150,000 tokens")
    totals = {name: sum((run[name] for run in runs), Counter()) for name in runs[0]}
    whole = totals["the whole history"]
    yield f"{len(runs)} runs, {whole['calls']:,} calls", "cost", "worst run", "edits in view", "typed and kept"
    for name, total in totals.items():
        worst = max(run[name]["cost"] / run["the whole history"]["cost"] for run in runs)
        pairs = (
            (total["cost"], whole["cost"]),
            (worst, 1),
            (total["in_view"], total["edits"]),
            (total["kept"], total["typed"]),
        )
        yield name, *itertools.starmap(share, pairs)
