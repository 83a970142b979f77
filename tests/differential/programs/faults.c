/* Each argument ends in another kind of fault. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

enum phase { SOLID, LIQUID };
struct bond { int first, second; double length; };
struct molecule {
    int count, per_cell;
    double *masses;
    struct bond *bonds;
    const char *label;
    double (*potential)(double);
    struct molecule *partner;
    int bins[12];
};

double *forces;
double lattice[6][40];
volatile int sink;

APART double strain(const struct molecule *molecule) {
    double sum = 0;
    for (int i = 0; i < molecule->count; i++) sum += molecule->masses[i] * molecule->bonds[i].length;
    return sum;
}

APART void push(int atom, double amount) { forces[atom] += amount; }

APART size_t width(const struct molecule *molecule) { return strlen(molecule->label) + 1; }

APART size_t width_by_jump(const struct molecule *molecule) { return strlen(molecule->label); }

APART double energy(struct molecule *molecule, double r) { return 2 * molecule->potential(r); }

APART int partner_size(const struct molecule *molecule) { return molecule->partner->count; }

APART int count_of(const struct molecule *other) { return other->count; }

APART int both_sizes(const struct molecule *molecule) { return count_of(molecule->partner) + sink; }

APART void mark(int row, int column) { lattice[row][column] = 1; }

APART void bin(struct molecule *molecule, int slot) { molecule->bins[slot]++; }

APART int histogram(int slot) {
    int counts[32] = {0};
    counts[sink] = 3;
    counts[slot]++;
    return counts[sink];
}

APART void store(float *field, int offset) { field[offset] = 1; }

APART int cell_of(const struct molecule *molecule, int atom) { return atom / molecule->per_cell; }

APART int slots(const struct bond *bonds, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += bonds[i].first / bonds[i].second;
    return sum;
}

APART double fixed_scratch(int n) {
    volatile double small[4] = {1}, work[3 << 20];
    for (int i = 0; i < n; i++) work[i] = small[i % 4];
    return work[n / 2];
}

APART double varying_scratch(int n) {
    volatile double work[n];
    for (int i = 0; i < n; i++) work[i] = i;
    return work[n / 2];
}

APART struct molecule *find(int key) { return key > 9 ? calloc(1, sizeof(struct molecule)) : NULL; }

APART int count_found(int key) { return find(key)->count + 1; }

APART int relay(const struct molecule *molecule) { return partner_size(molecule); }

int main(int argc, char **argv) {
    struct molecule water = {argc + 1, argc - 2, calloc(3, sizeof(double))};
    const char *secret = "hunter2";
    enum phase phase = argc == 2 ? LIQUID : SOLID;
    float step = 0.25f * argc;
    int wild = 250000000 * argc;
    if (argc > 9) forces = calloc(argc, sizeof *forces);
#define ON(name) if (!strcmp(argv[1], name))
    ON("member") sink = strain(&water);
    ON("global") push(argc, step);
    ON("libc") sink = width(&water);
    ON("jump") sink = width_by_jump(&water);
    ON("callback") sink = energy(&water, step);
    ON("argument") sink = both_sizes(&water);
    ON("result") sink = count_found(argc);
    ON("relay") sink = relay(&water);
    ON("matrix") mark(wild, argc);
    ON("inner") bin(&water, wild);
    ON("local") sink = histogram(wild);
    ON("overflow") store(malloc(64), (int)(5u * wild));
    ON("divide") sink = cell_of(&water, 7);
    ON("loop") sink = slots((struct bond[]){{4, 2}, {4, 1}, {4, 0}}, argc + 1);
    ON("fixed") sink = fixed_scratch(argc);
    ON("varying") sink = varying_scratch(argc << 21);
    memcpy(&water.partner, argv[1], 8);
    ON("sometext") sink = partner_size(&water);
    memcpy(&water.partner, &(double){2.5}, 8);
    ON("double") sink = partner_size(&water);
    return printf("%s %d %f\n", secret + argc, phase, step + lattice[sink][sink]);
}
