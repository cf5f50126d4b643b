"""Makes the archive and the wheels that need nothing from the system but glibc and the C++ runtime.

python cmake/dist.py BUILD_DIR
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FROM_THE_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s)\.so\.\d+")


def run(*command: str | Path, **variables: str) -> str:
    return subprocess.check_output(command, text=True, env=os.environ | variables)


def copy_licence(library: Path, folder: Path) -> None:
    # The package database may know the file by its path from before /lib became a link to /usr/lib.
    package = run("dpkg-query", "--search", f"*/{library.resolve().name}").split(":")[0]
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)


def bundle(build: Path, prefix: Path) -> None:
    run("cmake", "--install", build, "--strip", "--prefix", prefix)
    binary, libraries, share = prefix / "bin/contextd", prefix / "lib/contextd", prefix / "share/contextd"
    shutil.rmtree(libraries, ignore_errors=True)  # A wheel cannot hold its links.
    libraries.mkdir(parents=True)
    for name, path in re.findall(r"(\S+) => (\S+)", run("ldd", build / "contextd")):
        if FROM_THE_SYSTEM.fullmatch(name):
            continue
        shutil.copy(path, libraries / name)
        if not Path(path).resolve().is_relative_to(build):
            copy_licence(Path(path), prefix / "share/doc/contextd/libraries")
    # Unlike a run path, this holds for the libraries' own libraries too.
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/contextd", binary)
    shutil.copytree("/usr/share/common-licenses", prefix / "share/doc/contextd/libraries/common-licenses")
    shutil.copytree(
        "/usr/share/zoneinfo", share / "zoneinfo", ignore=shutil.ignore_patterns("posix", "right", "localtime")
    )
    # Mozilla's alone: the system's own file also has those that this machine's owner added.
    authorities = sorted(Path("/usr/share/ca-certificates/mozilla").glob("*.crt"))
    (share / "ca-certificates.crt").write_bytes(b"\n".join(each.read_bytes() for each in authorities))


def wheel_platform(prefix: Path) -> str:
    symbols = run("objdump", "--dynamic-syms", prefix / "bin/contextd", *(prefix / "lib/contextd").iterdir())
    return f"manylinux_2_{max(map(int, re.findall(r'GLIBC_2.([0-9]+)', symbols)))}_{platform.machine()}"


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    for model in ("embedder", "multilingual"):
        if not (build / "assets" / model / "model.onnx").exists():
            sys.exit(f"{build}/assets/{model} has no model; run `make setup` where Hugging Face can be reached")
    dist = build / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    dist.mkdir()
    name = f"contextd-{run(build / 'contextd', '--version').split()[1]}-linux-{platform.machine()}"
    with tempfile.TemporaryDirectory(dir=build) as stage:
        bundle(build, prefix := Path(stage, name))
        run(
            "tar",
            "--owner=0",
            "--group=0",
            "--use-compress-program=pigz",
            "-cf",
            dist / f"{name}.tar.gz",
            "-C",
            stage,
            name,
        )
        pip = (sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT / "clients/python", "--wheel-dir")
        run(*pip, dist, CONTEXTD_BUNDLE=str(prefix), CONTEXTD_PLATFORM=wheel_platform(prefix))
        run(*pip, dist / "clients")
    run("npm", "pack", "--silent", "--pack-destination", dist / "clients", ROOT / "clients/typescript")
    for file in sorted(each for each in dist.rglob("*") if each.is_file()):
        print(f"{file.stat().st_size / 1e6:6.1f} MB  {file}")


if __name__ == "__main__":
    main()
