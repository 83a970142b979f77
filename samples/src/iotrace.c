/* An I/O tracer for LD_PRELOAD. It holds a lock on its trace file during each read(), so a
 * parent that reads from its child keeps that child from ever reading. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t (*real_read)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
    dprintf(2, "libiotrace.so: read of %zu bytes, pid: %d, exe: %s\n", size, getpid(), program_invocation_name);
    int trace = open("iotrace.dat", O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
    flock(trace, LOCK_EX);
    ssize_t count = real_read(fd, buffer, size);
    close(trace);
    return count;
}
