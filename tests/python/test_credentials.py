"""API keys, tenants and their limits, and TLS."""

import hashlib
import json
import subprocess
from types import SimpleNamespace

import contextd
import grpc
import pytest
from harness.api import KEY, METHODS, call
from harness.sample import contents, fill
from harness.server import ROOT, code_of, free_port, is_serving, run, wait_for

LIGHT = "--embedder_dir=none"
ACME, OTHER = "acme-key-0123456789", "other-key-0123456789"
USER = {"user_id": KEY["user_id"]}
DOCUMENT = {"collection": "help", "document_id": "returns"}
SAID = {"messages_json": '{"role": "user", "content": "Do you remember my order number? Are returns free?"}'}
MEMORY = USER | {"memory_id": "new"}
# Each names what the first tenant has stored. Those that create something come last.
REQUESTS = {
    "GetAgent": {"agent_id": "shop"},
    "ListAgents": {},
    "GetModel": {"model": "gpt-4o"},
    "AuditAgent": {"agent_id": "shop"},
    "PackTasks": {"agent_id": "shop", "model": "gpt-4o", "tasks": [{"text": "Count."}]},
    "ClearAnswerCache": {},
    "DeleteAgent": {"agent_id": "shop"},
    "GetSession": KEY,
    "ListSessions": {},
    "ListUsers": {},
    "ListCalls": KEY,
    "GetCall": KEY,
    "ExplainPhrase": KEY | {"phrase": "order number"},
    "AuditCalls": {"agent_id": "shop"},
    "GetOverview": {},
    "ListMessages": KEY,
    "GetOriginal": KEY | {"sequence": 1},
    "FoldSession": KEY,
    "PutSummary": KEY | {"id": "1", "text": "{}"},
    "RedactMessage": KEY | {"sequence": 1},
    "DeleteSession": KEY,
    "GetMemory": MEMORY,
    "UpdateMemory": MEMORY | {"text": "Moved."},
    "ListMemories": USER,
    "SearchMemories": USER | {"query": "order number 成都"},
    "DeleteMemory": MEMORY,
    "GetPage": USER,
    "ExportUser": USER,
    "ForgetSubject": USER | {"words": "order number"},
    "EraseUser": USER,
    "DescribeServer": {},
    "GetDocument": DOCUMENT,
    "ListDocuments": {},
    "SearchKnowledge": {"query": "returns"},
    "GetCollection": {"collection": "help"},
    "PutCollection": {"collection": "help", "audiences": ["theirs"]},
    "GetSavings": {},
    "DeleteDocument": DOCUMENT,
    "AssembleContext": KEY | {"model": "gpt-4o", "turn": SAID, "agent": {"retrieval": {"collections": ["help"]}}},
    "AppendTurn": KEY | {"turn": SAID},
    "PutAgent": {"agent_id": "shop", "agent": {"system": "Theirs."}},
    "PutMemory": USER | {"memory": {"memory_id": "new", "key": "city", "text": "Theirs."}},
    "PutDocument": {"document": DOCUMENT | {"text": "Theirs."}},
}


@pytest.fixture
def tenants(start, stack, tmp_path):
    def save(text):
        """As Kubernetes replaces a Secret, and as Notepad saves a file."""
        (tmp_path / "next").write_text(text, encoding="utf-8-sig", newline="\r\n")
        (tmp_path / "next").replace(tmp_path / "keys.yaml")

    def make(*flags, **limits):
        hashed = "sha256:" + hashlib.sha256(OTHER.encode()).hexdigest()
        save(json.dumps({"tenants": {"acme": {"keys": [ACME]} | limits, "other": {"keys": [hashed]}}}, indent=2))
        server = start(f"--keys_file={tmp_path}/keys.yaml", LIGHT, *flags)
        acme, other = (stack.enter_context(contextd.Client(server.address, api_key=key)) for key in (ACME, OTHER))
        return SimpleNamespace(server=server, acme=acme, other=other, save=save)

    return make


def test_every_rpc_needs_a_key_and_another_tenants_key_reaches_nothing(tenants, store, stack):
    assert REQUESTS.keys() == set(METHODS)
    it = tenants(store)
    fill(it.server, it.acme)
    before = contents(it.acme)
    stranger = stack.enter_context(contextd.Client(it.server.address, api_key=ACME + "0"))
    for method, fields in REQUESTS.items():
        for client in (it.server.client, stranger):
            with pytest.raises(contextd.ContextdError, match="UNAUTHENTICATED"):
                call(client, method, **fields)
        try:
            reply = call(it.other, method, **fields)
        except contextd.ContextdError as error:
            assert error.code == grpc.StatusCode.NOT_FOUND, (method, error)
            continue
        assert not any(secret in str(reply) for secret in ("48213", "30 days", "Oslo", "shop", "faq")), method
        assert method.startswith(("A", "Put", "GetModel", "Export", "Describe")) or reply.ByteSize() <= len("..[]"), (
            method
        )
    assert contents(it.acme) == before and call(it.acme, "ClearAnswerCache").answers == 1
    assert ACME not in it.server.log()
    assert "Theirs" not in run("export", store, "--tenant=acme", f"--user={KEY['user_id']}", check=True).stdout


