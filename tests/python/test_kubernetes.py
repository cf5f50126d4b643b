"""The manifests, applied to a real API server that enforces the restricted Pod Security Standard."""

import json
import subprocess

import pytest
from harness.server import BUILD, ROOT, free_port, wait_for

TOOLS = BUILD / "tools/kubernetes/bin"
OPERATOR = "github.com/prometheus-operator/prometheus-operator@v0.85.0"
pytestmark = pytest.mark.proof


@pytest.fixture
def kubectl(stack, tmp_path):
    def background(*command):
        log = stack.enter_context(open(tmp_path / f"{command[0]}.log", "w"))
        process = stack.enter_context(subprocess.Popen([TOOLS / command[0], *command[1:]], cwd=tmp_path, stderr=log))
        stack.callback(process.kill)

    etcd, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    background("etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peers}")
    subprocess.run(["openssl", "genrsa", "-out", tmp_path / "sa.key"], check=True)
    (tmp_path / "tokens").write_text("test,test,1,system:masters\n")
    background(
        "kube-apiserver",
        *f"--etcd-servers={etcd} --secure-port={port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1".split(),
        *"--cert-dir=. --token-auth-file=tokens --service-account-issuer=test --endpoint-reconciler-type=none".split(),
        *"--service-account-key-file=sa.key --service-account-signing-key-file=sa.key".split(),
    )

    def run(*arguments, **options):
        access = [f"--server=https://127.0.0.1:{port}", "--token=test", "--certificate-authority=apiserver.crt"]
        command = [TOOLS / "kubectl", "--kubeconfig=/dev/null", "--cache-dir=cache", *access, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    wait_for(lambda: run("get", "--raw=/readyz").returncode == 0, 120)
    return run


def build(folder):
    return subprocess.check_output([TOOLS / "kustomize", "build", ROOT / "k8s" / folder], text=True)


def test_every_overlay_is_accepted_without_a_warning(kubectl, tmp_path):
    module = json.loads(subprocess.check_output(["go", "mod", "download", "-json", OPERATOR], cwd=tmp_path))["Dir"]
    for kind in ("podmonitors", "prometheusrules"):
        kubectl(
            "create", "-f", f"{module}/example/prometheus-operator-crd/monitoring.coreos.com_{kind}.yaml", check=True
        )
    kubectl("wait", "--for=condition=established", "crd", "--all", check=True)
    for number, folder in enumerate(["base", "overlays/postgres", "overlays/prometheus-operator"]):
        kubectl("create", "namespace", f"n{number}", check=True)
        kubectl("label", "namespace", f"n{number}", "pod-security.kubernetes.io/warn=restricted", check=True)
        apply = ["apply", f"-nn{number}", "--validate=strict", "--warnings-as-errors", "-f-"]
        applied = kubectl(*apply, input=build(folder))
        print(applied.stdout)
        assert applied.returncode == 0, applied.stderr
        assert kubectl(*apply, input=build(folder).replace("runAsNonRoot: true", "runAsNonRoot: false")).returncode
    kubectl(*apply, input=(ROOT / "k8s/base/backup.yaml").read_text(), check=True)
