"""The TypeScript package, installed from its packed tarball."""

import json
import os
import shutil
import subprocess
import sys

from harness.api import call
from harness.server import ROOT

TOOLS = ROOT / "clients/node_modules/.bin"
# An edge runtime has the web's globals and none of Node's.
ON_THE_EDGE = """
const web = { fetch, crypto, console, setTimeout, AbortSignal, DOMException, url: process.env.CONTEXTD_URL };
require("node:vm").runInNewContext(require("node:fs").readFileSync("edge.js", "utf8"), web);
"""


def test_it_installs_checks_and_runs_in_node_and_with_only_the_webs_globals(start, stack, tmp_path):
    server = start("--embedder_dir=none", "--http_listen=127.0.0.1:0")
    model = stack.enter_context(
        subprocess.Popen([sys.executable, ROOT / "examples/mock_model.py"], stdout=subprocess.PIPE, text=True)
    )
    stack.callback(model.kill)
    variables = {
        "OPENAI_BASE_URL": model.stdout.readline().strip(),
        "OPENAI_API_KEY": "made-up",
        "CONTEXTD_URL": server.http_url,
    }

    def shell(*command):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (tmp_path / "package.json").write_text(json.dumps({"type": "module"}))
    tarball = shell("npm", "pack", "--silent", ROOT / "clients/typescript").split()[-1]
    shell("npm", "install", "--silent", "--offline", f"./{tarball}")
    (tmp_path / "node_modules/openai").symlink_to(ROOT / "examples/typescript/node_modules/openai")
    shutil.copy(ROOT / "clients/typescript/example.ts", tmp_path)
    shell(TOOLS / "tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "example.ts")
    printed = shell("node", "example.js")
    assert printed.startswith("It is 18 °C and sunny. (mock model, lookup 1 of this session)\nslot       tokens budget")
    assert printed.endswith("100 tokens for the ending\nnot_found\n")
    assert call(server.client, "ListMemories", user_id="ann").memories[0].HasField("expire_time")

    worker = (
        'import { Client } from "contextd"; new Client({ url }).session("e", "s", { model: "gpt-4o" }).assemble("你好")'
    )
    (tmp_path / "worker.js").write_text(f"{worker}.then((context) => console.log(context.body.messages[0].content));")
    shell(TOOLS / "esbuild", "worker.js", "--bundle", "--platform=neutral", "--format=iife", "--outfile=edge.js")
    assert shell("node", "--input-type=commonjs", "-e", ON_THE_EDGE) == "你好\n"
