/* An allocation tracer for LD_PRELOAD. It grows its table with malloc, which is itself. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

static size_t *sizes, used, capacity;

__attribute__((noipa)) static void grow_table(void)
{
    size_t *larger = malloc((capacity + 1024) * sizeof *larger);
    for (size_t i = 0; i < used; i++)
        larger[i] = sizes[i];
    sizes = larger;
    capacity += 1024;
}

__attribute__((noipa)) static void record_allocation(size_t size)
{
    if (used == capacity)
        grow_table();
    sizes[used++] = size;
}

void *malloc(size_t size)
{
    static void *(*real_malloc)(size_t);
    record_allocation(size);
    if (!real_malloc)
        real_malloc = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    return real_malloc(size);
}
