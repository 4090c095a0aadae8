// Just enough of CUDA to run ../kernels.cu on a CPU.
//
// Blocks run one after another, and a block's threads are coroutines. Each runs to its next barrier,
// in an order that is shuffled every time, so a missing barrier gives wrong results and does so
// repeatably.

#define _XOPEN_SOURCE 700
#include <math.h>
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __launch_bounds__(threads)
#define __shared__ static thread_local

struct Index {
    unsigned x;
};
static thread_local Index threadIdx, blockIdx, blockDim;

static unsigned __float_as_uint(float value) {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

namespace shim {

constexpr size_t STACK_BYTES = 64 << 10;

struct Thread {
    std::unique_ptr<char[]> stack;
    jmp_buf resume;
    // The line of the barrier at which it waits, or 0 once it has returned.
    int waits_at;
};

static thread_local Thread *current;
static thread_local jmp_buf scheduler;
static thread_local std::function<void()> body;

// Not swapcontext, which makes a system call each time.
static void wait_at(int line) {
    current->waits_at = line;
    if (!_setjmp(current->resume)) _longjmp(scheduler, 1);
}

static void enter() {
    body();
    wait_at(0);
}

__attribute__((noinline)) static void run(Thread &thread) {
    current = &thread;
    if (_setjmp(scheduler)) return;
    if (thread.stack) _longjmp(thread.resume, 1);
    thread.stack.reset(new char[STACK_BYTES]);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = thread.stack.get();
    context.uc_stack.ss_size = STACK_BYTES;
    context.uc_link = nullptr;
    makecontext(&context, enter, 0);
    setcontext(&context);
}

// False if the threads do not all reach the same barriers, which on a GPU is undefined.
static bool run_block(std::minstd_rand &random) {
    std::vector<Thread> threads(blockDim.x);
    std::vector<unsigned> order;
    for (unsigned index = 0; index < blockDim.x; index++) order.push_back(index);
    do {
        std::shuffle(order.begin(), order.end(), random);
        for (unsigned index : order) {
            threadIdx.x = index;
            run(threads[index]);
        }
        for (const Thread &thread : threads) {
            if (thread.waits_at != threads[0].waits_at) return false;
        }
    } while (threads[0].waits_at != 0);
    return true;
}

struct Launch {
    unsigned blocks, threads, seed, count;
    // As for cuLaunchKernel, a pointer to each argument; and here its size too.
    void *const *arguments;
    const unsigned *sizes;
};

enum Outcome { DONE, WRONG_ARGUMENTS, DIVERGED };

template <typename... Parameter, size_t... At>
static Outcome launch(void (*kernel)(Parameter...), const Launch &call, std::index_sequence<At...>) {
    if (call.count != sizeof...(At) || ((call.sizes[At] != sizeof(Parameter)) || ...)) {
        return WRONG_ARGUMENTS;
    }
    body = [&] { kernel(*static_cast<Parameter *>(call.arguments[At])...); };
    std::minstd_rand random(call.seed);
    blockDim.x = call.threads;
    for (blockIdx.x = 0; blockIdx.x < call.blocks; blockIdx.x++) {
        if (!run_block(random)) return DIVERGED;
    }
    return DONE;
}

template <typename... Parameter> static Outcome launch(void (*kernel)(Parameter...), const Launch &call) {
    return launch(kernel, call, std::index_sequence_for<Parameter...>());
}

} // namespace shim

#define __syncthreads() shim::wait_at(__LINE__)
#define EXPORT(kernel) \
    extern "C" int launch_##kernel(const shim::Launch *call) { return shim::launch(kernel, *call); }
