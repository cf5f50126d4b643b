"""The Helm chart, as Helm renders it."""

import json
import shutil
import subprocess

import pytest
import yaml
from harness.server import BUILD, ROOT

HELM = BUILD / "tools/helm/bin/helm"


def template(*settings):
    flags = [f"--set={each}" for each in settings]
    return subprocess.run([HELM, "template", "blue", ROOT / "k8s/chart", *flags], capture_output=True, text=True)


def test_the_kustomizations_are_what_the_chart_gives(tmp_path):
    shutil.copytree(ROOT / "k8s", tmp_path / "k8s", symlinks=True)
    subprocess.run([ROOT / "cmake/manifests.sh", BUILD, tmp_path / "k8s"], check=True)
    assert subprocess.run(["diff", "-r", ROOT / "k8s", tmp_path / "k8s"]).returncode == 0, "run `make manifests`"


def test_the_chart_carries_the_alerts_and_the_dashboard_whole():
    made = {each["kind"]: each for each in yaml.safe_load_all(template("monitoring=true").stdout)}
    folder = ROOT / "k8s/monitoring"
    assert made["PrometheusRule"]["spec"] == yaml.safe_load((folder / "alerts.yaml").read_text())["spec"]
    assert json.loads(made["ConfigMap"]["data"]["contextd.json"]) == json.loads((folder / "dashboard.json").read_text())
    assert all(each["metadata"]["name"].startswith("blue") for each in made.values())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["store=mysql"], "store"),
        (["replicas=3"], "replicas"),
        (["sqlite.restore=a b"], "restore"),
        (["tls.mutual=true"], "tls.secret"),
        (["store=postgres", "sqlite.backup.enabled=true"], "pg_dump"),
    ],
)
def test_a_wrong_value_is_refused_by_name(settings, cause):
    refused = template(*settings)
    assert refused.returncode == 1 and cause in refused.stderr
