"""The manual: every snippet runs, and every link leads somewhere."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from harness.server import BUILD, ROOT, Server, wait_for
from harness.upstream import Answer, completion
from test_examples import CLEAN, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CLAUDES_REPLY = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Noted."}]}
# It stands for an agent that makes one call.
CLAUDE = """#!/bin/sh
curl --fail --silent "$ANTHROPIC_BASE_URL/v1/messages" \\
  --json '{"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": [{"role": "user", "content": "My order?"}]}'
"""


def snippets(page):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language != "text"]


class Reader:
    """Follows one page, beside `make run` on other ports, with a mock provider. Each method runs one language."""

    def __init__(self, folder, stack, upstream):
        self.folder, self.program = folder, ""
        for name, target in (("examples", ROOT / "examples"), ("k8s", ROOT / "k8s"), ("build", BUILD)):
            (folder / name).symlink_to(target)
        (logs := folder / ".claude/projects").mkdir(parents=True)
        shutil.copy(ROOT / "examples/support.json", logs)
        (folder / "claude").write_text(CLAUDE)
        (folder / "claude").chmod(0o755)
        upstream.answer = lambda seen: Answer(CLAUDES_REPLY if seen.path.endswith("/messages") else completion())
        make_run = ["sh", "-c", f'shift; exec $(make -sn run BUILD={BUILD} FLAGS="$*" | tail -1)', "-"]
        flags = [*upstream.flags, "--agents_dir=examples/agents"]
        self.server = stack.enter_context(Server(folder, *flags, command=make_run, cwd=ROOT))
        self.variables = {
            "PATH": f"{folder}:{BUILD}:{BUILD}/tools/helm/bin:{os.environ['PATH']}",
            "HOME": str(folder),
            "XDG_STATE_HOME": str(folder),
            "CONTEXTD_SERVER": self.server.address,
            "CONTEXTD_URL": self.server.http_url,
            "OPENAI_BASE_URL": f"{upstream.url}/v1",
            "ANTHROPIC_BASE_URL": upstream.url,
        } | dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "made-up")

    def run(self, command, stdin=""):
        return shell(command, self.folder, stdin, **self.variables)

    def follow(self, language, text):
        text = text.replace("http://127.0.0.1:8787", self.server.http_url).replace(
            "127.0.0.1:50051", self.server.address
        )
        # An earlier snippet may have erased her.
        self.server.client.session("ann", "s1", agent_id="support", model="gpt-4o").assemble("Is my order late?")
        getattr(self, language)(text)

    def sh(self, text):
        for line in text.splitlines():
            first, *rest = shlex.split(line, comments=True)
            if first == "export":
                self.variables.update([rest[0].split("=")])
            elif first == "make":
                # One of them is running this.
                shell(f"make --dry-run BUILD={BUILD} {rest[0]}")
            elif first == "helm":
                self.run(re.sub(r"helm \w+| --reuse-values", lambda m: "helm template" * m[0].startswith("helm"), line))
            elif first in ("docker", "kubectl"):
                # test_image.py and test_cluster.py take these steps, which need root.
                assert all((ROOT / word).exists() for word in rest if word.startswith("k8s/"))
            elif "--serve" in rest:
                # A reader's server is on the default port, and needs no variable.
                variables = {name: value for name, value in self.variables.items() if name != "CONTEXTD_SERVER"}
                options = {"cwd": self.folder, "env": CLEAN | variables, "stdout": subprocess.PIPE, "text": True}
                with subprocess.Popen(f"exec {line}", shell=True, **options) as replay:
                    assert any("The inspector is at" in each for each in replay.stdout)
                    replay.terminate()
            else:
                self.run(line.replace("curl ", "curl --fail "))

    def python(self, text):
        self.program += text

    def ts(self, text):
        tools = ROOT / "clients/node_modules/.bin"
        (self.folder / "package.json").write_text('{"type": "module"}')
        self.run(f"npm install --silent --offline ./$(npm pack --silent {ROOT}/clients/typescript | tail -1)")
        (self.folder / "node_modules/openai").symlink_to(ROOT / "examples/typescript/node_modules/openai")
        (self.folder / "agent.ts").write_text(text)
        self.run(f"{tools}/tsc --strict --skipLibCheck --module nodenext --target es2022 agent.ts && node agent.js")

    def yaml(self, text):
        """Its first line names its file."""
        file = self.folder / text.split()[1]
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        if file.parent.name == "agents":
            self.run(f"contextd doctor {file}")
        else:
            with Server(self.folder / file.stem, "--embedder_dir=none", f"--{file.stem}_file={file}") as server:
                wait_for(lambda: server.metric("contextd_store_up"))

    def json(self, text):
        (server,) = json.loads(text)["mcpServers"].values()
        listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        assert "search_memory" in self.run(shlex.join([server["command"], *server["args"]]), f"{listing}\n")


@pytest.mark.xdist_group("examples")
@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_every_snippet_runs(page, tmp_path, stack, upstream):
    reader = Reader(tmp_path, stack, upstream)
    for language, text in snippets(page):
        reader.follow(language, text)
    (tmp_path / "program.py").write_text(reader.program)
    reader.run(f"{sys.executable} program.py", "\n")


def test_the_api_reference_is_current():
    assert shell(f"{sys.executable} cmake/api_reference.py") == (ROOT / "docs/api.md").read_text(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
