"""kill -9 under concurrent appends."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from contextd.v1.service_pb2_grpc import ContextServiceStub
from harness.api import request_for, texts
from harness.server import wait_for

WRITERS = 8


@pytest.mark.parametrize("kills", [4, pytest.param(200, marks=pytest.mark.proof)])
def test_no_acknowledged_turn_is_lost_doubled_or_reordered(start, store, kills):
    server = start(store, "--embedder_dir=none")
    acknowledged = [0] * WRITERS

    def write(stub, writer):
        """Starts with the turn that was in flight, as a client that retries does. Two writers share each session."""
        while True:
            name = f"{writer} {acknowledged[writer]}"
            turn = {"request_id": name, "messages": [{"role": "ROLE_USER", "parts": [{"text": name}]}] * 2}
            try:
                stub.AppendTurn(request_for("AppendTurn", user_id="u", session_id=str(writer // 2), turn=turn))
            except grpc.RpcError as error:
                return error.code()
            acknowledged[writer] += 1

    rng = random.Random(1)
    for _ in range(kills):
        options = [("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(server.address, options) as channel, ThreadPoolExecutor(WRITERS) as pool:
            goal = sum(acknowledged) + WRITERS
            ends = pool.map(write, [ContextServiceStub(channel)] * WRITERS, range(WRITERS))
            wait_for(lambda goal=goal: sum(acknowledged) >= goal)
            time.sleep(rng.uniform(0, 0.05))
            server.stop(signal.SIGKILL)
            assert set(ends) == {grpc.StatusCode.UNAVAILABLE}
        server.start()

    for writer, count in enumerate(acknowledged):
        said = texts(server.client, user_id="u", session_id=str(writer // 2))
        mine = [int(text.split()[1]) for text in said[::2] if text.startswith(f"{writer} ")]
        assert said[::2] == said[1::2] and mine in (list(range(count)), list(range(count + 1)))
    print(f"{kills} kills, {sum(acknowledged)} turns acknowledged")
