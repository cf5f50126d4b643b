"""Long-term memory through the proxy, from the command line, and in a store of an earlier release."""

import json

from harness.api import call
from harness.bodies import Chat
from harness.server import run, wait_for
from harness.upstream import CHAT, post

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]


def say(server, upstream, words, user="ann", tools=TOOLS, **headers):
    """Returns what the provider got."""
    body = Chat(model="gpt-5").json | {"messages": [{"role": "user", "content": words}], "tools": tools}
    session = post(server, CHAT, body, x_contextd_user=user, **headers).headers["x-contextd-session"]
    wait_for(lambda: any(each.session_id == session for each in call(server.client, "ListSessions").sessions))
    return json.dumps(upstream.seen[-1].body["messages"])


def test_headers_set_a_scope_or_a_space(proxy, upstream, store):
    server = proxy(store)
    say(server, upstream, "We deploy with make ship.", x_contextd_scope="shop")
    say(server, upstream, "We meet on Fridays.", user="bo", x_contextd_space="ops")
    assert "make ship" in say(server, upstream, "How do we deploy?", x_contextd_scope="shop")
    elsewhere = say(server, upstream, "How do we deploy, and when do we meet?", x_contextd_space="ops")
    assert "make ship" not in elsewhere and "teammate bo: We meet on Fridays." in elsewhere
    call(server.client, "EraseUser", user_id="bo")
    assert "Fridays" not in say(server, upstream, "Remind me when we meet.", x_contextd_space="ops")


def test_what_an_agent_asks_for_itself_is_not_the_persons(proxy, upstream):
    server = proxy()
    say(server, upstream, "I use a Dvorak keyboard.")
    assert "Dvorak" not in say(server, upstream, "Never change any of my files.", x_claude_code_agent_id="a1")
    say(server, upstream, "Always answer with a title of three words.", tools=[], user_agent="opencode/1.19.5")
    assert [line.text for line in call(server.client, "GetPage", user_id="ann").lines] == ["I use a Dvorak keyboard."]


def test_the_commands_read_forget_and_report(start):
    server = start()
    server.client.session("ann", "s").append("I keep bees.", "I owe Tam 300 pounds.")

    def memory(*arguments):
        return run("memory", *arguments, f"--server={server.address}").stdout

    assert "Tam" in memory("forget", "ann", "--words=tam", "--preview") and "Tam" in memory("page", "ann")
    memory("forget", "ann", "what I owe")
    assert "Tam" not in memory("page", "ann") and "bees" in memory("page", "ann")
    assert "withheld)\n\n    I owe Tam 300 pounds." in memory("report", "ann")


def test_an_earlier_releases_sessions_get_their_outcomes_and_scope_and_lose_their_secrets(start, tmp_path):
    key, export = "ghp_" + "a1B2" * 9, tmp_path / "old.jsonl"
    order = {"id": "c", "type": "function", "function": {"name": "place_order", "arguments": "{}"}}
    old = start()
    old.client.session("ann", "s").append(
        {"role": "system", "content": "Working directory: /src/shop"},
        "We push with SECRET here.",
        {"role": "assistant", "content": None, "tool_calls": [order]},
        {"role": "tool", "tool_call_id": "c", "content": '{"order": "K-9"}'},
    )
    run("export", f"--data_dir={old.folder}/data", export)
    rows = [json.loads(line.replace("SECRET", key)) for line in export.read_text().splitlines()]
    rows = [row for row in rows if row.get("kind") != "5"]
    for row in rows:
        row.pop("paged", None)
        row.get("body", {}).pop("scope", None)
    rows[-1]["rows"] = len(rows) - 2
    export.write_text("".join(json.dumps(row) + "\n" for row in rows))
    server = start()
    run("import", f"--data_dir={server.folder}/data", export)
    server.settle()
    memories = call(server.client, "ListMemories", user_id="ann").memories
    assert [(each.text, each.scope) for each in memories] == [
        ("We push with [withheld] here.", "/src/shop"),
        ("place_order() → {order: K-9}", "/src/shop"),
    ]
