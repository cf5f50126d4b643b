"""Prints the quality figures of docs/benchmarks.md, from public data as its sources publish it."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python"))

import coding
import locomo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--locomo", type=Path, help="data/locomo10.json of https://github.com/snap-research/locomo")
parser.add_argument(
    "--logs",
    type=Path,
    nargs="+",
    help="coding agents' logs, or folders of them: your own in ~/.claude/projects or ~/.codex/sessions, or the "
    "files named full.jsonl that https://github.com/entireio/cli publishes on its branch entire/checkpoints/v1",
)
arguments = parser.parse_args()
if not (arguments.locomo or arguments.logs):
    parser.exit(2, parser.format_help())
for measure, given in ((locomo.measure, arguments.locomo), (coding.measure, arguments.logs)):
    try:
        for name, figure in measure(given) if given else []:
            print(f"{name:<62}{figure:>8}", flush=True)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
