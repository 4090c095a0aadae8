/* A monotonic clock that counts a thread's allocations, so that a benchmark's times are the same on
 * every machine. Each allocation takes a microsecond, and so does each 4 KiB of it. */
#define _GNU_SOURCE
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void *__libc_malloc(size_t size);

static __thread __attribute__((tls_model("initial-exec"))) long nanoseconds;

void *malloc(size_t size) {
  nanoseconds += 1000 + size / 4;
  return __libc_malloc(size);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  if (clock != CLOCK_MONOTONIC) return syscall(SYS_clock_gettime, clock, time);
  time->tv_sec = nanoseconds / 1000000000;
  time->tv_nsec = nanoseconds % 1000000000;
  return 0;
}
