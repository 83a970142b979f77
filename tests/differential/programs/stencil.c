/* Fails in the way that its argument names, while two threads wait for a mutex that it holds. */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t started;
static double *volatile missing_row;
static void (*volatile missing_callback)(void);
static volatile int cells;

static inline double neighbour(const double *row, int column) { return row[column + 1]; }

static inline double laplacian(const double *row, int column) { return 2 * neighbour(row, column) - cells; }

__attribute__((noinline)) double relax(const double *row, int shift, const char *how) {
    if (!strcmp(how, "assert"))
        assert(cells > 0);
    if (!strcmp(how, "callback"))
        missing_callback();
    if (!strcmp(how, "vdso"))
        clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)row);
    return laplacian(row, 4 + shift) + 1;
}

static const char *failure;

static int compare(const void *left, const void *right) {
    return relax(missing_row, -2, failure) > *(const int *)left - *(const int *)right;
}

static void *worker(void *unused) {
    pthread_barrier_wait(&started);
    pthread_mutex_lock(&gate);
    return unused;
}

static void give_up(int number) {
    cells = number;
    abort();
}

int main(int count, char **arguments) {
    static char handler_stack[1 << 16];
    int order[] = {3, 1, 2, count};
    pthread_t threads[2];
    failure = arguments[1];
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_ONSTACK}, NULL);
    pthread_mutex_lock(&gate);
    pthread_barrier_init(&started, NULL, 3);
    for (int index = 0; index < 2; index++)
        pthread_create(&threads[index], NULL, worker, NULL);
    pthread_barrier_wait(&started);
    usleep(200000);
    qsort(order, 4, sizeof *order, compare);
    return order[0];
}
