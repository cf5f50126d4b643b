"""What each role of key may do, and the audit log."""

import json
from types import SimpleNamespace

import contextd
import pytest
from harness.api import KEY, METHODS, call
from harness.sample import contents, fill
from harness.server import code_of, run
from harness.upstream import CHAT, post
from test_credentials import REQUESTS

ROLES = ["proxy", "app", "read", "admin"]
ABOUT_A_USER = """GetSession ListMessages GetOriginal ListCalls GetCall ExplainPhrase GetMemory ListMemories
    SearchMemories GetPage ExportUser GetModel DescribeServer SearchKnowledge"""
# For the requests in REQUESTS. Anything else is the admin's alone.
ALLOWED = {
    "proxy": "",
    "app": f"""{ABOUT_A_USER} AssembleContext AppendTurn FoldSession PutSummary PackTasks RedactMessage DeleteSession
        PutMemory UpdateMemory DeleteMemory ForgetSubject EraseUser""",
    "read": f"""{ABOUT_A_USER} GetAgent ListAgents AuditAgent AuditCalls GetOverview ListSessions ListUsers GetDocument
        ListDocuments GetCollection GetSavings""",
    "admin": " ".join(METHODS),
}
HELLO = {"model": "gpt-4o", "messages": [{"role": "user", "content": "My PIN is 7731."}]}


def key_of(name):
    return f"{name}-key-0123456789"


@pytest.fixture
def team(proxy, stack, tmp_path):
    keys = [{"name": f"the {role}", "key": key_of(role), "role": role} for role in ROLES]
    keys += [key_of("bare"), {"name": "bo's", "key": key_of("bo"), "role": "app", "user": "bo"}]
    (tmp_path / "keys.yaml").write_text(json.dumps({"tenants": {"acme": {"keys": keys}}}))
    server = proxy(f"--keys_file={tmp_path}/keys.yaml", "--log_level=error")
    clients = {
        name: stack.enter_context(contextd.Client(server.address, api_key=key_of(name)))
        for name in [*ROLES, "bare", "bo", "unknown"]
    }
    return SimpleNamespace(server=server, **clients)


def audit(server):
    return [event for event in map(json.loads, server.log().splitlines()) if event["event"] == "audit"]


@pytest.mark.parametrize("name", [*ROLES, "bare"])
def test_every_rpc_is_refused_to_a_role_that_it_does_not_name(team, name):
    assert REQUESTS.keys() == set(METHODS)
    fill(team.server, team.admin)
    before, client = contents(team.admin), getattr(team, name)
    codes = {method: code_of(lambda m=method: call(client, m, **REQUESTS[m])) for method in REQUESTS}
    allowed = set(ALLOWED.get(name, ALLOWED["admin"]).split())
    assert {method for method, code in codes.items() if code != "PERMISSION_DENIED"} == allowed
    assert team.server.metric("contextd_refused_keys_total", reason="role") == len(METHODS) - len(allowed)
    assert (contents(team.admin) == before) == (name in ("proxy", "read"))


def test_json_and_mcp_obey_the_roles_too(team):
    ask = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read_page", "arguments": {}}}
    for role, allowed in (("proxy", False), ("app", True)):
        headers = {"Authorization": f"Bearer {key_of(role)}", "x_contextd_user": "ann"}
        reply = post(team.server, "/contextd.v1.ContextService/GetPage", {"user_id": "ann"}, **headers)
        assert reply.status == (200 if allowed else 403)
        assert (b"may not" not in post(team.server, "/mcp", ask, **headers).raw) == allowed


def test_a_reader_may_preview_and_an_app_must_name_a_user(team):
    assert code_of(lambda: team.read.session(**KEY, model="gpt-4o").assemble("Hi.", preview=True)) == "OK"
    assert code_of(lambda: call(team.read, "ForgetSubject", user_id="ann", words="pin", preview=True)) == "OK"
    assert not call(team.admin, "ListSessions").sessions
    for method in ("ListSessions", "ClearAnswerCache"):
        assert code_of(lambda m=method: call(team.app, m, user_id="ann")) == "OK"


