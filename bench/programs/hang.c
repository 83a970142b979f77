/* Rank 1 sleeps while all others wait for it in a reduction. Each rank prints its pid first. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) static void await_forcing(void) {
    for (;;) pause();
}

__attribute__((noinline)) static double global_residual(double mine) {
    double sum;
    MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

int main(int count, char **arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("%d\n", (int)getpid());
    fflush(stdout);
    if (rank == 1) await_forcing();
    printf("%g\n", global_residual(rank));
    return MPI_Finalize();
}
