"""Coding agents' logs under the profile `auto`, read back from the calls that a replay kept."""

import json
import statistics
import subprocess
import urllib.request
from collections import Counter

from harness.server import BINARY

# The arguments in which an edit quotes the text that it replaces.
QUOTING = ("old_string", "old_str", "oldText", "oldString")
# Shorter lines, such as a closing brace, are in view by chance.
TELLING = 20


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


def judge(url, key):
    log = [each for each in every(url, "ListMessages", "messages", **key) if "sequence" in each]
    tally = Counter()
    for call in every(url, "ListCalls", "calls", **key):
        tally.update(calls=1, cost=int(call.get("cost", 0)), whole=int(call.get("costWithout", 0)))
        last = int(call["lastSequence"])
        if not (lines := replaced_lines(log[last]) if last < len(log) else []):
            continue
        # A line that the whole conversation lacks too is no fault of a fold's.
        history = text_of(log[:last])
        shown = text_of(ask(url, "GetCall", call=call["call"], with_messages=True, **key)["messages"])
        tally.update(edits=1, in_view=all(line in shown for line in lines if line in history))
    task = text_of(
        [next(each for each in log if each["role"] == "ROLE_USER" and each.get("author") != "AUTHOR_HARNESS")]
    )
    shown = " ".join(text_of(ask(url, "GetCall", with_messages=True, **key)["messages"]).split())
    tally["task"] = all(" ".join(line.split()) in shown for line in task.splitlines())
    return tally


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
            runs = [judge(url, {"user_id": each["userId"], "session_id": each["sessionId"]}) for each in sessions]
        finally:
            replay.terminate()
    total = sum(runs, Counter())
    yield "Coding runs: runs", len(runs)
    yield "  calls", total["calls"]
    yield "  cost, as a share of sending the whole history, also cached", f"{total['cost'] / total['whole']:.3f}"
    yield "  the same for the worst run", f"{max(run['cost'] / run['whole'] for run in runs):.3f}"
    if total["edits"]:
        yield (
            f"  share of {total['edits']} edits whose old lines were in view",
            f"{total['in_view'] / total['edits']:.3f}",
        )
    yield "  share of last requests that hold the task whole", f"{statistics.mean(run['task'] for run in runs):.3f}"
