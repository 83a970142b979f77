"""Checks that what hpcdiag said while it was timed is complete and right."""

import json
import re
from pathlib import Path
from typing import Any

from measure import Command, output_of

Json = dict[str, Any]
Stacks = dict[int, list[tuple[int, int | None]]]


def report_of(command: Command) -> Json:
    report: Json = json.loads(output_of(command))
    return report


def require(holds: bool, what: str) -> None:
    if not holds:
        raise SystemExit(f"wrong answer: {what}")


def check_cause(report: Json, cause: str, rank: int | None = None) -> None:
    root = report["diagnoses"][0] if report["diagnoses"] else {}
    require(root.get("cause") == cause, f"the cause is {root.get('cause')}, not {cause}")
    require(
        rank is None or root["ranks"][:1] == [rank], f"the ranks are {root['ranks']}, not {rank}"
    )


def eu_stack(core: Path, program: Path) -> list[str]:
    return ["eu-stack", "-s", "-i", "-n", "0", "--core", str(core), "-e", str(program)]


def stacks_by_eu_stack(core: Path, program: Path) -> Stacks:
    """Each thread's addresses and lines, inlined frames included."""
    stacks: Stacks = {}
    frames: list[tuple[int, int | None]] = []
    for line in output_of(eu_stack(core, program)).splitlines():
        if thread := re.match(r"TID (\d+):", line):
            frames = stacks.setdefault(int(thread[1]), [])
        elif frame := re.match(r"#\d+\s+(0x[0-9a-f]+)", line):
            frames.append((int(frame[1], 16), None))
        elif place := re.match(r"\s+\S.*?:(\d+)(:\d+)?$", line):
            frames[-1] = (frames[-1][0], int(place[1]))
    return stacks


def is_native(frame: Json) -> bool:
    """Whether eu-stack shows it too."""
    return not frame.get("tail_call") and "language" not in frame


def python_places(thread: Json) -> list[str]:
    return [f"{it['function']}:{it['line']}" for it in thread["frames"] if "language" in it]


def check_frames(process: Json, core: Path, program: Path) -> int:
    """Every frame has eu-stack's address and, where that has one, its line. Gives their number."""
    expected = stacks_by_eu_stack(core, program)
    require(len(process["threads"]) == len(expected), f"{core.name} has {len(expected)} threads")
    for thread in process["threads"]:
        ours = [frame for frame in thread["frames"] if is_native(frame)]
        theirs = expected[thread["id"]]
        where = f"{core.name}, thread {thread['id']}"
        require(len(ours) == len(theirs), f"{where} has {len(theirs)} frames, not {len(ours)}")
        for frame, (pc, line) in zip(ours, theirs, strict=True):
            is_same = int(frame["pc"], 16) == pc and line in (None, frame["line"])
            require(is_same and frame["function"], f"{where}: {frame}, not {pc:#x} at line {line}")
    return sum(map(len, expected.values()))
