"""Makes the cores, logs, stack files and live ranks that are measured."""

import os
import random
import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import Command

PROGRAMS = Path(__file__).resolve().parent / "programs"
PYTHON = Path("/usr/bin/python3.11d")
RANKS = 512
CRASHED_RANK = 137
STRAGGLER = 61
SEGFAULT = "Program received signal SIGSEGV, Segmentation fault."


def build(compiler: str, name: str, folder: Path) -> Path:
    program = folder / name
    command = [compiler, "-O2", "-g", "-pthread", str(PROGRAMS / f"{name}.c"), "-o", str(program)]
    subprocess.run(command, check=True)
    return program


def core_of(command: Command, folder: Path, name: str) -> Path:
    """Runs a command that crashes, and gives the core that the kernel wrote."""
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))
    place = folder / "crashing"
    place.mkdir(exist_ok=True)
    subprocess.run(command, cwd=place, check=False, stderr=subprocess.DEVNULL)
    core = next(place.glob("core*"), None)
    if core is None:
        raise SystemExit("no core was written: kernel.core_pattern must be `core` or `core.%p`")
    return core.rename(folder / name)


def python_core(threads: int, folder: Path, name: str) -> Path:
    return core_of([PYTHON, PROGRAMS / "deep_threads.py", str(threads)], folder, name)


def solver_line(chance: random.Random) -> str:
    return (
        f"step {chance.randrange(10**6):6}  t={chance.random() * 1e3:.6e}  dt={chance.random():.3e}"
        f"  residual {chance.random():.8e}  iterations {chance.randrange(200)}"
    )


WORDS = """the a of to in for with after before on from and is was were not no all solver mesh cell
file memory rank process node job task step time limit signal buffer library device connection
checkpoint output input tolerance estimate error errors failed failure retry warning exceeded
converged reading writing opened closed allocated refined skipped received sent exit status"""


def prose_line(chance: random.Random) -> str:
    """Words that rules look for, in orders that no tool prints."""
    words = chance.choices(WORDS.split(), k=chance.randrange(6, 14))
    return f"note {chance.randrange(10**4)} " + " ".join(words)


def foam_line(chance: random.Random) -> str:
    """Each fourth line holds an alarming word."""
    if chance.random() >= 1 / 4:
        return solver_line(chance)
    local, whole = chance.random() * 1e-8, chance.random() * 1e-10
    return f"time step continuity errors : sum local = {local:g}, global = {whole:g}"


CRASH = """\
[cn018:01586] *** Process received signal ***
[cn018:01586] Signal: Segmentation fault (11)
[cn018:01586] Signal code: Address not mapped (1)
[cn018:01586] Failing at address: (nil)
[cn018:01586] [ 0] /lib/x86_64-linux-gnu/libc.so.6(+0x3c050)[0x7f2a1c05b050]
[cn018:01586] [ 1] ./ocean(unpack_halo+0x27)[0x55d1a3c01287]
[cn018:01586] [ 2] ./ocean(main+0x1f1)[0x55d1a3c015b1]
[cn018:01586] *** End of error message ***
"""


def job_log(path: Path, size: int, line: Callable[[random.Random], str]) -> Path:
    """Labelled output of many ranks, with one crash in the middle."""
    chance = random.Random(1)
    blocks = [
        "".join(f"{rank:3}: {line(chance)}\n" for rank in range(RANKS)).encode() for _ in range(400)
    ]
    crash = "".join(f"{CRASHED_RANK}: {text}\n" for text in CRASH.splitlines()).encode()
    with path.open("wb") as log:
        for end, after in ((size // 2, crash), (size, b"")):
            while log.tell() < end:
                log.write(chance.choice(blocks))
            log.write(after)
    return path


def stack_files(folder: Path, ranks: int) -> Path:
    """gdb's stack of each rank, a file each; all but one wait in MPI."""
    folder.mkdir()
    waiting = [
        "sched_yield",
        "opal_progress",
        "ompi_request_default_wait",
        "PMPI_Allreduce",
        "residual",
    ]
    for rank in range(ranks):
        calls = ["read", "load_forcing"] if rank == STRAGGLER else waiting[rank % 3 :]
        frames = enumerate([*calls, "advance", "main"])
        text = "".join(f"#{at}  0x{0x401000 + 64 * at:016x} in {name} ()\n" for at, name in frames)
        (folder / f"rank{rank}").write_text(text)
    return folder


TRACEBACK = """\
Traceback (most recent call last):
  File "run.py", line 9, in <module>
    main()
  File "run.py", line 4, in main
    x = grid["dx"]
KeyError: 'dx'
"""


def tracebacks(path: Path, ranks: int) -> Path:
    """Each rank prints the same traceback, under its label."""
    lines = TRACEBACK.splitlines()
    path.write_text("".join(f"{rank}: {line}\n" for rank in range(ranks) for line in lines))
    return path


def distinct_bugs(folder: Path, count: int) -> Path:
    """A job for each bug. All crash in one function, under callers of their own."""
    folder.mkdir()
    for bug in range(count):
        frames = enumerate(["copy", f"caller{bug}", "main"])
        text = "".join(f"#{at}  0x{0x401000 + at:x} in {name} () at a.c:9\n" for at, name in frames)
        (folder / f"{bug}.log").write_text(f"{SEGFAULT}\n{text}")
    return folder


@contextmanager
def hung_ranks(program: Command, count: int) -> Iterator[list[str]]:
    """The pids of a real MPI job that hangs. Ranks that wait spin, and yield to other work."""
    launch = [
        "mpirun.openmpi",
        "--oversubscribe",
        "--bind-to",
        "none",
        "--mca",
        "btl",
        "self,vader",
    ]
    if os.geteuid() == 0:
        launch.append("--allow-run-as-root")
    command = [*launch, "--mca", "mpi_yield_when_idle", "1", "-n", str(count), *program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        try:
            pids = [line.strip() for _, line in zip(range(count), job.stdout or [], strict=False)]
            time.sleep(2)
            yield pids
        finally:
            job.terminate()
