/* The compiled half of the Python programs beside it. */
#include <pthread.h>

void shift(double *values) { values[1] += 1.0; }

int each_block(int (*work)(int)) { return work(0) + work(1); }

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

void with_table(int (*work)(int)) {
    pthread_mutex_lock(&table_lock);
    if (work) work(0);
    pthread_mutex_unlock(&table_lock);
}
