"""What `make dist` made, in clean roots of other systems with no network."""

import json
import shutil
import sys

import pytest
from harness.server import BUILD, ROOT
from test_image import inside, shell

pytestmark = pytest.mark.proof
PROGRAM = """
import contextd, urllib.request
client, url = contextd.local()
client.session("u", "old").append("我对花生过敏。", turn={"time_zone": "Asia/Shanghai"})
print(client.session("u", "new", model="gpt-4o").assemble("你还记得我对什么过敏吗？").body["messages"][0]["content"])
print(urllib.request.urlopen(url + "/ui/").status)
"""


@pytest.fixture(scope="module")
def debian_13(tmp_path_factory):
    root = tmp_path_factory.mktemp("debian")
    shell("debootstrap", "--variant=minbase", "--include=python3-venv,ubuntu-archive-keyring", "trixie", root)
    return root


@pytest.fixture
def ubuntu_26_04(tmp_path, debian_13):
    """Debian 12 has neither its keys nor its name. Every Ubuntu takes the same script, with that script's mirror."""
    keys = f"--keyring={debian_13}/usr/share/keyrings/ubuntu-archive-keyring.gpg"
    options = ["--variant=minbase", "--include=python3-venv", "--components=main,universe", keys]
    shell("debootstrap", *options, "resolute", tmp_path, "", "gutsy")
    return tmp_path


@pytest.mark.parametrize("system", ["debian_13", "ubuntu_26_04"])
def test_the_archive_and_the_wheel_work_offline(system, request):
    def there(script):
        return shell(
            *inside(root, "env", "-i", "PATH=/usr/bin:/bin", "LANG=C.UTF-8", "sh", "-ec", script, offline=True)
        )

    root = request.getfixturevalue(system)
    (archive,), (wheel,) = (BUILD.glob(f"dist/*{ending}") for ending in (".tar.gz", ".whl"))
    version = json.loads(there("python3 -c 'import sys; print(list(sys.version_info[:2]))'"))
    fetch = ["download", "--quiet", "--only-binary=:all:", "--python-version={}.{}".format(*version)]
    shell(sys.executable, "-m", "pip", *fetch, "--dest", root / "wheels", wheel)
    shutil.copy(archive, root)
    shutil.copy(ROOT / "examples/travel.zh.json", root)
    (root / "program.py").write_text(PROGRAM)
    there(f"python3 -m venv /v; /v/bin/pip install --no-index --find-links=/wheels /wheels/{wheel.name}")
    # The bundle must bring these itself.
    shell("rm", "-rf", root / "usr/share/zoneinfo", root / "etc/ssl/certs")

    printed = there(f"tar xzf {archive.name}; contextd-*/bin/contextd replay travel.zh.json --history=1500")
    assert "cache hits" in printed and "no_embedder" not in printed and "no_multilingual" not in printed
    borrowed = there("ldd contextd-*/bin/contextd | grep '=>' | grep -v /contextd/ | cut -d. -f1").split()
    assert set(borrowed) <= {"libc", "libm", "libdl", "librt", "libpthread", "libresolv", "libstdc++", "libgcc_s"}
    assert "cache hits" in there("PATH=/v/bin contextd replay travel.zh.json")
    printed = there("/v/bin/python program.py")
    assert "user: 我对花生过敏。" in printed and printed.endswith("200\n")
