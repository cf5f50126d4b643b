"""Writes memory/session/secret_shapes.txt from the rules of Gitleaks.

Usage: python3 cmake/secret_shapes.py GITLEAKS_FOLDER VERSION
"""

import sys
from pathlib import Path

import tomllib

# These rules need a name beside the secret, or also match what is no secret, such as a commit's hash.
NEEDS_A_NAME = r"[ \t\w.-]{0,20}"
TOO_WIDE = ("curl-", "facebook-access-token", "sourcegraph-", "vault-service-token", "square-access-token")
# In source code a secret ends at one of these. In prose it may end at anything.
ENDING = r"""(?:[\x60'"\s;]|\\[nr]|$)"""


def main(folder: Path, version: str) -> None:
    rules = tomllib.loads((folder / "config/gitleaks.toml").read_text())["rules"]
    lines = [f"# Secrets that their shape gives away, as RE2 patterns. From Gitleaks {version}, under this licence:"]
    lines += [f"# {line}".rstrip() for line in (folder / "LICENSE").read_text().splitlines()]
    for rule in rules:
        if "path" not in rule and NEEDS_A_NAME not in rule["regex"] and not rule["id"].startswith(TOO_WIDE):
            lines.append(rule["regex"].replace(ENDING, ""))
    (Path(__file__).parent.parent / "memory/session/secret_shapes.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
