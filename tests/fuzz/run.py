"""Runs each fuzz target, from seeds in its own format.

python tests/fuzz/run.py FUZZER SECONDS [TARGET...]
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

sys.path.append(str(Path(__file__).parents[1] / "python"))

from harness.providers import PROVIDERS
from harness.server import ROOT
from harness.streams import events_of
from harness.talk import STOCK
from test_formats import ATTACHMENTS, CALL

FUZZER, SECONDS = Path(sys.argv[1]).resolve(), sys.argv[2]
SEEDS = {
    "tokenizer": ["It's 订单 12345,\r\n\t  fooBar()  🙂e\u0301", "a" * 200],
    "events": [],
    "files": [
        *(path.read_text() for path in ROOT.glob("examples/**/*.yaml")),
        json.dumps([STOCK] * 3),
        "<html><body>" + "<p>A <a href='x'>link</a> &amp; 字</p><script>x</script>" * 20,
        "ok\n" * 50 + "ERROR: here\n" + "ok\n" * 50,
    ],
}
for kind in PROVIDERS:
    provider = kind()
    said = {"role": "user", "parts" if kind.format == "gemini" else "content": ATTACHMENTS[kind.format]}
    reply = provider.reply({"model": "m", "messages": [{"role": "user", "content": [{}]}]}, "Looking.", [CALL])
    results = provider.results([(SimpleNamespace(id=CALL[0] if kind.format != "gemini" else "", name=CALL[1]), "3")])
    SEEDS[kind.format] = [json.dumps(each) for each in (said, reply, [reply, *results], [said, reply, *results])]
    SEEDS["events"].append(b"".join(events_of(kind.format, reply)).decode())


def fuzz(target):
    corpus = FUZZER.parent / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]):
        (corpus / f"seed{number}").write_text(seed)
    command = [
        FUZZER,
        corpus,
        f"-max_total_time={SECONDS}",
        "-max_len=4096",
        "-timeout=10",
        f"-artifact_prefix={corpus}-",
    ]
    done = subprocess.run(command, env=os.environ | {"FUZZ_TARGET": target}, stderr=subprocess.PIPE)
    log = done.stderr.decode(errors="replace").splitlines()
    print(f"{target}:", "\n".join(log[-60 if done.returncode else -2 :]), flush=True)
    return done.returncode


with ThreadPoolExecutor(os.cpu_count()) as pool:
    sys.exit(any(list(pool.map(fuzz, sys.argv[3:] or SEEDS))))
