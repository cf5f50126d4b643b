"""Collections, searched in a replica's memory and in PostgreSQL with pgvector. The same tests hold for both."""

import json
import threading
import uuid

import pytest
from contextd.v1.warning_pb2 import WARNING_CODE_NO_SUCH_COLLECTION
from harness.api import call
from harness.mock import vectors
from harness.postgres import Postgres
from harness.server import Server, run, wait_for
from harness.upstream import CHAT, Upstream, post

PAGES = {
    "returns": "# Returns\n## Time limit\nSend an item back within 30 days, and we repay you in full.",
    "delivery": "# Delivery\nParcels leave our warehouse on weekdays, and arrive within three days.",
    "login": "# Signing in\nIf you cannot recall your password, ask for a reset link by e-mail.",
    "errors": "# Errors\nThe code E5117 means that a card was declined by its bank.",
    "sizes": "# Sizes\nOur boots run small, so order half a size up.",
}
MARGINS = "# Margins\nThe wholesale margin on boots is 41 percent."
ASK_MARGIN = "What is the wholesale margin on boots?"


@pytest.fixture(scope="module")
def pgvector():
    with Postgres(pgvector=True) as running:
        yield running


@pytest.fixture(scope="module", params=["memory", "pgvector"])
def desk(request, tmp_path_factory):
    upstream, flags = Upstream(), []
    if request.param == "pgvector":
        flags = [f"--store={request.getfixturevalue('pgvector').new_database()}", "--pgvector_from=1"]
    with Server(tmp_path_factory.mktemp("desk"), *upstream.flags, "--proxy_wait_ms=20000", *flags) as server:
        server.upstream, server.in_database = upstream, bool(flags)
        yield server
    upstream.close()


class Shelf:
    def __init__(self, server):
        self.server, self.name = server, uuid.uuid4().hex
        self.rpc("PutAgent", agent_id=self.name, agent={"retrieval": {"collections": [self.name]}})
        for name, text in PAGES.items():
            self.put(name, text, url=f"https://help.example/{name}", title=name.title())
        self.settle()

    def rpc(self, method, **fields):
        return call(self.server.client, method, **fields)

    def put(self, name, text, **fields):
        self.rpc("PutDocument", document={"collection": self.name, "document_id": name, "text": text} | fields)

    def settle(self):
        def is_settled():
            state = self.rpc("GetCollection", collection=self.name)
            return state.unembedded_chunks == 0 and state.in_database == self.server.in_database

        wait_for(is_settled)

    def search(self, query, **fields):
        passages = self.rpc("SearchKnowledge", collection=self.name, query=query, **fields).passages
        return [passage.document_id for passage in passages]

    def ask(self, question, session=None, **fields):
        turn = {"messages_json": json.dumps({"role": "user", "content": question})}
        usual = {"user_id": uuid.uuid4().hex, "session_id": "s", "model": "gpt-4o", "format": "FORMAT_OPENAI_CHAT"}
        key = {"user_id": self.name, "session_id": session} if session else {}
        return self.rpc("AssembleContext", agent_id=self.name, turn=turn, **usual | key | fields)

    def ways(self, question):
        """What each way in gives a caller who is shown to be nobody."""
        arguments = {"collection": self.name, "query": question}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        message["params"] = {"name": "search_knowledge", "arguments": arguments}
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": question}]}
        post(self.server, CHAT, body, x_contextd_agent=self.name, x_contextd_session=uuid.uuid4().hex)
        return {
            "assembly": self.ask(question).request_json,
            "search": str(self.rpc("SearchKnowledge", **arguments)),
            "search of all": str(self.rpc("SearchKnowledge", query=question, limit=100)),
            "mcp": post(self.server, "/mcp", message, x_contextd_user="ann").raw.decode(),
            "proxy": self.server.upstream.seen[-1].raw.decode(),
        }


@pytest.fixture
def shelf(desk):
    return Shelf(desk)


def test_a_page_is_found_by_meaning_by_a_code_and_from_the_other_language(shelf):
    for question, page in [
        ("How long do I have to get my money back?", "returns"),
        ("E5117 again!!", "errors"),
        ("我忘记密码了，怎么办？", "login"),
    ]:
        assert shelf.search(question)[0] == page
        assert PAGES[page].splitlines()[-1] in shelf.ask(question).request_json
    for unrelated in ("Who painted the Night Watch?", "明天会下雨吗？"):
        assert not shelf.ask(unrelated).citations


def test_a_citation_has_its_title_url_and_heading(shelf):
    cited = shelf.ask("Within how many days can I send an item back?").citations[0]
    assert (cited.title, cited.url, cited.heading) == ("Returns", "https://help.example/returns", "Time limit")


@pytest.mark.parametrize("restricted", ["document", "collection"])
def test_what_is_restricted_is_served_only_to_its_audience_by_every_way_in(shelf, restricted):
    secret = uuid.uuid4().hex
    shelf.put("margins", f"{MARGINS} {secret}")
    shelf.settle()
    assert all(secret in text for text in shelf.ways(ASK_MARGIN).values())
    if restricted == "document":
        shelf.put("margins", f"{MARGINS} {secret}", metadata={"audience": "Staff, partners"})
    else:
        shelf.rpc("PutCollection", collection=shelf.name, audiences=["staff"])
    for _ in ("at once", "when it has been indexed"):
        assert [way for way, text in shelf.ways(ASK_MARGIN).items() if secret in text] == []
        assert secret not in shelf.ask(ASK_MARGIN, audiences=["customers"]).request_json
        assert secret not in shelf.ask(ASK_MARGIN, knowledge_filter={"plan": "pro"}).request_json
        assert secret in shelf.ask(ASK_MARGIN, audiences=["staff"]).request_json
        assert shelf.search(ASK_MARGIN, audiences=["staff"])[0] == "margins"
        shelf.settle()


