"""Each kind of work: its input, its check, and hpcdiag's time beside its peers'."""

import contextlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import answers
import inputs
import measure
from measure import Command

CPUS = len(os.sched_getaffinity(0))
LITERALS = [
    "Segmentation fault",
    "MPI_ABORT",
    "Traceback",
    "oom-kill",
    "DUE TO TIME LIMIT",
    "forrtl",
]
# Without arguments' values, which hpcdiag shows only on request.
GDB = ["set print frame-arguments none", "thread apply all bt"]
LLDB_FRAME = (
    r"#${frame.index} ${frame.pc} ${function.name}{ ${line.file.basename}:${line.number}}\n"
)
LLDB = [f'settings set frame-format "{LLDB_FRAME}"', "bt all"]
JOB = Path(__file__).resolve().parent.parent / "samples/job.e123"


@dataclass
class Result:
    work: str
    seconds: float
    mebibytes: float
    peers: dict[str, float]


def debuggers(core: Path, program: Path) -> dict[str, Command]:
    return {
        "eu-stack": answers.eu_stack(core, program),
        "gdb": ["gdb", "-nx", "-batch", *(f"-ex={line}" for line in GDB), program, core],
        "lldb": ["lldb", "-x", "-b", "-o", LLDB[0], "-o", LLDB[1], "-c", core, program],
    }


def ripgrep(log: Path) -> dict[str, Command]:
    return {"rg -c": ["rg", "-cF", *(f"-e{literal}" for literal in LITERALS), log]}


def time_of(command: Command) -> float:
    return measure.seconds(partial(measure.run, command))


