"""--proxy_holdout, from the bills of a provider that charges for what it is sent."""

import json

from contextd.v1 import audit_pb2, session_pb2
from harness.api import call
from harness.server import run
from harness.talk import agent, prose
from harness.upstream import CHAT, Answer, completion, post


def traffic(server, upstream, sessions):
    """Returns, for each session, whether every request went out as it came."""
    upstream.answer = lambda seen: Answer(
        completion(prose(len(seen.raw), 12)) | {"usage": {"prompt_tokens": len(seen.raw) // 4, "completion_tokens": 5}}
    )
    call(server.client, "PutAgent", agent_id="lean", agent=agent(system="", tools_json="", budget={"history": 500}))
    untouched = {}
    for name in sessions:
        messages, same = [], []
        for n in range(8 + name % 3):
            messages.append({"role": "user", "content": f"Go on with {name}, step {n}."})
            body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
            reply = post(server, CHAT, body, x_contextd_agent="lean", x_contextd_session=f"s{name}").body
            same.append(upstream.seen[-1].raw == body)
            messages.append(reply["choices"][0]["message"])
        untouched[f"s{name}"] = all(same)
    return untouched


def test_held_out_sessions_go_out_untouched_and_the_groups_are_compared(proxy, upstream):
    server = proxy("--proxy_holdout=0.5")
    untouched = traffic(server, upstream, range(6))
    assert "too little" in run("savings", f"--server={server.address}", check=True).stdout
    untouched |= traffic(server, upstream, range(6, 100))
    groups = {each.session_id: each.group for each in call(server.client, "ListSessions").sessions}
    assert {name: group == session_pb2.HOLDOUT_GROUP_HELD_OUT for name, group in groups.items()} == untouched
    holdout = call(server.client, "GetSavings").holdout
    assert holdout.held_out_sessions == sum(untouched.values()) == 100 - holdout.edited_sessions
    verdicts = {each.measure: each.verdict for each in holdout.comparisons}
    assert verdicts["US dollars a turn"] == audit_pb2.VERDICT_LOWER
    assert verdicts["calls a turn"] == audit_pb2.VERDICT_UNCLEAR
    assert verdicts["failed share of tool results"] == audit_pb2.VERDICT_TOO_LITTLE
