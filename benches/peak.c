/* Prints the f32 operations a second that one core reaches with fused multiply-adds and no loads. */

#include <stdio.h>
#include <time.h>

/* Enough independent sums to hide the instruction's latency, and few enough for the registers. */
#if defined(__AVX512F__)
enum { LANES = 16, SUMS = 24 };
#elif defined(__AVX2__)
enum { LANES = 8, SUMS = 12 };
#else
enum { LANES = 4, SUMS = 24 };
#endif
enum { STEPS = 100000000 };

typedef float Vector __attribute__((vector_size(4 * LANES)));

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(void) {
    volatile Vector opaque = (Vector){0} + 0.5f;
    Vector half = opaque, sums[SUMS];
#pragma GCC unroll 24
    for (int sum = 0; sum < SUMS; sum++) sums[sum] = opaque;
    double began = now();
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 24
        for (int sum = 0; sum < SUMS; sum++) sums[sum] = sums[sum] * half + half;
    }
#pragma GCC unroll 24
    for (int sum = 0; sum < SUMS; sum++) opaque = sums[sum];
    printf("%f\n", 2.0 * LANES * SUMS * STEPS / (now() - began));
}
