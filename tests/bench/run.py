"""Measures contextd beside its peers. Times are in milliseconds."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python"))

import knowledge
import latency
import load
import proxy
import scale
from harness.server import BUILD
from rig import Rig

ROWS = {row.__name__: row for row in latency.ROWS + proxy.ROWS + scale.ROWS + knowledge.ROWS + load.ROWS}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", default=",".join(ROWS), help="default: %(default)s")
parser.add_argument("--minutes", type=int, default=3, help="of each long load. Default: %(default)s")
parser.add_argument("--chunks", type=int, default=50_000, help="of the large collection. Default: %(default)s")
parser.add_argument("--baseline", default=BUILD / "previous/build/contextd", help="default: the last release")
parser.add_argument("transcripts", nargs="+", help="JSON, or JSON Lines, of objects with messages and tools")
arguments = parser.parse_args()
print("| work | p50 | p99 | beside | p50 | p99 | ratio |")
for name in arguments.rows.split(","):
    with Rig(arguments) as rig:
        ROWS[name](rig)
