/* Parks THREADS threads 36 frames deep, fills MEBIBYTES of heap, and reads through a null pointer.
 * Usage: crash THREADS MEBIBYTES */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* With park, its inlined helper and libc's three frames, this makes 36. */
enum { DEPTH = 30, STACK_BYTES = 64 << 10 };

static pthread_barrier_t all_parked;
static int *volatile missing;
static double *volatile field;

static inline void wait_for_ever(void) {
    pthread_barrier_wait(&all_parked);
    for (;;) pause();
}

__attribute__((noinline)) static void descend(int depth) {
    if (depth == 0) wait_for_ever();
    descend(depth - 1);
    __asm__ volatile("");
}

static void *park(void *unused) {
    descend(DEPTH);
    return unused;
}

static inline int cell_value(void) { return *missing; }

__attribute__((noinline)) static int relax(void) { return cell_value() + 1; }

int main(int count, char **arguments) {
    if (count != 3) return 2;
    int threads = atoi(arguments[1]);
    size_t cells = ((size_t)atoi(arguments[2]) << 20) / sizeof(double);
    double *heap = field = malloc(cells * sizeof(double) + 1);
    if (!heap) return 2;
    for (size_t at = 0; at < cells; at++) heap[at] = (double)(at % 1024);

    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    pthread_barrier_init(&all_parked, NULL, threads + 1);
    for (int at = 0; at < threads; at++) {
        pthread_t thread;
        if (pthread_create(&thread, &small_stack, park, NULL)) return 2;
    }
    pthread_barrier_wait(&all_parked);
    if (threads) sleep(1);
    return relax() == 0;
}
