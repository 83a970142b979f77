"""Times whole commands and finds their peak memory."""

import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Command = Sequence[str | Path]

MOST_RUNS = 101
SECONDS_A_MEASUREMENT = 3.0


def output_of(command: Command) -> str:
    return subprocess.run(
        command, capture_output=True, check=False, text=True, errors="replace"
    ).stdout


def run(command: Command) -> None:
    """Output goes to a pipe, since some tools skip work when they see /dev/null."""
    subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=False)


def run_all(commands: Sequence[Command], at_once: int) -> None:
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(run, commands))


def seconds(work: Callable[[], None]) -> float:
    """The median wall time of as many runs as fit in a few seconds."""
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < SECONDS_A_MEASUREMENT:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_mebibytes(command: Command) -> float:
    """From GNU time: a child of this script would count the script's own memory as well."""
    timed = ["/usr/bin/time", "-f", "%M", *command]
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return int(done.stderr.split()[-1]) / 1024
