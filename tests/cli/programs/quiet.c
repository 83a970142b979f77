/* Prints nothing for argv[2] seconds, in the way that argv[1] names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static time_t end;
static FILE *journal;

/* The first two have no variable that changes, so only their files show that they work. */
void keep_a_log(void) {
    for (journal = fopen("steps.log", "w"); time(NULL) < end; usleep(50000))
        fputs("step\n", journal), fflush(journal);
}

void append_to_a_log(void) {
    for (; time(NULL) < end; usleep(50000))
        journal = fopen("out/steps.log", "a"), fputs("step\n", journal), fclose(journal);
}

void take_steps(void) {
    for (long step = 0; time(NULL) < end; step++) usleep(20000);
}

void count_tries(void) {
    for (long tries = 0; time(NULL) < end; tries++) {}
}

int main(int argc, char **argv) {
    end = time(NULL) + atoi(argv[2]);
    if (!strcmp(argv[1], "logs")) keep_a_log();
    if (!strcmp(argv[1], "appends")) append_to_a_log();
    if (!strcmp(argv[1], "steps")) take_steps();
    if (!strcmp(argv[1], "spins")) count_tries();
}
