/* A ring of ranks that relax a field. argv[1] picks what goes wrong on rank 2; with "healthy",
   nothing does, and the job runs until the file "finish" appears. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ODD_RANK = 2, BAD_STEP = 3, PRINTED_STEPS = 5 };

void read_forcing(void) {
    char value;
    FILE *pipe = fopen("forcing.pipe", "r+");
    if (!pipe || fread(&value, 1, 1, pipe) != 1) abort();
}

void flush_history(void) {
    if (MPI_Barrier(MPI_COMM_WORLD)) abort();
}

void compress_history(void) {
    if (system("true")) abort();
}

/* Rank 0 has most of the work, so nearly every look finds the others waiting for it. */
void relax(int rank) {
    if (usleep(rank ? 100 : 20000)) abort();
}

long reduce(long value) {
    long sum;
    MPI_Allreduce(&value, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (long step = 1;; step++) {
        if (step == BAD_STEP && rank == ODD_RANK) {
            fclose(fopen("under-way", "w"));
            if (!strcmp(argv[1], "straggler")) read_forcing();
            if (!strcmp(argv[1], "mismatch")) flush_history();
            if (!strcmp(argv[1], "system")) compress_history();
        }
        relax(rank);
        long sum = reduce(step * rank);
        if (!rank && step <= PRINTED_STEPS) printf("step %ld sum %ld\n", step, sum);
        if (reduce(step > PRINTED_STEPS && !access("finish", F_OK))) break;
    }
    if (!rank) puts("converged");
    return MPI_Finalize();
}
