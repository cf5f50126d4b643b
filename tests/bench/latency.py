"""Each kind of work, timed beside its peer."""

import itertools
import json
import os
import statistics
import threading
import time

import peers
from contextd.v1.agent_pb2 import GetAgentRequest
from harness.api import call
from harness.messages import text_of
from harness.server import BINARY, BUILD, ROOT, wait_for
from rig import HAN, Language, append, assemble, compare, in_turns, note, probe, search, send, to

SESSIONS, CALLS, ROUNDS, EVERYDAY_CALLS = 100, 2050, 15, 200
# A person takes at least this long to read a reply, and background work goes on meanwhile.
READING_SECONDS = 0.04


def with_sessions(rig, server):
    """A hundred users, each with a session of 200 turns. Returns the turns, and the size of a reply."""
    call(
        server.client, "PutAgent", agent_id="a", agent={"system": "You are an assistant.", "budget": {"history": 12000}}
    )
    sessions = [rig.turns(200)[:-1] for _ in range(SESSIONS)]
    replies = [
        server.client.call(assemble(user, turn=rig.turn(each, do_not_remember=True)))
        for user, each in enumerate(sessions)
    ]
    size = statistics.mean(reply.ByteSize() for reply in replies)
    note(f"{statistics.mean(reply.input_tokens for reply in replies):,.0f} tokens in {size:,.0f} bytes out")
    return sessions, int(size)


def echoes(address, method, size, texts):
    return [(f"{address} /Peer/{method}", (text.encode() + b"\0").ljust(size, b"x")) for text in texts]


def warm_calls(rig, server, count=CALLS):
    return [to(server, assemble(rig.rng.randrange(SESSIONS))) for _ in range(count)]


def assembly(rig):
    server, peer = rig.server(), rig.peer()
    sessions, size = with_sessions(rig, server)
    ours, echo = in_turns(warm_calls(rig, server), echoes(peer, "Echo", size, [""] * CALLS))
    compare("AssembleContext, 200 turns", ours, "gRPC echo", echo, at_most=3)
    compare("the same", ours, "LangChain trim_messages", peers.trim_times(rig.folder(), sessions, 7000), faster=10)
    turns = [rig.said() for _ in range(CALLS)]
    stored = [to(server, assemble(rig.rng.randrange(SESSIONS), turn=turn)) for turn in turns]
    ours, theirs = in_turns(stored, echoes(peer, "Commit", size, [turn["messages_json"] for turn in turns]))
    compare("with a new turn stored", ours, "echo and a synced commit", theirs, at_most=2)


def kept_calls(rig):
    """The longest transcript, call by call, on a server that keeps calls and on one that does not."""
    recorded = max(rig.transcripts, key=lambda each: len(each["messages"]))
    messages, agent = recorded["messages"], {"profile": "auto", "tools_json": json.dumps(recorded.get("tools", []))}
    ends = [at for at in range(1, len(messages)) if messages[at]["role"] == "assistant" != messages[at - 1]["role"]]
    turns = [rig.turn(messages[start:end]) for start, end in itertools.pairwise([0, *ends])]
    target = {"model": "claude-sonnet-4-5", "format": "FORMAT_ANTHROPIC"}
    servers = [rig.server("--embedder_dir=none", f"--keep_calls={keeps}") for keeps in ("true", "false")]
    for server in servers:
        call(server.client, "PutAgent", agent_id="a", agent=agent)
    sides = [[to(each, assemble(user, turn=turn, **target)) for user in range(8) for turn in turns] for each in servers]
    kept, unkept = in_turns(*sides)
    compare(f"a call of a run of {len(turns)}, kept", kept, "not kept", unkept, at_most=1.1)
    sizes = [server.stop() or (server.folder / "data/contextd.db").stat().st_size for server in servers]
    note(f"kept calls add {sizes[0] / sizes[1] - 1:.0%} to the store (at most 30%)")


