#!/usr/bin/env python3
"""Measures hpcdiag beside debuggers and other peers, on inputs that it makes.

Prints a Markdown table, and exits with 1 if a goal is missed. docs/performance.md has the method.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from works import Result, Works

PROJECT = Path(__file__).resolve().parent.parent
TOOLS = "gcc gdb lldb eu-stack zstd rg python3.11d mpirun.openmpi /usr/bin/time pystack py-spy"
TENTH = 0.1
OF_ONE_SIZE = ["start", "small"]
# Ten times the work may cost this much more time or memory.
MOST_GROWTH = 12


@dataclass
class Goal:
    """`ratio` is the most that our time may be of the peer's: the one named, or the fastest."""

    ratio: float | None = None
    mebibytes: int | None = None
    peer: str | None = None

    def __str__(self) -> str:
        speed = [tell(self.ratio)] if self.ratio else []
        return ", ".join(speed + ([f"under {self.mebibytes} MiB"] if self.mebibytes else []))


GOALS = {
    "start": Goal(4),
    "small": Goal(1 / 4),
    "python": Goal(1 / 5),
    "threads": Goal(1 / 30, peer="gdb"),
    "cores": Goal(1 / 50),
    "heap": Goal(1.5, 150),
    "zstd": Goal(2.5, 300),
    "log": Goal(5, 150),
    "foam": Goal(3, 150),
    "prose": Goal(),
    "tracebacks": Goal(mebibytes=150),
    "snapshot": Goal(1 / 10),
    "merge": Goal(mebibytes=300),
    "bugs": Goal(),
    "pystack": Goal(1 / 5),
    "pyspy": Goal(1),
}


def tell(ratio: float) -> str:
    return f"{1 / ratio:.3g}x faster" if ratio <= 1 else f"{ratio:.2g}x its time"


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def row(result: Result, tenth: Result | None, goal: Goal) -> tuple[list[str], bool]:
    peer = goal.peer or min(result.peers, key=lambda name: result.peers[name], default=None)
    ratio = result.seconds / result.peers[peer] if peer else None
    growth = max(result.seconds / tenth.seconds, result.mebibytes / tenth.mebibytes) if tenth else 1
    holds = (
        (goal.ratio is None or (ratio is not None and ratio <= goal.ratio))
        and (goal.mebibytes is None or result.mebibytes < goal.mebibytes)
        and growth <= MOST_GROWTH
    )
    peers = sorted(result.peers.items(), key=lambda peer: peer[1])
    cells = [
        result.work,
        f"{duration(result.seconds)}, {result.mebibytes:.0f} MiB",
        ", ".join(f"{name} {duration(seconds)}" for name, seconds in peers),
        tell(ratio) + (f" ({goal.peer})" if goal.peer else "") if ratio else "",
        str(goal) + ("" if holds else " **missed**"),
        f"{duration(tenth.seconds)}, {tenth.mebibytes:.0f} MiB" if tenth else "",
    ]
    return cells, holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "works", nargs="*", metavar="WORK", help=f"of {', '.join(GOALS)}; default all"
    )
    parser.add_argument("--bin", type=Path, help="measure this binary, and build none")
    options = parser.parse_args()
    if unknown := set(options.works) - set(GOALS):
        parser.error(f"no such work: {', '.join(unknown)}")
    if missing := [tool for tool in TOOLS.split() if not shutil.which(tool)]:
        parser.error(f"not installed: {', '.join(missing)}; docs/performance.md lists the packages")
    if not options.bin:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PROJECT, check=True)
    binary = (options.bin or PROJECT / "target/release/hpcdiag").resolve()
    # The peers would otherwise ask a server for debug files.
    os.environ.pop("DEBUGINFOD_URLS", None)

    print("| work | hpcdiag | peers | ratio | goal | a tenth of the work |")
    print("|---|---|---|---|---|---|")
    all_hold = True
    with tempfile.TemporaryDirectory(prefix="hpcdiag-bench-") as folder:
        works = Works(binary, Path(folder))
        for name in options.works or GOALS:
            work = getattr(works, name)
            cells, holds = row(work(1), None if name in OF_ONE_SIZE else work(TENTH), GOALS[name])
            print(f"| {' | '.join(cells)} |", flush=True)
            all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