def test_keys_are_reloaded_and_a_bad_file_leaves_the_last_in_force(tenants):
    it = tenants()
    it.save("tenants: [")
    wait_for(lambda: "keys_not_reloaded" in it.server.log() and it.server.metric("contextd_keys_file_valid") == 0)
    assert code_of(lambda: call(it.acme, "ListAgents")) == "OK"
    it.save(f"tenants:\n  other:\n    keys: [{OTHER}]\n")
    wait_for(lambda: code_of(lambda: call(it.acme, "ListAgents")) == "UNAUTHENTICATED")
    assert code_of(lambda: call(it.other, "ListAgents")) == "OK"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "tenants"),
        ("tenants: {a: {keys: [short]}}", "tenants.a.keys: a key is 16"),
        ("tenants: {a: {keys: [KEY]}, b: {keys: [KEY]}}", "twice"),
        ("tenants: {a: {keys: [KEY], storage_mb: lots}}", "storage_mb"),
        ("tenants: {a: {keys: [], KEY}}", "only fields"),
    ],
)
def test_a_bad_keys_file_stops_the_server_and_quotes_no_key(tmp_path, text, cause):
    (tmp_path / "keys.yaml").write_text(text.replace("KEY", ACME))
    refused = run("serve", f"--keys_file={tmp_path}/keys.yaml", f"--data_dir={tmp_path}")
    assert refused.returncode == 1 and cause in refused.stderr and ACME not in refused.stderr


def test_a_tenants_rate_limit_holds_back_only_that_tenant(tenants):
    it = tenants(calls_per_second=0.01)
    assert [code_of(lambda: call(it.acme, "ListAgents")) for _ in range(3)] == ["OK"] + ["RESOURCE_EXHAUSTED"] * 2
    assert [code_of(lambda: call(it.other, "ListAgents")) for _ in range(3)] == ["OK"] * 3
    assert it.server.metric("contextd_refused_calls_total", tenant="acme", reason="rate") == 2


def test_a_full_tenant_can_read_and_delete_and_then_store_again(tenants, store):
    it = tenants(store, storage_mb=0.1)

    def append(client):
        return code_of(lambda: client.session(**KEY).append("A long parcel. " * 1000))

    def is_full():
        return it.server.metric("contextd_tenant_storage_bytes", tenant="acme") > 90_000

    codes = [append(it.acme) for _ in range(10)]
    assert codes[0] == "OK" and codes[-1] == "RESOURCE_EXHAUSTED" and append(it.other) == "OK"
    # A write that overlaps a measurement counts twice until the next one, so a refusal may come early.
    wait_for(lambda: append(it.acme) == "RESOURCE_EXHAUSTED" and is_full())
    it.server.restart()
    wait_for(is_full)
    assert append(it.acme) == "RESOURCE_EXHAUSTED" and call(it.acme, "GetSession", **KEY).session.last_sequence
    call(it.acme, "DeleteSession", **KEY)
    wait_for(lambda: append(it.acme) == "OK")


def test_retention_is_the_tenants_own(tenants):
    it = tenants("--retention_days=1", retention_days=1e-6)
    for client in (it.other, it.acme):
        client.session(**KEY).append("Hello.")
    wait_for(lambda: not call(it.acme, "ListSessions").sessions)
    assert call(it.other, "ListSessions").sessions


def certify(folder, name, authority=None):
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -out {name}.crt"
    signed = f" -CA {authority}.crt -CAkey {authority}.key -addext subjectAltName=IP:127.0.0.1" if authority else ""
    usage = " -addext keyUsage=digitalSignature,keyCertSign"
    subprocess.run(f"{command} -keyout {name}.key{signed}{usage}".split(), cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("mutual", [False, True])
def test_tls_admits_only_the_right_clients_and_probes_have_a_plain_port(tenants, tmp_path, mutual):
    for name, authority in [("ca", None), ("ca2", None), ("server", "ca"), ("client", "ca"), ("stranger", "ca2")]:
        certify(tmp_path, name, authority)
    health = f"127.0.0.1:{free_port()}"
    flags = [
        f"--tls_cert_file={tmp_path}/server.crt",
        f"--tls_key_file={tmp_path}/server.key",
        f"--health_listen={health}",
    ]
    server = tenants(*flags, *[f"--tls_client_ca_file={tmp_path}/ca.crt"] * mutual).server

    def works(authority=None, identity=None):
        flags = [f"--ca_file={authority}.crt"] if authority else []
        flags += [f"--cert_file={identity}.crt", f"--key_file={identity}.key"] if identity else []
        command = ["ingest", ROOT / "examples/knowledge", f"--server={server.address}", f"--api_key={ACME}", *flags]
        return run(*command, cwd=tmp_path).returncode == 0

    assert works("ca", "client") and not works() and not works("ca2", "client")
    assert works("ca") == works("ca", "stranger") == (not mutual)
    assert is_serving(health, "liveness") and is_serving(health, "contextd.v1.ContextService")
    certify(tmp_path, "server", "ca2")
    wait_for(lambda: works("ca2", "client"))
    refused = run("serve", LIGHT, flags[0], f"--tls_key_file={tmp_path}/client.key", f"--data_dir={tmp_path}")
    assert refused.returncode == 1 and "--tls_key_file" in refused.stderr