def with_memories(rig, server, user):
    said = [message for message in rig.turns(20000) if len(message["content"]) < 400][:10000]
    send(server, [append(user, rig.turn(said[at : at + 20]), f"old{at}") for at in range(0, len(said), 20)])
    server.settle(600)
    server.client.call(search(user, "anything"))
    wait_for(server.is_idle, 600)
    return said


def recall(rig):
    server, peer = rig.server(), rig.peer()
    _, size = with_sessions(rig, server)
    memories = with_memories(rig, server, 0)
    questions = [rig.question() for _ in range(1050)]
    recalls = [
        to(
            server,
            assemble(0, turn=rig.turn([{"role": "user", "content": text}]), recall="RECALL_MODE_ALWAYS", preview=True),
        )
        for text in questions
    ]
    ours, theirs, searches = in_turns(
        recalls, echoes(peer, "Embed", size, questions), [to(server, search(0, text)) for text in questions]
    )
    compare("with recall over 10,000 memories", ours, "echo and an embedding", theirs, at_most=2)
    compare(
        "SearchMemories, 10,000", searches, "mem0", peers.mem0_times(rig.folder(), memories, questions[:50]), faster=5
    )


def everyday(rig):
    """A user with 10,000 memories is answered and speaks again, and the gate decides on recall."""
    servers = [rig.server(command=[binary]) for binary in (BINARY, rig.options.baseline)]
    for language, chinese in (("English", False), ("Chinese", True)):
        talk = [
            {"role": each["role"], "content": text}
            for each in rig.messages
            if each["role"] in ("user", "assistant")
            and 0 < len(text := text_of(each)) < 600
            and bool(HAN.search(text)) == chinese
        ]
        pairs = [pair for pair in itertools.pairwise(talk) if [each["role"] for each in pair] == ["assistant", "user"]]
        past = list(itertools.islice(itertools.cycle(pairs[:-EVERYDAY_CALLS] or pairs), 5000))
        old = [append(language, rig.turn(sum(past[at : at + 10], ())), f"old{at}") for at in range(0, 5000, 10)]
        new = list(itertools.islice(itertools.cycle(pairs[-EVERYDAY_CALLS:]), EVERYDAY_CALLS))
        for server in servers:
            call(server.client, "PutAgent", agent_id="a", agent={"system": "You are an assistant."})
            send(server, old)
        for server in servers:
            server.settle(900)
            server.client.call(assemble(language, turn=rig.turn(new[0][1:]), recall="RECALL_MODE_ALWAYS", preview=True))
            wait_for(server.is_idle, 600)
        times = [[] for _ in servers]
        for number, (reply, said) in enumerate(new):
            fields = {"session_id": f"new{number // 20}", "recall": "RECALL_MODE_UNSPECIFIED"}
            for server, taken in zip(servers, times, strict=True):
                server.client.call(append(language, rig.turn([reply]), fields["session_id"]))
                time.sleep(READING_SECONDS)
                # The first record only opens the connection.
                records = [to(server, GetAgentRequest(agent_id="a"))]
                records.append(to(server, assemble(language, turn=rig.turn([said]), **fields)))
                taken.append(probe("call", 1, records=records)[1][0])
        compare(f"the everyday call, in {language}", times[0], "the baseline", times[1], at_most=0.7)


def page(rig):
    """A user of a dozen sessions has their page in place, and asks on."""
    server = rig.server()
    call(server.client, "PutAgent", agent_id="a", agent={"system": "You are an assistant."})
    past = [append(user, rig.turn(rig.turns(3)), f"old{at}") for user in range(SESSIONS) for at in range(12)]
    send(server, past)
    server.settle(900)
    opening = [{"role": "user", "content": "What do you know about me?"}]
    for user in range(SESSIONS):
        assert server.client.call(assemble(user, turn=rig.turn(opening), recall=0)).page_tokens
    sides = [
        [
            to(server, assemble(at % SESSIONS, turn=rig.turn(rig.turns(1)[::-1], do_not_remember=True), **fields))
            for at in range(1050)
        ]
        for fields in ({"recall": "RECALL_MODE_UNSPECIFIED"}, {"session_id": "plain"})
    ]
    ours, plain = in_turns(*sides)
    compare("a turn whose page is in place", ours, "a stored turn", plain, at_most=1.5)


