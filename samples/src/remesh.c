/* The refined mesh shares its coordinates with the coarse one, and both free them. */
#include <stdlib.h>

struct mesh { double *coordinates; int level; };

static struct mesh refine(const struct mesh *coarse)
{
    return (struct mesh){coarse->coordinates, coarse->level + 1};
}

static void release_mesh(struct mesh *mesh)
{
    free(mesh->coordinates);
}

int main(void)
{
    struct mesh coarse = {calloc(24, sizeof(double)), 0};
    struct mesh fine = refine(&coarse);
    release_mesh(&coarse);
    release_mesh(&fine);
    return 0;
}