def test_a_key_with_a_user_reaches_no_other(team):
    for user, code, status in (("bo", "OK", 200), ("ann", "PERMISSION_DENIED", 403)):
        assert code_of(lambda u=user: call(team.bo, "GetPage", user_id=u)) == code
        assert post(team.server, CHAT, HELLO, x_contextd_key=key_of("bo"), x_contextd_user=user).status == status


def test_the_proxy_takes_every_role_but_a_readers(team, upstream):
    statuses = [post(team.server, CHAT, HELLO, x_contextd_key=key_of(name)).status for name in [*ROLES, "unknown"]]
    assert statuses == [200, 200, 403, 200, 401] and len(upstream.seen) == 3
    assert [(each["code"], each.get("key")) for each in audit(team.server)] == [
        ("PERMISSION_DENIED", "the read"),
        ("UNAUTHENTICATED", None),
    ]


def test_the_audit_log_says_who_read_or_changed_what_and_holds_no_text_or_key(team):
    team.app.session("ann", "s", model="gpt-4o").assemble("My PIN is 7731.")
    call(team.read, "SearchMemories", user_id="ann", query="PIN 7731")
    call(team.bare, "PutAgent", agent_id="shop", agent={"system": "The PIN is 7731."})
    for client in (team.proxy, team.unknown, team.app):
        code_of(lambda c=client: call(c, "EraseUser", user_id="ann"))
    events = audit(team.server)
    assert [(each["method"], each["code"], each.get("role"), each.get("user_id")) for each in events] == [
        ("SearchMemories", "OK", "read", "ann"),
        ("PutAgent", "OK", "admin", None),
        ("EraseUser", "PERMISSION_DENIED", "proxy", "ann"),
        ("EraseUser", "UNAUTHENTICATED", None, None),
        ("EraseUser", "OK", "app", "ann"),
    ]
    assert events[0]["key"] == "the read" and events[1]["key"].startswith("sha256:") and events[1]["agent_id"] == "shop"
    assert all("127.0.0.1" in each["peer"] for each in events)
    assert "PIN" not in team.server.log() and "-key-" not in team.server.log()
    assert team.server.metric("contextd_refused_keys_total", reason="unknown") == 1


@pytest.mark.parametrize(
    ("entry", "cause"),
    [("role: root", "proxy, app, read or admin"), ("name: a", "role"), ("role: read, user: a", "user: is for")],
)
def test_a_key_with_no_clear_role_stops_the_server(tmp_path, entry, cause):
    (tmp_path / "keys.yaml").write_text(f"tenants: {{a: {{keys: [{{key: {key_of('a')}, {entry}}}]}}}}")
    refused = run("serve", f"--keys_file={tmp_path}/keys.yaml", f"--data_dir={tmp_path}")
    assert refused.returncode == 1 and cause in refused.stderr and key_of("a") not in refused.stderr


def test_restricted_knowledge_is_not_explained_to_an_app_nor_claimed_by_a_persons_key(team):
    page = {"collection": "help", "document_id": "pay", "text": "Staff get a discount of 40%."}
    call(team.admin, "PutDocument", document=page | {"metadata": {"audience": "staff"}})
    call(team.admin, "PutAgent", agent_id="a", agent={"retrieval": {"collections": ["help"]}})
    for client in (team.app, team.bo):
        assert bool(call(client, "SearchKnowledge", query="discount", audiences=["staff"]).passages) == (
            client is team.app
        )
    session = team.bo.session("bo", "s", agent_id="a", model="gpt-4o")
    assert "40%" not in session.assemble("What discount do staff get?", audiences=["staff"]).reply.request_json
    for client in (team.app, team.read):
        explained = call(client, "ExplainPhrase", user_id="bo", session_id="s", phrase="a discount of")
        assert ("40%" in str(explained)) == (client is team.read)
