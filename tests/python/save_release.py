"""Saves what this build stores, and its API, for every later release to be tested against.

python tests/python/save_release.py tests/fixtures/release-N
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.postgres import Postgres
from harness.sample import contents, fill, restrict
from harness.server import BUILD, ROOT, Server, run

folder = Path(sys.argv[1]).resolve()
folder.mkdir(parents=True)
with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
    with Server(scratch) as server:
        fill(server)
        restrict(server.client)
        server.settle()
        seen = contents(server.client)
    exported = run("export", f"--data_dir={scratch}/data", check=True).stdout
    url = postgres.new_database()
    run("import", f"--store={url}", input=exported, check=True)
    with Server(scratch, f"--store={url}") as server:
        server.settle()
    dump = subprocess.check_output([postgres.bin / "pg_dump", "--no-owner", url]).splitlines(keepends=True)
    files = {
        "contents.json": json.dumps(seen).encode(),
        "export.jsonl": exported.encode(),
        "contextd.db": Path(scratch, "data/contextd.db").read_bytes(),
        # Older versions of psql do not know these commands.
        "postgres.sql": b"".join(line for line in dump if not line.startswith((b"\\restrict", b"\\unrestrict"))),
    }
for name, data in files.items():
    (folder / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))
subprocess.run(
    [BUILD / "tools/bin/buf", "build", ROOT / "proto", "--exclude-source-info", "-o", folder / "api.binpb.gz"],
    check=True,
)
