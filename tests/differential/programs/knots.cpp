// Each of three ranks first receives from the next.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

struct Halo {
    int neighbour, tag;
    double value;
    __attribute__((noipa)) void receive() {
        MPI_Recv(&value, 1, MPI_DOUBLE, neighbour, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
};

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Halo{(rank + 1) % 3, 60 + rank, 0}.receive();
    return MPI_Finalize();
}
