"""Each language's agent, the README's commands, and the manual's links."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from harness.server import BUILD, ROOT, Server
from harness.upstream import completion
from test_credentials import certify

LANGUAGES = ["python", "go", "typescript", "java"]
KEY = "a-key-0123456789"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# No test may reach a real provider, or inherit the jobs of the `make` that runs it.
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "MAKE", "CONTEXTD_"))}
together = pytest.mark.xdist_group("examples")


def shell(command, **variables):
    done = subprocess.run(command, shell=True, cwd=ROOT, env=CLEAN | variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@together
def test_one_session_goes_through_all_four_languages_with_a_key_and_tls(start, tmp_path):
    certify(tmp_path, "ca")
    certify(tmp_path, "server", "ca")
    (tmp_path / "keys.yaml").write_text(f"tenants: {{acme: {{keys: [{KEY}]}}}}")
    server = start("--keys_file=keys.yaml", "--tls_cert_file=server.crt", "--tls_key_file=server.key", cwd=tmp_path)
    access = {"CONTEXTD_SERVER": server.address, "CONTEXTD_API_KEY": KEY, "CONTEXTD_CA_FILE": f"{tmp_path}/ca.crt"}
    for number, language in enumerate(LANGUAGES, 1):
        printed = shell(f"examples/run.sh {BUILD} {language}", SESSION="shared", **access)
        assert f"It is 18 °C and sunny in 杭州. (mock model, lookup {number} of this session)" in printed
        assert re.search(r"^slot +tokens budget\nsystem +\d+ +\d+\ntools ", printed, re.MULTILINE)
        assert server.metric("contextd_output_tokens_total") == number * 20
    assert server.metric("contextd_epoch_causes_total") == 1


@together
@pytest.mark.parametrize("page", ["README.md", "docs/README.zh.md"])
def test_the_commands_that_a_readme_shows_work(tmp_path, mock, page):
    text = (ROOT / page).read_text()
    blocks = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    commands = [re.sub(r" +#.*", "", each) for each in "".join(blocks).replace("\\\n", "").splitlines()]
    assert commands[:2] == ["make run", "make test"]
    (logs := tmp_path / "home/.claude/projects").mkdir(parents=True)
    shutil.copy(ROOT / "examples/support.json", logs)
    # On other ports, with another folder and a mock provider. `make test` is what runs this.
    make_run = ["sh", "-c", f'shift; exec $(make -sn run BUILD={BUILD} FLAGS="$*" | tail -1)', "-"]
    model = mock(lambda body: completion())
    flags = [
        "--http_listen=127.0.0.1:0",
        *(f"--upstream={name}={model.url}" for name in ("openai", "anthropic", "gemini")),
    ]
    with Server(tmp_path, *flags, command=make_run, cwd=ROOT) as server:
        exported = {}
        for command in commands[2:]:
            command = command.replace("http://127.0.0.1:8787", server.http_url).replace("build/", f"{BUILD}/")
            command = command.replace("~/", f"{tmp_path}/home/")
            if command.startswith("export "):
                exported.update([command.removeprefix("export ").split("=")])
            elif "--serve" in command:
                with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True, env=CLEAN) as replay:
                    assert any("The inspector is at" in line for line in replay.stdout)
                    replay.terminate()
            else:
                assert shell(command, CONTEXTD_SERVER=server.address, BUILD=os.path.relpath(BUILD, ROOT))
        (tmp_path / "loop.py").write_text(
            "import contextd, openai\n" + re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
        )
        shell(
            f"{sys.executable} {tmp_path}/loop.py", CONTEXTD_SERVER=server.address, OPENAI_API_KEY="made-up", **exported
        )
        assert len(model.bodies) == 1 and server.metric("contextd_proxy_requests_total") == 1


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
