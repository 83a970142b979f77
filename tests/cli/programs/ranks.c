/* Stands in for a rank of an MPI job. argv[1] is "waits", "reads", "loops", "leaves" or "gloo". */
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

void MPI_Finalize(void) { pause(); }

void gloo_allreduce(void) __asm__("_ZN4gloo9allreduceERKNS_16AllreduceOptionsE");
void gloo_allreduce(void) { pause(); }

void load_forcing(void) { getchar(); }

int main(int argc, char **argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ever_returns = !strcmp(argv[1], "loops");
    puts("ready");
    fflush(stdout);
    if (!strcmp(argv[1], "reads")) load_forcing();
    if (!strcmp(argv[1], "leaves")) MPI_Finalize();
    if (!strcmp(argv[1], "gloo")) gloo_allreduce();
    for (long step = 0; ; step++) MPI_Allreduce();
}