class Works:
    """Each method takes the share of the full size to measure: 1, or a tenth."""

    def __init__(self, hpcdiag: Path, folder: Path) -> None:
        self.hpcdiag = hpcdiag
        self.folder = folder

    @cached_property
    def crash(self) -> Path:
        return inputs.build("gcc", "crash", self.folder)

    def ours(self, *arguments: str | Path) -> Command:
        return [self.hpcdiag, *arguments, "--format", "json"]

    def result(self, work: str, ours: Command, peers: dict[str, Command]) -> Result:
        # Writing the input back to disk would disturb the times.
        os.sync()
        theirs = {name: time_of(command) for name, command in peers.items()}
        return Result(work, time_of(ours), measure.peak_mebibytes(ours), theirs)

    def one_core(self, name: str, core: Path, program: Path, cause: str) -> Result:
        ours = self.ours(core, "--exe", program)
        report = answers.report_of(ours)
        answers.check_cause(report, cause)
        process = report["processes"][0]
        frames = answers.check_frames(process, core, program)
        for peer in debuggers(core, program).values():
            printed = re.findall(r"(?m)^[ *]*#\d+ ", measure.output_of(peer))
            answers.require(len(printed) > frames / 2, f"{peer[0]} prints the frames")
        work = f"{name}, {len(process['threads'])} threads, {frames} frames"
        return self.result(work.replace(" 1 threads", " 1 thread"), ours, debuggers(core, program))

    def crash_core(self, threads: int, mebibytes: int, name: str) -> Path:
        return inputs.core_of([self.crash, str(threads), str(mebibytes)], self.folder, name)

    def small(self, _share: float) -> Result:
        return self.one_core(
            "small C program", self.crash_core(0, 0, "core"), self.crash, "null-dereference"
        )

    def python(self, share: float) -> Result:
        core = inputs.python_core(round(65 * share), self.folder, "core")
        return self.one_core("python3.11d", core, inputs.PYTHON, "assertion-failure")

    def threads(self, share: float) -> Result:
        core = self.crash_core(round(2000 * share), 0, "core")
        return self.one_core("C program", core, self.crash, "null-dereference")

    def cores(self, share: float) -> Result:
        cores = [
            inputs.python_core(1, self.folder, f"core.{at}") for at in range(round(320 * share))
        ]
        ours = self.ours(*cores, "--exe", inputs.PYTHON)
        processes = {process["source"]: process for process in answers.report_of(ours)["processes"]}
        frames = answers.check_frames(processes[str(cores[0])], cores[0], inputs.PYTHON)
        for core in cores:
            stack = processes[str(core)]["threads"][0]["frames"]
            named = [frame for frame in stack if frame["function"] and answers.is_native(frame)]
            answers.require(len(named) == frames, f"{core.name} has {frames} frames")
        result = self.result(f"{len(cores)} cores of python3.11d as one job", ours, {})
        # Only the peer that is fastest on one core is run on them all.
        trial = {
            name: time_of(command) for name, command in debuggers(cores[0], inputs.PYTHON).items()
        }
        fastest = min(trial, key=lambda name: trial[name])
        commands = [debuggers(core, inputs.PYTHON)[fastest] for core in cores]
        result.peers[f"{fastest} on {CPUS} CPUs"] = measure.seconds(
            partial(measure.run_all, commands, CPUS)
        )
        for core in cores:
            core.unlink()
        return result

    def heap(self, share: float) -> Result:
        mebibytes = round(4096 * share)
        small, large = self.crash_core(0, 0, "core"), self.crash_core(0, mebibytes, "core.large")
        ours = self.ours(large, "--exe", self.crash)
        answers.check_frames(answers.report_of(ours)["processes"][0], large, self.crash)
        peers = {"hpcdiag on the small core": self.ours(small, "--exe", self.crash)}
        return self.result(f"core with {mebibytes} MiB of heap", ours, peers)

    def zstd(self, share: float) -> Result:
        mebibytes = round(4096 * share)
        large = self.crash_core(0, mebibytes, "core.large")
        packed = self.folder / "core.zst"
        subprocess.run(["zstd", "-qf", large, "-o", packed], check=True)
        ours = self.ours(packed, "--exe", self.crash)
        answers.check_frames(answers.report_of(ours)["processes"][0], large, self.crash)
        large.unlink()
        peers: dict[str, Command] = {"zstd -t": ["zstd", "-qt", packed]}
        return self.result(f"core with {mebibytes} MiB of heap, zstd", ours, peers)

    def any_log(self, name: str, share: float, line: Callable[..., str]) -> Result:
        log = inputs.job_log(self.folder / "job.log", round(1e9 * share), line)
        ours = self.ours("logs", log)
        answers.check_cause(answers.report_of(ours), "null-dereference", inputs.CRASHED_RANK)
        return self.result(f"{1000 * share:.0f} MB {name}", ours, ripgrep(log))

    def start(self, _share: float) -> Result:
        ours = self.ours(JOB)
        answers.check_cause(answers.report_of(ours), "preload-hang")
        return self.result("samples/job.e123", ours, ripgrep(JOB))

    def foam(self, share: float) -> Result:
        return self.any_log("log with continuity errors", share, inputs.foam_line)

    def tracebacks(self, share: float) -> Result:
        ranks = round(100_000 * share)
        log = inputs.tracebacks(self.folder / "job.log", ranks)
        ours = self.ours("logs", log)
        answers.check_cause(answers.report_of(ours), "uncaught-exception")
        size = log.stat().st_size / 1e6
        return self.result(f"a traceback from each of {ranks} ranks, {size:.0f} MB", ours, {})

    def log(self, share: float) -> Result:
        return self.any_log(f"log of {inputs.RANKS} ranks", share, inputs.solver_line)

    def prose(self, share: float) -> Result:
        return self.any_log("log of prose with near misses", share, inputs.prose_line)

    def merge(self, share: float) -> Result:
        ranks = round(100_000 * share)
        folder = inputs.stack_files(self.folder / "stacks", ranks)
        # Relative names keep this many arguments within the kernel's limit.
        with contextlib.chdir(folder):
            ours = self.ours("logs", *(file.name for file in folder.iterdir()))
            answers.check_cause(answers.report_of(ours), "straggler", inputs.STRAGGLER)
            result = self.result(f"stack files of {ranks} ranks", ours, {})
        shutil.rmtree(folder)
        return result

    def bugs(self, share: float) -> Result:
        count = round(20_000 * share)
        folder, baseline = inputs.distinct_bugs(self.folder / "bugs", count), self.folder / "b.json"
        triage = self.ours("triage", folder, "--fail-on", "never")
        measure.run([*triage, "-o", baseline])
        ours: Command = [*triage, "--baseline", baseline]
        standings = [bucket["new"] for bucket in answers.report_of(ours)["buckets"]]
        answers.require(standings == [False] * count, f"there are {count} bugs, all known")
        result = self.result(f"triage of {count} bugs against their baseline", ours, {})
        shutil.rmtree(folder)
        return result

    def snapshot(self, share: float) -> Result:
        program = inputs.build("mpicc.openmpi", "hang", self.folder)
        with inputs.hung_ranks([program], round(32 * share)) as pids:
            ours = self.ours("snapshot", *pids, "--samples", "1")
            report = answers.report_of(ours)
            answers.check_cause(report, "straggler", 1)
            stacks = [process["threads"][0]["frames"] for process in report["processes"]]
            whole = [
                any(frame["function"] == "main" and frame["line"] for frame in stack)
                for stack in stacks
            ]
            answers.require(whole == [True] * len(pids), "each rank's stack reaches main")
            result = self.result(f"snapshot of {len(pids)} MPI ranks", ours, {})
            commands = [["eu-stack", "-s", "-i", "-p", pid] for pid in pids]
            result.peers["eu-stack on each"] = measure.seconds(
                partial(measure.run_all, commands, 1)
            )
        return result

    def pystack(self, share: float) -> Result:
        threads = round(65 * share)
        core = inputs.python_core(threads, self.folder, "core")
        ours = self.ours(core, "--exe", inputs.PYTHON)
        peer: Command = ["pystack", "core", "--native", "--no-color", core, inputs.PYTHON]
        stacks = answers.report_of(ours)["processes"][0]["threads"]
        places = [place for thread in stacks for place in answers.python_places(thread)]
        printed = re.findall(r"\(Python\) File .*, line (\d+), in (\S+)", measure.output_of(peer))
        theirs = [f"{function}:{line}" for line, function in printed]
        answers.require(bool(places) and sorted(places) == sorted(theirs), "frames are pystack's")
        work = f"python3.11d, {threads} threads, {len(places)} Python frames"
        return self.result(work, ours, {"pystack": peer})

    def pyspy(self, share: float) -> Result:
        program: Command = ["/usr/bin/python3", inputs.PROGRAMS / "hang.py"]
        with inputs.hung_ranks(program, round(32 * share)) as pids:
            ours = self.ours("snapshot", *pids, "--samples", "1")
            report = answers.report_of(ours)
            answers.check_cause(report, "straggler", 1)
            commands = [["py-spy", "dump", "--pid", pid] for pid in pids]
            stacks = {str(it["pid"]): it["threads"][0] for it in report["processes"]}
            for pid, command in zip(pids, commands, strict=True):
                frames = json.loads(measure.output_of([*command, "--json"]))[0]["frames"]
                theirs = [f"{frame['name']}:{frame['line']}" for frame in frames]
                answers.require(answers.python_places(stacks[pid]) == theirs, "frames are py-spy's")
            result = self.result(f"snapshot of {len(pids)} mpi4py ranks", ours, {})
            result.peers["py-spy on each"] = measure.seconds(partial(measure.run_all, commands, 1))
        return result
