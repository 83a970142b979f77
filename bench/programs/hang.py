"""Rank 1 sleeps while all others wait for it in a reduction. Each rank prints its pid first."""

import os
import signal

from mpi4py import MPI  # type: ignore[import-not-found, import-untyped, unused-ignore]


def await_forcing() -> None:
    while True:
        signal.pause()


def advance() -> None:
    os.write(1, b"%d\n" % os.getpid())
    if MPI.COMM_WORLD.rank == 1:
        await_forcing()
    MPI.COMM_WORLD.allreduce(1)


advance()