def folding(rig):
    """Runs that have reached 100,000 tokens of file text. One side's window is then too small for that."""

    def read(number):
        made = {"name": "read_file", "arguments": json.dumps({"path": f"notes/{number}.txt"})}
        return [
            {
                "role": "assistant",
                "content": rig.rng.choice(rig.answered),
                "tool_calls": [{"id": f"c{number}", "type": "function", "function": made}],
            },
            {"role": "tool", "tool_call_id": f"c{number}", "content": "\n".join(language.sentences(40))},
        ]

    # The cache must hold every run, or the calls that do not fold would be slow for want of it.
    server, language, runs = rig.server("--cache_mb=2048"), Language(), range(150)
    for name, history in (("roomy", 120_000), ("tight", 40_000)):
        agent = {"profile": "code-large", "budget": {"history": history, "max_input": 124_000}}
        call(server.client, "PutAgent", agent_id=name, agent=agent)
    for user in runs:
        messages = [{"role": "user", "content": rig.question()}, *(each for at in range(92) for each in read(at))]
        reply = server.client.call(assemble(user, agent_id="roomy", turn=rig.turn(messages, do_not_remember=True)))
    wait_for(server.is_idle)
    plain, folds = (
        in_turns([to(server, assemble(user, agent_id=name, turn=rig.turn(read(at)))) for user in runs], batch=10)[0]
        for at, name in enumerate(("roomy", "tight"), 92)
    )
    assert server.metric("contextd_folds_total") == len(runs)
    work = f"a call that folds {round(reply.input_tokens, -3):,} tokens, at p99"
    compare(work, folds, "one that does not", plain, at_most=10, on=0.99)


def appends(rig):
    tally = f"{rig.folder()}/syncs"
    server = rig.server(env={"LD_PRELOAD": str(BUILD / "tests/libcount_syncs.so"), "SYNCS_FILE": tally})
    before, count = os.path.getsize(tally), 16000
    rate = send(server, [append(i % 320, rig.said()) for i in range(count)], 32)
    syncs = os.path.getsize(tally) - before
    note(f"AppendTurn, 32 clients: {count / syncs:.1f} appends a sync (at least 4), {rate:,.0f} a second")


def counting(rig):
    encoding = peers.tiktoken_encoding(rig.folder())
    coding = [each for each in rig.transcripts if "import " in json.dumps(each)] or rig.transcripts
    code = dict.fromkeys(str(m["content"]) for each in coding for m in each["messages"] if m["role"] == "tool")
    for name, texts in (("code", code), ("Chinese", rig.texts(lambda message: True, True))):
        whole = "\n".join(texts)
        pages = [whole[at : at + 2000] for at in range(0, len(whole), 2000)]
        ours, theirs = [], []
        for _ in range(ROUNDS):  # Each in a new process, which remembers no text.
            ours += probe("count", BUILD / "assets", records=[("", page.encode()) for page in pages])
            theirs += peers.timed(encoding.encode_ordinary, pages)
        assert [tokens for _, tokens in ours] == [len(encoding.encode_ordinary(page)) for page in pages] * ROUNDS
        compare(f"counting 2,000 characters of {name}", [micros for micros, _ in ours], "tiktoken", theirs, faster=3)


