// Just enough of CUDA C++ to run the kernels on a CPU.
//
// Blocks run one after another, and a block's threads are coroutines. Each runs to its next barrier,
// in an order that changes every time, so a missing barrier gives wrong results and does so
// repeatably.

#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __shared__ static
#define UNROLL _Pragma("GCC unroll 16")
#define __syncthreads() shim::wait_at(__LINE__)

struct Index {
    unsigned x, y, z;
};
static Index threadIdx, blockIdx, blockDim;

struct float4 {
    float x, y, z, w;
};
struct uint2 {
    unsigned x, y;
};

static inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

template <typename To, typename From> static inline To same_bits(From value) {
    To same;
    memcpy(&same, &value, sizeof same);
    return same;
}

static inline unsigned __float_as_uint(float value) { return same_bits<unsigned>(value); }
static inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }

static inline float widen_f16(unsigned short bits) {
    unsigned magnitude = (bits & 0x7fffu) << 13;
    bool is_finite = (bits & 0x7c00) != 0x7c00;
    float value = is_finite ? __uint_as_float(magnitude) * 0x1p112f : __uint_as_float(magnitude | 0x7f800000u);
    return __uint_as_float(__float_as_uint(value) | (bits & 0x8000u) << 16);
}

namespace shim {

// As the driver numbers them.
enum Outcome { DONE = 0, ILLEGAL_ADDRESS = 700, MISALIGNED_ADDRESS = 716, DIVERGED = 719 };

constexpr unsigned THREADS = 1024;
// Not a power of two, or the tops of all the stacks would compete for a few cache lines.
constexpr size_t STACK_BYTES = (64 << 10) + 320;

// For the compiler's own setjmp, which is twice as fast as the C library's.
typedef void *Place[5];

struct Thread {
    Place resume;
    bool has_started;
    // The line of the barrier at which it waits, or 0 once it has returned.
    int waits_at;
};

static Thread threads[THREADS];
alignas(64) static char stacks[THREADS][STACK_BYTES];
static Place scheduler;
static jmp_buf launcher;
static void (*kernel)(void **);
static void **arguments;
// Whether the block's first thread met no barrier, so that the others are plain calls.
static bool is_plain;
static uint32_t random_state = 1;

[[noreturn]] static void fail(Outcome outcome) { _longjmp(launcher, outcome); }

[[noreturn]] __attribute__((noinline)) static void go_to(Place place) { __builtin_longjmp(place, 1); }

__attribute__((noinline)) static void wait_at(int line) {
    if (is_plain) fail(DIVERGED);
    Thread &own = threads[threadIdx.x];
    own.waits_at = line;
    if (!__builtin_setjmp(own.resume)) go_to(scheduler);
}

static void serve() {
    for (;;) {
        kernel(arguments);
        wait_at(0);
    }
}

__attribute__((noinline)) static void start(unsigned index) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[index];
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, serve, 0);
    threads[index].has_started = true;
    setcontext(&context);
}

// Gives the barrier that the thread comes to.
__attribute__((noinline)) static int resume() {
    if (!__builtin_setjmp(scheduler)) {
        if (!threads[threadIdx.x].has_started) start(threadIdx.x);
        go_to(threads[threadIdx.x].resume);
    }
    return threads[threadIdx.x].waits_at;
}

// A block has a power of two of threads, so an odd step meets each once.
static void run_block() {
    for (bool is_first = true;; is_first = false) {
        random_state = random_state * 1664525 + 1013904223;
        unsigned step = random_state >> 8 | 1;
        threadIdx.x = (random_state >> 20) % blockDim.x;
        int barrier = resume();
        is_plain = is_first && barrier == 0;
        for (unsigned count = 1; count < blockDim.x; count++) {
            threadIdx.x = (threadIdx.x + step) & (blockDim.x - 1);
            if (is_plain) kernel(arguments);
            else if (resume() != barrier) fail(DIVERGED);
        }
        is_plain = false;
        if (barrier == 0) return;
    }
}

// After any other outcome than DONE, nothing more may be launched.
__attribute__((noinline)) static Outcome launch(Index grid) {
    if (int outcome = _setjmp(launcher)) return (Outcome)outcome;
    // Backwards, since no kernel may count on the order of its blocks.
    for (blockIdx.z = grid.z; blockIdx.z--;) {
        for (blockIdx.y = grid.y; blockIdx.y--;) {
            for (blockIdx.x = grid.x; blockIdx.x--;) run_block();
        }
    }
    return DONE;
}

} // namespace shim

template <typename T> static inline T __ldg(const T *address) {
    if ((uintptr_t)address % sizeof(T)) shim::fail(shim::MISALIGNED_ADDRESS);
    return *address;
}

template <typename T> static inline T __ldcs(const T *address) { return __ldg(address); }
