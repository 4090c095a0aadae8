/* Preloaded into the program, this makes the Nth change to anything under pairs/ go wrong.
 * FAULT is "kill N" or "full N". A write is half done first, and a full disk stays full.
 * Each rename that bypasses libc lies between two syncs, so both of its sides are reached. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int is_due(const char *path) {
    static int changes;
    const char *fault = getenv("FAULT");
    return fault && strstr(path, "pairs/") &&
           __atomic_add_fetch(&changes, 1, __ATOMIC_SEQ_CST) >= atoi(fault + 5);
}

static int is_due_on(int file) {
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && is_due(path);
}

static int go_wrong(void) {
    if (getenv("FAULT")[0] == 'k') raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

ssize_t write(int file, const void *bytes, size_t count) {
    if (!is_due_on(file)) return REAL(write)(file, bytes, count);
    REAL(write)(file, bytes, count / 2);
    return go_wrong();
}

int fsync(int file) { return is_due_on(file) ? go_wrong() : REAL(fsync)(file); }

int mkdir(const char *path, mode_t mode) {
    return access(path, F_OK) != 0 && is_due(path) ? go_wrong() : REAL(mkdir)(path, mode);
}

int rename(const char *from, const char *to) {
    return is_due(to) ? go_wrong() : REAL(rename)(from, to);
}
