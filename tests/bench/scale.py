"""Memory, start-up and throughput."""

import time

from harness.api import call
from harness.postgres import Postgres
from harness.server import BUILD
from rig import append, assemble, note, search, send

WEIGHTS_MB = (BUILD / "assets/embedder/model.onnx").stat().st_size / 1e6


def serve(rig, *flags):
    server = rig.server(*flags)
    call(server.client, "PutAgent", agent_id="a", agent={"system": "You are an assistant."})
    return server


def resident(server):
    return server.mebibytes() * 1.048576


def active(rig):
    server = serve(rig)
    note(f"idle: {resident(server) - WEIGHTS_MB:.0f} MB beyond the model's weights (at most 250)")
    for first in range(0, 10_000, 1000):
        send(server, [assemble(first + i, turn=rig.turn(rig.turns(50), do_not_remember=True)) for i in range(1000)])
    send(server, [assemble(user) for user in range(10_000)])
    note(f"10,000 active sessions, of a million messages: {resident(server):.0f} MB (at most 1,000)")
    server.stop()
    start = time.monotonic()
    server.start()
    server.client.call(assemble(0))
    note(f"from start to a first reply on that store: {time.monotonic() - start:.2f} s (at most 2)")


def users(rig):
    server = serve(rig, "--cache_mb=128", "--embedder_dir=none")
    idle = resident(server)
    for first in range(0, 100_000, 10_000):
        send(
            server,
            [assemble(first + i, turn=rig.turn(rig.turns(2)), recall="RECALL_MODE_ALWAYS") for i in range(10_000)],
        )
        send(server, [search(first + i, rig.question()) for i in range(10_000)])
    note(f"100,000 users, with --cache_mb=128: {(resident(server) - idle) / 1.048576:.0f} MiB above idle")


def traffic(rig, users, session="s"):
    """A turn for each user: the gate decides, and the reply is stored."""
    turns = [rig.turns(1) for _ in users]
    asked = [
        assemble(user, session_id=session, turn=rig.turn(each[:1]), recall=0)
        for user, each in zip(users, turns, strict=True)
    ]
    return asked + [append(user, rig.turn(each[1:]), session) for user, each in zip(users, turns, strict=True)]


def throughput(rig):
    postgres = rig.enter_context(Postgres())
    for name, flags in (("SQLite", []), ("PostgreSQL", [f"--store={postgres.new_database()}"])):
        server = serve(rig, *flags)
        send(server, [assemble(user, turn=rig.turn(rig.turns(100), do_not_remember=True)) for user in range(320)])
        reads = send(server, [assemble(i % 320) for i in range(10_000)], 32)
        turns = send(server, [each for _ in range(10) for each in traffic(rig, range(320))], 32)
        note(f"{name}, 32 clients, calls a second: {reads:,.0f} warm AssembleContext; {turns:,.0f} that store a turn")
        server.stop()


def soak(rig):
    server, sizes, start, calls = serve(rig, "--cache_mb=16"), [], time.monotonic(), 0
    while len(sizes) < rig.options.minutes:
        first = calls // 200
        send(server, requests := traffic(rig, range(first, first + 200)), 4)
        calls += len(requests)
        server.settle()
        if time.monotonic() - start > 60 * (len(sizes) + 1):
            sizes.append(round(resident(server)))
    note(f"soak of {calls:,} calls with --cache_mb=16, MB at each minute: {sizes}")


ROWS = [active, users, throughput, soak]
