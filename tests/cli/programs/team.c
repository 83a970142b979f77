/* One thread of an OpenMP team leaves a lock set, and goes on to the barrier. */
#include <omp.h>
#include <stdio.h>
#include <sys/prctl.h>

static omp_lock_t tally_lock;

void add_to_tally(void) { omp_set_lock(&tally_lock); }

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    omp_init_lock(&tally_lock);
#pragma omp parallel num_threads(3)
    {
#pragma omp single
        puts("ready"), fflush(stdout);
        add_to_tally();
    }
}
