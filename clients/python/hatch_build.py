"""Generates the stubs into the wheel, from the repository's proto/."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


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

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.stubs)
