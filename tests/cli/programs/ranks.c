/* Stands in for a rank of an MPI job. argv[1] is "waits", "reads" or "loops". */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int ever_returns;

void MPI_Allreduce(void) {
    do usleep(20000);
    while (!ever_returns);
}

void load_forcing(void) { getchar(); }

int main(int argc, char **argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ever_returns = !strcmp(argv[1], "loops");
    puts("ready");
    fflush(stdout);
    if (!strcmp(argv[1], "reads")) load_forcing();
    for (long step = 0; ; step++) MPI_Allreduce();
}
