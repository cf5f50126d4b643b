"""Prints the quality figures of docs/benchmarks.md, from public data as its sources publish it."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python"))

import coding
import locomo
import xquad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--locomo", type=Path, help="data/locomo10.json of https://github.com/snap-research/locomo")
parser.add_argument("--xquad", type=Path, help="a clone of https://github.com/google-deepmind/xquad")
parser.add_argument(
    "--logs",
    type=Path,
    nargs="+",
    help="coding agents' logs, or folders of them: your own in ~/.claude/projects or ~/.codex/sessions, or the "
    "files named full.jsonl that https://github.com/entireio/cli publishes on its branch entire/checkpoints/v1",
)
arguments = parser.parse_args()
chosen = {coding: arguments.logs, locomo: arguments.locomo, xquad: arguments.xquad}
if not any(chosen.values()):
    parser.exit(2, parser.format_help())
for suite, given in chosen.items():
    try:
        for name, *figures in suite.measure(given) if given else []:
            print(f"{name:<44}" + "".join(f"{each:>16}" for each in figures), flush=True)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
