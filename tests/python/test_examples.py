"""Each language's agent."""

import os
import re
import subprocess

import pytest
from harness.server import BUILD, ROOT
from test_credentials import certify

LANGUAGES = ["python", "go", "typescript", "java"]
KEY = "a-key-0123456789"
# No test may reach a real provider, or inherit the jobs of the `make` that runs it.
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("OPENAI_", "ANTHROPIC_", "MAKE", "CONTEXTD_"))
}
together = pytest.mark.xdist_group("examples")


def shell(command, cwd=ROOT, stdin="", **variables):
    options = {"cwd": cwd, "env": CLEAN | variables, "input": stdin}
    done = subprocess.run(command, shell=True, capture_output=True, text=True, **options)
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
