/* One rank of a ring, with a stand-in for MPI that never returns. Prints a line once it waits. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORLD = 0x44000000 };
enum scheme { EULER, LEAPFROG };
struct grid { int cells; double spacing; const char *label; };

static int block(void) {
    puts("ready");
    fflush(stdout);
    return pause();
}

int MPI_Sendrecv(void *out, int sent, int type, int to, int send_tag, void *in, int room, int in_type,
                 int from, int receive_tag, int communicator, void *status) { return block(); }

void exchange(int rank, int step, const struct grid *grid) {
    double halo[2][3] = {{grid->spacing}};
    int right = (rank + 1) % 3, left = (rank + 2) % 3;
    MPI_Sendrecv(halo[0], 3, 0, right, step, halo[1], 3, 0, left, step, WORLD, NULL);
}

int main(int argc, char **argv) {
    struct grid grid = {640, 0.125, "hunter2"};
    enum scheme scheme = LEAPFROG;
    char title[16] = "dam break";
    float courant = 0.9f;
    int pin = 918273, step = atoi(argv[1]);
    exchange(atoi(getenv("PMI_RANK")), step, &grid);
}
