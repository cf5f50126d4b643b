"""What `make dist` made, in clean roots of other systems with no network."""

import json
import shutil
import sys

import pytest
from harness.server import BUILD, ROOT
from test_image import inside, shell

pytestmark = pytest.mark.proof
UBUNTU = ["--components=main,universe", "--keyring=/usr/share/keyrings/ubuntu-archive-keyring.gpg"]
# Debian 12's debootstrap knows no later Ubuntu by name, and all of them take the same script.
SYSTEMS = {
    "debian-13": lambda root: ["trixie", root],
    "ubuntu-26.04": lambda root: [*UBUNTU, "resolute", root, "http://archive.ubuntu.com/ubuntu", "gutsy"],
}
PROGRAM = """
import contextd, urllib.request
client, url = contextd.local()
client.session("u", "old").append("我对花生过敏。", turn={"time_zone": "Asia/Shanghai"})
print(client.session("u", "new", model="gpt-4o").assemble("你还记得我对什么过敏吗？").body["messages"][0]["content"])
print(urllib.request.urlopen(url + "/ui/").status)
"""


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_archive_and_the_wheel_work_offline(system, tmp_path):
    def there(script):
        return shell(
            *inside(root, "env", "-i", "PATH=/usr/bin:/bin", "LANG=C.UTF-8", "sh", "-ec", script, offline=True)
        )

    shell("debootstrap", "--variant=minbase", "--include=python3-venv", *SYSTEMS[system](root := tmp_path / "root"))
    (archive,), (wheel,) = (BUILD.glob(f"dist/*{ending}") for ending in (".tar.gz", ".whl"))
    version = json.loads(there("python3 -c 'import sys; print(list(sys.version_info[:2]))'"))
    fetch = ["download", "--quiet", "--only-binary=:all:", "--python-version={}.{}".format(*version)]
    shell(sys.executable, "-m", "pip", *fetch, "--dest", root / "wheels", wheel)
    shutil.copy(archive, root)
    shutil.copy(ROOT / "examples/travel.zh.json", root)
    (root / "program.py").write_text(PROGRAM)
    # The bundle must bring these itself.
    shell("rm", "-rf", root / "usr/share/zoneinfo", root / "etc/ssl/certs")

    printed = there(f"tar xzf {archive.name}; contextd-*/bin/contextd replay travel.zh.json --history=1500")
    assert "cache hits" in printed and "no_embedder" not in printed and "no_multilingual" not in printed
    borrowed = there("ldd contextd-*/bin/contextd | grep '=>' | grep -v /contextd/ | cut -d. -f1").split()
    assert set(borrowed) <= {"libc", "libm", "libdl", "librt", "libpthread", "libresolv", "libstdc++", "libgcc_s"}
    there(f"python3 -m venv /v; /v/bin/pip install --no-index --find-links=/wheels /wheels/{wheel.name}")
    assert "cache hits" in there("PATH=/v/bin contextd replay travel.zh.json")
    printed = there("/v/bin/python program.py")
    assert "user: 我对花生过敏。" in printed and printed.endswith("200\n")