def test_a_session_loses_a_passage_with_the_right_to_it(shelf):
    shelf.put("margins", MARGINS, metadata={"audience": "staff"})
    assert "41 percent" in shelf.ask(ASK_MARGIN, "s", audiences=["staff"]).request_json
    shelf.rpc(
        "AppendTurn",
        user_id=shelf.name,
        session_id="s",
        turn={"messages_json": '{"role":"assistant","content":"Fair."}'},
    )
    assert "41 percent" not in shelf.ask("Thanks.", "s").request_json


def test_a_filter_finds_its_one_page_among_nearer_ones(shelf):
    for number in range(80):
        shelf.put(f"boots{number}", f"Boots of line {number} run small, so order half a size up.")
    shelf.put("hats", "Hats come in one size.", metadata={"shop": "north"})
    shelf.settle()
    cited = shelf.ask("Which size of hats or boots should I order?", knowledge_filter={"shop": "north"}).citations
    assert [each.document_id for each in cited] == ["hats"]


def test_a_change_is_served_at_once_and_a_deleted_page_leaves_past_calls(shelf):
    question = "Within how many days can I send an item back?"
    shelf.put("returns", "Send an item back within 45 days.")
    sent = shelf.ask(question, "s").request_json
    assert "45 days" in sent and "30 days" not in sent
    key = {"user_id": shelf.name, "session_id": "s"}

    assert "45 days" in str(shelf.rpc("GetCall", **key))
    shelf.rpc("DeleteDocument", collection=shelf.name, document_id="returns")
    assert "returns" not in shelf.search(question)
    assert "45 days" not in str(shelf.rpc("GetCall", **key))


def test_a_collection_that_does_not_exist_is_named(shelf):
    shelf.rpc("PutAgent", agent_id=shelf.name, agent={"retrieval": {"collections": [shelf.name, "hlep"]}})
    reply = shelf.ask("Which size of boots should I order?")
    (warning,) = (each for each in reply.warnings if each.code == WARNING_CODE_NO_SUCH_COLLECTION)
    assert "hlep" in warning.message and reply.citations


def test_an_ingest_sets_front_matter_and_keeps_other_metadata(shelf, tmp_path):
    def ingest(front):
        (tmp_path / "a.md").write_text(f"---\n{front}\n---\n{MARGINS}")
        done = run("ingest", tmp_path, f"--collection={shelf.name}", f"--server={shelf.server.address}", "--wait")
        assert done.returncode == 0, done.stderr
        assert shelf.rpc("GetCollection", collection=shelf.name).unembedded_chunks == 0
        return dict(shelf.rpc("GetDocument", collection=shelf.name, document_id="a.md").document.metadata)

    shelf.put("a.md", MARGINS, metadata={"owner": "finance"})
    assert ingest("audience: [staff, partners]\nyear: 2026") == {
        "owner": "finance",
        "audience": "staff, partners",
        "year": "2026",
    }
    assert "a.md" not in shelf.search(ASK_MARGIN)
    assert ingest("audience: staff") == {"owner": "finance", "audience": "staff"}


def test_a_new_replica_searches_in_the_database_and_an_emptied_collection_leaves_no_table(start, pgvector):
    url = pgvector.new_database()
    first = start(f"--store={url}", "--pgvector_from=3")
    first.in_database = True
    shelf = Shelf(first)
    shelf.server = start(f"--store={url}")
    assert shelf.search("How long do I have to get my money back?")[0] == "returns"
    assert shelf.server.metric("contextd_index_bytes") == 0
    for name in PAGES:
        shelf.rpc("DeleteDocument", collection=shelf.name, document_id=name)
    wait_for(lambda: pgvector.sql(url, "SELECT COUNT(*) FROM pg_tables WHERE tablename LIKE 'mirror\\_%'") == "0")


def test_embedding_a_backlog_does_not_read_again_what_is_done(start, mock, postgres):
    url, allowed = postgres.new_database(), threading.Semaphore(0)
    model = mock(lambda body: allowed.acquire() and vectors(body))
    server = start(f"--store={url}", f"--embeddings_url={model.url}")
    text = "\n\n".join(f"Parcel {number} has come. " * 45 for number in range(1500))
    chunks = sum(
        call(server.client, "PutDocument", document={"collection": "c", "document_id": name, "text": text}).chunks
        for name in "abcd"
    )
    postgres.sql(url, "ANALYZE")
    wait_for(lambda: allowed.release() or sum(len(body["input"]) for body in model.bodies) > chunks / 4)
    # The planner now expects most rows to be waiting, all over the table.
    postgres.sql(url, "ANALYZE")
    allowed.release(chunks)
    server.settle(120)
    server.stop()
    others = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type ~ 'client'"
    wait_for(lambda: int(postgres.sql(url, others)) == 1)
    read = int(postgres.sql(url, "SELECT SUM(idx_tup_fetch) FROM pg_stat_user_indexes WHERE relname = 'memories'"))
    assert chunks < read < 20 * chunks, read / chunks
