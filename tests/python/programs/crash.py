"""Crashes below each kind of Python frame. Usage: crash.py own|library|deep"""

import asyncio
import ctypes
import sys
import threading
from typing import Iterator

KERNEL = ctypes.CDLL("./libkernel.so")


def fault() -> int:
    count, ratio, label, cells, absent = -(2**40), 0.25, "größe", [1, 2, 3], None
    if sys.argv[1] == "own":
        KERNEL.shift(absent)
    else:
        ctypes.string_at(16)
    return len([count, ratio, label, cells])


def descend(depth: int) -> int:
    return sum(map(descend, [depth - 1])) if depth else fault()


def blocks() -> Iterator[int]:
    yield 0
    yield descend(300 if sys.argv[1] == "deep" else 1)


class Mesh:
    def __init__(self, block: int) -> None:
        self.size = block + sum(
            size  # The line that is running comes before the one that started it.
            for size in blocks()
        )


async def refine() -> None:
    await asyncio.sleep(0)
    work = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda block: Mesh(block).size)
    KERNEL.each_block(work)


async def solve() -> None:
    await refine()


def rest(ready: threading.Lock) -> None:
    ready.release()
    threading.Event().wait()


sys.setrecursionlimit(5000)
READY = threading.Lock()
READY.acquire()
threading.Thread(target=rest, args=(READY,), daemon=True).start()
READY.acquire()
threading.Event().wait(0.1)
asyncio.run(solve())
