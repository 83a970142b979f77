"""Parks threads deep in the interpreter's C code, then aborts. Usage: deep_threads.py THREADS"""

import os
import sys
import threading
import time

DEPTH = 8


def descend(depth: int, parked: threading.Barrier) -> int:
    if depth == 0:
        parked.wait()
        if threading.current_thread() is not threading.main_thread():
            threading.Event().wait()
        time.sleep(0.5 if parked.parties > 1 else 0)
        os.abort()
    # A call through `sum` and `map` leaves C frames, where a plain call would leave none.
    return sum(map(descend, [depth - 1], [parked]))


def main() -> None:
    count = int(sys.argv[1])
    parked = threading.Barrier(count)
    threading.stack_size(256 << 10)
    for _ in range(count - 1):
        threading.Thread(target=descend, args=(DEPTH, parked)).start()
    descend(DEPTH, parked)


if __name__ == "__main__":
    main()
