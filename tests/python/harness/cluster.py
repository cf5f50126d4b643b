"""Images and installations of the chart, on the node that tests/cluster/node.sh has started."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import uuid
from pathlib import Path

from harness.server import BUILD, ROOT, wait_for

NODE_IP = os.environ.get("NODE_IP")
BUSYBOX = BUILD / "tools/busybox-static/bin/busybox"


def shell(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def import_image(name, folder, config):
    """Of the files in `folder`/root, and a shell."""
    root = folder / "root"
    (root / "bin").mkdir(parents=True)
    shutil.copy(BUSYBOX, root / "bin")
    for program in set(shell(BUSYBOX, "--list").split()) - {"busybox"}:
        (root / "bin" / program).symlink_to("busybox")
    shell("tar", "-cf", folder / "layer.tar", "-C", root, ".")
    with open(folder / "layer.tar", "rb") as layer:
        layers = {"type": "layers", "diff_ids": ["sha256:" + hashlib.file_digest(layer, "sha256").hexdigest()]}
    platform = {"os": "linux", "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]}
    (folder / "config.json").write_text(json.dumps(platform | {"config": config, "rootfs": layers}))
    manifest = {"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}
    (folder / "manifest.json").write_text(json.dumps([manifest]))
    shell("sh", "-c", "tar -c *.json layer.tar | ctr --namespace=k8s.io images import -", cwd=folder)
    shutil.rmtree(folder)


def import_server(tag, source, build, folder):
    """What `build` installs, with the libraries that it needs and the settings of `source`'s Dockerfile."""
    shell("cmake", "--install", build, "--strip", "--prefix", folder / "root/usr")
    needed = [
        path for path in re.findall(r"(/\S+) \(0x", shell("ldd", build / "contextd")) if "onnxruntime" not in path
    ]
    shell("cp", "-rL", "--parents", *needed, "/usr/share/zoneinfo/UTC", folder / "root")
    lines = (source / "k8s/Dockerfile").read_text().replace("\\\n", "").splitlines()
    steps = dict(line.split(maxsplit=1) for line in lines if line)
    config = {
        "User": steps["USER"],
        "WorkingDir": steps["WORKDIR"],
        "Env": ["PATH=/usr/bin:/bin", *steps["ENV"].split()],
    }
    config |= {"Entrypoint": json.loads(steps["ENTRYPOINT"]), "Cmd": json.loads(steps["CMD"])}
    import_image(f"contextd:{tag}", folder, config)


class Installation:
    """In a namespace of its own, which enforces the restricted Pod Security Standard."""

    def __init__(self, keys, **values):
        self.namespace, self.values = f"n{uuid.uuid4().hex[:8]}", values
        self.kubectl("create", "namespace", self.namespace)
        self.kubectl("label", "namespace", self.namespace, "pod-security.kubernetes.io/enforce=restricted")
        self.secret("contextd-keys", **{"keys.yaml": json.dumps({"tenants": {"acme": {"keys": keys}}})})

    def kubectl(self, *words, **options):
        return shell("kubectl", f"--namespace={self.namespace}", *words, **options)

    def secret(self, name, **files):
        self.kubectl("create", "secret", "generic", name, *(f"--from-literal={k}={v}" for k, v in files.items()))

    def volume(self, claim):
        """A local one, since a hostPath does not obey fsGroup."""
        (folder := Path("/var/lib/volumes", name := f"{self.namespace}-{claim}")).mkdir(parents=True)
        anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        spec = {
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce"],
            "claimRef": {"namespace": self.namespace, "name": claim},
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
        self.kubectl("create", "-f-", input=json.dumps(volume))

    def helm(self, *settings):
        flags = [f"--namespace={self.namespace}", "--values=-", *(f"--set={each}" for each in settings)]
        shell("helm", "upgrade", "--install", "contextd", ROOT / "k8s/chart", *flags, input=json.dumps(self.values))

    def pods(self):
        return json.loads(self.kubectl("get", "pods", "-lapp.kubernetes.io/name=contextd", "-ojson"))["items"]

    def settle(self, count):
        """Until the newest pods are ready, and all others have gone."""
        wait_for(lambda: len(self.pods()) >= count, 120)
        self.kubectl("rollout", "status", "deployment/contextd", "--timeout=180s")
        wait_for(lambda: len(self.pods()) == count, 120)

    def finish(self, job):
        """Returns whether it succeeded."""
        return "Success" in wait_for(lambda: self.kubectl("get", "job", job, "-ojsonpath={.status.conditions}"), 120)

    def address(self):
        return self.kubectl("get", "service", "contextd", "-ojsonpath={.spec.clusterIP}")

    def close(self):
        print(self.kubectl("get", "events"), self.kubectl("get", "pods"))
        self.kubectl("delete", "deployments", "--all")
