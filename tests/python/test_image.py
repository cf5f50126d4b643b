"""The Dockerfile's steps, run in debootstrap roots on a clone of HEAD; then the package and `cmake --install`."""

import glob
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.server import ROOT, Server

pytestmark = pytest.mark.proof
# What this machine needs to reach its package sources.
SETTINGS = ["/etc/apt/apt.conf.d", "/etc/hosts", "/etc/resolv.conf", "/usr/local/share/ca-certificates"]


def shell(*command, **options):
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-4000:]
    return done.stdout


def inside(root, *command, user="0:0", offline=False):
    script = (
        f'mount -t proc proc {root}/proc && mount --rbind /dev {root}/dev && exec chroot --userspec={user} {root} "$@"'
    )
    return [
        "unshare",
        "--mount",
        *["--net"] * offline,
        "sh",
        "-c",
        "ip link set lo up && " * offline + script,
        "-",
        *command,
    ]


def build_image(tmp_path):
    """Returns each stage's root, and the last one's variables and user."""
    base, source = tmp_path / "base", tmp_path / "source"
    shell("git", "clone", ROOT.as_uri(), source)
    shell("debootstrap", "--variant=minbase", "bookworm", base)
    roots, variables, user, folder = [], {}, "0:0", "/"
    for line in (source / "k8s/Dockerfile").read_text().replace("\\\n", "").splitlines():
        step, _, rest = line.partition(" ")
        if step == "FROM":
            roots.append(root := tmp_path / f"stage{len(roots)}")
            shell("cp", "-a", base, root)
            shell("cp", "-rL", "--parents", "--remove-destination", *SETTINGS, root)
            if micromamba := shutil.which("micromamba"):
                shutil.copy(micromamba, root / "usr/local/bin")
            folder = "/"
        elif step == "WORKDIR":
            Path(f"{root}{(folder := rest)}").mkdir(exist_ok=True)
        elif step == "COPY" and rest == ". .":
            shutil.copytree(source, f"{root}{folder}", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
        elif step == "COPY":
            pattern, target = re.fullmatch(r"--from=build (\S+) (\S+)", rest).groups()
            shell("cp", *glob.glob(f"{roots[0]}{pattern}"), f"{root}{target}")
        elif step == "RUN":
            shell(*inside(root, "env", f"--chdir={folder}", "sh", "-c", rest))
        elif step == "ENV":
            variables |= dict(pair.split("=") for pair in shlex.split(rest))
        elif step == "USER":
            user = rest
        else:
            assert step in ("", "#", "EXPOSE", "ENTRYPOINT", "CMD"), line
    return roots, variables, user


def test_the_image_builds_and_serves_and_both_installs_replay_an_example(tmp_path):
    roots, variables, user = build_image(tmp_path)
    root = roots[-1]
    share = "share/contextd/examples"
    assert "cache hits" in shell(
        *inside(root, "contextd", "replay", f"/usr/{share}/support.json", user=user, offline=True)
    )
    assert (root / "usr/share/contextd/proto/contextd/v1/service.proto").exists()
    shell("systemd-analyze", "verify", f"--root={root}", "--recursive-errors=no", "contextd.service")
    with Server(
        tmp_path / "run", command=inside(root, "contextd", user=user), env=variables | {"CONTEXTD_BANNER": "true"}
    ) as server:
        assert "Hello" in server.client.session("u", "s", model="gpt-4o").assemble("Hello").reply.request_json
        assert server.metric("contextd_embedder_loaded") == 1 and os.stat(f"/proc/{server.process.pid}").st_uid != 0

    shell(*inside(roots[0], "sh", "-c", "cmake --install /src/build --prefix /opt/contextd && rm -r /src"))
    assert "cache hits" in shell(
        *inside(roots[0], "/opt/contextd/bin/contextd", "replay", f"/opt/contextd/{share}/travel.zh.json")
    )