def long_session(rig):
    """Both fold, and are timed as they grow, so that their windows are alike."""
    server = rig.server("--embedder_dir=none")
    call(server.client, "PutAgent", agent_id="a", agent={"system": "You are an assistant.", "profile": "default"})
    for name, length in (("long", 10000), ("short", 100)):
        for _ in range(0, length, 20):
            send(
                server,
                [assemble(f"{name}{i}", turn=rig.turn(rig.turns(20), do_not_remember=True)) for i in range(10)],
                2,
            )
    turns = [rig.turns(1) for _ in range(550)]
    long, short = in_turns(
        *(
            [
                to(server, assemble(f"{name}{i % 10}", turn=rig.turn(each[::-1], do_not_remember=True)))
                for i, each in enumerate(turns)
            ]
            for name in ("long", "short")
        )
    )
    compare("a session of 10,000 turns", long, "one of 100", short, at_most=1.2)
    server.restart()
    cold = probe("call", 1, records=[to(server, assemble(f"long{i}")) for i in range(10)])
    first, others = cold[0][0] / 1000, statistics.median(each[0] for each in cold[1:-1]) / 1000
    note(f"after a restart: {first:.1f} ms for the first call, with its connection; {others:.1f} ms for other sessions")


def vectors(rig):
    """It takes thousands of different sentences, which few transcripts have."""
    tables = sorted((ROOT / "retrieval/meaning/examples").glob("*.tsv"))
    rows = (row.partition("\t")[2] for table in tables for row in table.read_text().splitlines())
    sentences = [each for each in dict.fromkeys(rows) if len(each) > 20 and not HAN.search(each)]
    rig.rng.shuffle(sentences)
    results = probe(
        "vectors", BUILD / "assets", 20_000, 200_000, records=[("", each.encode()) for each in sentences[:12000]]
    )
    small, large = results[:500], results[500:]
    compare("search in 200,000 vectors", [each[0] for each in large], "20,000", [each[0] for each in small], at_most=2)
    note(
        "recall@10: {:.3f} and {:.3f} (at least 0.95)".format(
            *(statistics.mean(each[1] for each in side) for side in (large, small))
        )
    )


def routing(rig):
    server = rig.server()
    tools = list(
        {
            json.dumps(tool): tool.get("function", tool) for each in rig.transcripts for tool in each.get("tools", [])
        }.values()
    )
    rig.rng.shuffle(tools)
    catalogue = [tool | {"name": f"{tool['name'][:58]}_{i}"} for i, tool in zip(range(1000), itertools.cycle(tools))]
    for count in (1000, 100):
        call(
            server.client,
            "PutAgent",
            agent_id=f"a{count}",
            agent={"tools_json": json.dumps(catalogue[:count]), "max_tools": 8},
        )
    server.settle()
    turns = [rig.said() for _ in range(550)]
    many, few = in_turns(
        *(
            [to(server, assemble(0, agent_id=name, turn=turn, preview=True)) for turn in turns]
            for name in ("a1000", "a100")
        )
    )
    compare("routing among 1,000 tools", many, "100", few, at_most=2)


def ingest(rig):
    server = rig.server()
    with_sessions(rig, server)
    (idle,) = in_turns(warm_calls(rig, server, 10000))
    done = threading.Event()

    def load():
        for number in itertools.count():
            text = "\n\n".join(message["content"] for message in rig.turns(100))
            call(server.client, "PutDocument", document={"collection": "c", "document_id": str(number), "text": text})
            if done.wait(0.05):
                return

    records = warm_calls(rig, server, 10000)
    (loader := threading.Thread(target=load)).start()
    wait_for(lambda: server.metric("contextd_index_backlog") > 200)
    (busy,) = in_turns(records)
    done.set()
    loader.join()
    assert server.metric("contextd_index_backlog") > 0
    compare("p99 of AssembleContext during an ingest", busy, "idle", idle, at_most=3, on=0.99)


ROWS = [
    everyday,
    assembly,
    page,
    folding,
    kept_calls,
    recall,
    appends,
    counting,
    long_session,
    vectors,
    routing,
    ingest,
]
