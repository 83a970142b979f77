"""Hangs, or only seems to, and then says so. Usage: hang.py lock|rlock|gil|pool|loop"""

import ctypes
import multiprocessing
import sys
import threading
import time

KIND = sys.argv[1]
GRID, LOG = (threading.RLock() if KIND == "rlock" else threading.Lock() for _ in range(2))
BOTH = threading.Barrier(2)


def meet() -> None:
    BOTH.wait()
    if threading.current_thread() is threading.main_thread():
        print("ready", flush=True)


def save_grid() -> None:
    with GRID:
        meet()
        with LOG:
            pass


def write_log() -> None:
    with LOG:
        meet()
        GRID.acquire()


def visit(_: int) -> int:
    meet()
    while True:
        time.sleep(0.01)


def fill_table() -> None:
    ctypes.CDLL("./libkernel.so").with_table(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(visit))


def read_table() -> None:
    kernel = ctypes.PyDLL("./libkernel.so")
    meet()
    kernel.with_table(None)


def hold_log() -> None:
    with LOG:
        BOTH.wait()
        BOTH.wait()


def task() -> None:
    print("ready", flush=True)
    with LOG:
        pass


def start_pool() -> None:
    BOTH.wait()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        BOTH.wait()
        pool.apply(task)


if KIND == "loop":
    print("ready", flush=True)
    for _ in range(10**6):
        time.sleep(0.01)
PAIRS = {"gil": (fill_table, read_table), "pool": (hold_log, start_pool)}
other, ours = PAIRS.get(KIND, (save_grid, write_log))
threading.Thread(target=other).start()
ours()
