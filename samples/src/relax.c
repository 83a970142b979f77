/* Each rank tests its own residual, so the one that converges first leaves the loop alone. */
#include <mpi.h>

static double global_residual(double local)
{
    double largest;
    MPI_Allreduce(&local, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return largest;
}

static void relax(double residual)
{
    while (residual > 1e-3) {
        residual /= 2;
        global_residual(residual);
    }
}

static void write_checkpoint(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    relax(rank == 2 ? 0.1 : 1.0);
    write_checkpoint();
    return MPI_Finalize();
}
