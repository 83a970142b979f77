/* The only process of an emulated machine: `init PID PROGRAM` runs the program with
 * that pid, then prints its core on the console for `xxd -r`, leaving out rows of zeros. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USER = 1000, ROW_BYTES = 64, STACK_BYTES = 256 * 1024 };

static void start(char **words)
{
    char *environment[] = {"HOME=/home/user", "USER=user", NULL};
    /* The stack limit is also the size of each thread's stack, and so keeps the core small. */
    setrlimit(RLIMIT_STACK, &(struct rlimit){STACK_BYTES, STACK_BYTES});
    setrlimit(RLIMIT_CORE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    if (setgid(USER) == 0 && setuid(USER) == 0)
        execve(words[0], words, environment);
    perror(words[0]);
    _exit(127);
}

static void print_core(FILE *core)
{
    static const unsigned char zeros[ROW_BYTES];
    unsigned char row[ROW_BYTES];
    long offset = 0;
    putchar('\n');
    for (size_t count; (count = fread(row, 1, sizeof row, core)); offset += count) {
        if (!memcmp(row, zeros, count))
            continue;
        printf("@ %lx: ", offset);
        for (size_t i = 0; i < count; i++)
            printf("%02x", row[i]);
        putchar('\n');
    }
    printf("size %ld\n", offset);
}

int main(int argc, char **argv)
{
    if (argc < 3 || chdir("/home/user/run"))
        return 1;
    for (pid_t pid = 0; pid < atoi(argv[1]) - 1; wait(NULL))
        if (!(pid = vfork()))
            _exit(0);
    if (!fork())
        start(argv + 2);
    wait(NULL);
    FILE *core = fopen("core", "r");
    if (core)
        print_core(core);
    fflush(stdout);
    return pause();
}
