/* A sound program: it allocates a grid, and asks a shell for the name of its input. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noipa)) double *allocate_grid(size_t cells)
{
    double *grid = malloc(cells * sizeof *grid);
    if (!grid)
        exit(1);
    return grid;
}

int main(void)
{
    char name[64];
    double *grid = allocate_grid(4096);
    FILE *shell = popen("sleep 1; read name <inputs.txt; echo $name", "r");
    ssize_t length = shell ? read(fileno(shell), name, sizeof name) : -1;
    free(grid);
    return length <= 0;
}
