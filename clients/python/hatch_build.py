"""Generates the stubs into the wheel, from the repository's proto/. `make dist` has it take in the server too."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# It finds the package without importing it, which would load gRPC.
COMMAND = """#!python
import importlib.util, os, sys
binary = os.path.join(os.path.dirname(importlib.util.find_spec("contextd").origin), "server/bin/contextd")
os.execv(binary, ["contextd", *sys.argv[1:]])
"""


class GenerateStubs(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        protos = Path(self.root).parents[1] / "proto"
        self.stubs = Path(tempfile.mkdtemp())
        outputs = [f"--{plugin}_out={self.stubs}" for plugin in ("python", "grpc_python", "mypy", "mypy_grpc")]
        sources = sorted(protos.glob("contextd/v1/*.proto"))
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{protos}", *outputs, *sources], check=True)
        (self.stubs / "contextd/v1/__init__.py").touch()
        build_data["force_include"][str(self.stubs / "contextd/v1")] = "contextd/v1"
        build_data["force_include"][str(protos / "service_config.json")] = "contextd/service_config.json"
        if bundle := os.environ.get("CONTEXTD_BUNDLE"):
            (self.stubs / "command").write_text(COMMAND)
            (self.stubs / "command").chmod(0o755)
            build_data["force_include"][bundle] = "contextd/server"
            build_data["shared_scripts"][str(self.stubs / "command")] = "contextd"
            build_data["tag"] = f"py3-none-{os.environ['CONTEXTD_PLATFORM']}"
            build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.stubs)
