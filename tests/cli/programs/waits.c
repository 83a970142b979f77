/* Waits in the way that argv[1] names, after printing a line. It exits with 3 if a wait is cut short. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;
static volatile sig_atomic_t signals;

static void start(void *(*work)(void *), void *argument) {
    pthread_t thread;
    if (!pthread_create(&thread, NULL, work, argument)) pthread_detach(thread);
}

void *await_input(void *unused) {
    char byte;
    if (read(0, &byte, 1) < 0) exit(3);
    printf("%d signals\n", signals);
    exit(0);
}

void *await_events(void *unused) {
    struct epoll_event events[16];
    epoll_wait(epoll_create1(0), events, 16, -1);
    exit(3);
}

void *await_message(void *unused) {
    int ends[2];
    struct timeval limit = {1000, 0};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    exit(read(ends[0], &limit, 1) ? 3 : 4);
}

void *await_reader(void *unused) {
    static char much[1 << 21];
    int ends[2];
    exit(pipe(ends) || write(ends[1], much, sizeof much) ? 3 : 4);
}

void *await_morning(void *unused) { exit(sleep(1000) ? 3 : 4); }

/* The kernel writes the time that is left into these callers' own frames. */
void doze(const char *way) {
    struct timespec left = {1000, 0};
    if (!strcmp(way, "nanosleep")) exit(nanosleep(&left, &left) ? 3 : 4);
    if (!strcmp(way, "select")) exit(syscall(SYS_pselect6, 0, NULL, NULL, NULL, &left, NULL) ? 3 : 4);
}

/* Two chains of calls, each of which overwrites the frames of the other. */
#define LINK(name, bytes, next) \
    void name(void) { \
        char scratch[bytes]; \
        for (int i = 0; i < bytes; i++) scratch[i] = 0x5a; \
        next; \
    }
LINK(short_inner, 40, )
LINK(short_outer, 100, short_inner())
LINK(long_inner, 700, )
LINK(long_middle, 24, long_inner())
LINK(long_outer, 300, long_middle())

void *alternate(void *unused) {
    for (;;) short_outer(), long_outer();
}

/* Often enters the calls that a stop cuts short. */
void *drain(void *end) {
    static char some[1 << 16];
    while (read((long)end, some, sizeof some) > 0) usleep(20);
    return NULL;
}

void *pour(void *unused) {
    static char much[1 << 18];
    int ends[2];
    if (pipe(ends)) exit(4);
    start(drain, (void *)(long)ends[0]);
    while (write(ends[1], much, sizeof much) == sizeof much) long_outer();
    exit(3);
}

void *poll_events(void *unused) {
    struct epoll_event event;
    struct timespec moment = {0, 1000};
    prctl(PR_SET_TIMERSLACK, 1);
    for (int set = epoll_create1(0);; long_outer())
        if (syscall(SYS_epoll_pwait2, set, &event, 1, &moment, NULL, 0) && errno == EINTR) exit(3);
}

void await_flag(void) {
    while (!signals) {}
}

void *cross(void *first) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(first == &left ? &right : &left);
    return NULL;
}

void *hold_for_ever(void *unused) {
    pthread_mutex_lock(&left);
    pthread_barrier_wait(&both_hold);
    for (;;) pause();
}

/* The child gets the lock as it is, but not the thread that would release it. */
void fork_under_a_lock(void) {
    start(hold_for_ever, NULL);
    pthread_barrier_wait(&both_hold);
    if (fork()) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_mutex_lock(&left);
}

void *lock_once(void *unused) {
    pthread_mutex_lock(&left);
    usleep(50);
    pthread_mutex_unlock(&left);
    return NULL;
}

void *churn(void *unused) {
    for (pthread_t thread;;)
        if (!pthread_create(&thread, NULL, lock_once, NULL)) pthread_join(thread, NULL);
}

/* The parent of a vfork sleeps uninterruptibly until its child is done. */
void await_vfork(void) {
    char byte;
    if (!vfork()) _exit(read(0, &byte, 1) < 0);
    exit(0);
}

static void count(int number) { __atomic_add_fetch(&signals, 1, __ATOMIC_SEQ_CST); }

/* Real-time signals queue, so each one that is sent must arrive. */
void *send_signals(void *unused) {
    for (int sent = 1;; sent++) {
        pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){0});
        if (signals != sent) exit(3);
        if (sent == 1 << 30) sent = signals = 0;
    }
}

int main(int argc, char **argv) {
    const char *way = argv[1];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGRTMIN, count);
    pthread_barrier_init(&both_hold, NULL, 2);
    if (!strcmp(way, "fragile")) {
        start(await_events, NULL);
        start(await_message, NULL);
        start(await_reader, NULL);
        start(await_morning, NULL);
    }
    if (!strcmp(way, "deadlock")) start(cross, &left), start(cross, &right);
    if (!strcmp(way, "churn")) start(churn, NULL), start(churn, NULL), start(churn, NULL);
    if (!strcmp(way, "signals")) start(send_signals, NULL);
    if (!strcmp(way, "busy")) start(alternate, NULL);
    if (!strcmp(way, "hurried")) start(pour, NULL), start(poll_events, NULL);
    if (!strcmp(way, "heir")) fork_under_a_lock();
    if (!strcmp(way, "zombie") && !fork()) return 0;
    puts("ready");
    fflush(stdout);
    doze(way);
    if (!strcmp(way, "flag")) await_flag();
    if (!strcmp(way, "vfork")) await_vfork();
    if (!strcmp(way, "headless")) start(await_input, NULL), pthread_exit(NULL);
    await_input(NULL);
}
