"""Disks that fill up, and files that are damaged."""

import os
import subprocess
import tempfile

import pytest
from contextd import ContextdError
from harness.api import KEY, texts
from harness.postgres import Postgres
from harness.talk import prose


def test_damaged_pages_are_data_loss_with_advice_and_the_server_stays_up(start):
    server = start("--embedder_dir=none")
    server.client.session(**KEY).append(*[f"Marker. {prose(i, 40)}" for i in range(50)])
    server.stop()
    file = server.folder / "data/contextd.db"
    pages = [file.read_bytes()[at : at + 4096] for at in range(0, file.stat().st_size, 4096)]
    file.write_bytes(b"".join(b"\xff" * 4096 if b"Marker" in page else page for page in pages))
    server.start()
    with pytest.raises(ContextdError, match="DATA_LOSS.*restore"):
        texts(server.client, **KEY)
    assert server.process.poll() is None


@pytest.mark.proof
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_full_disk_is_a_clear_error_and_service_resumes_when_there_is_room(start, stack, kind):
    disk = stack.enter_context(tempfile.TemporaryDirectory())
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk], check=True)
    stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
    store = (
        f"--store={stack.enter_context(Postgres(disk)).new_database()}" if kind == "postgres" else f"--data_dir={disk}"
    )
    client = start(store, "--embedder_dir=none").client
    room = os.statvfs(disk)
    with open(f"{disk}/ballast", "wb") as ballast:
        ballast.write(bytes(room.f_bavail * room.f_frsize - (1 << 20)))
    session, acknowledged = client.session(**KEY), []
    with pytest.raises(ContextdError, match="RESOURCE_EXHAUSTED.*Free space"):
        while True:
            session.append(text := os.urandom(5000).hex(" ", 4))
            acknowledged.append(text)
    os.remove(f"{disk}/ballast")
    session.append("There is room again.")
    assert acknowledged and texts(client, **KEY) == [*acknowledged, "There is room again."]
