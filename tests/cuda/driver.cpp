// A stand-in for NVIDIA's driver, libcuda, that runs the kernels' source on the CPU. README.md says
// what it proves, and lists the variables that it reads.

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <mutex>
#include <string>
#include <utility>

#include "shim.h"

#include "all.cu"
#include "memory.h"

namespace {

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    NOT_FOUND = 500,
};

const std::map<int, std::pair<const char *, const char *>> ERRORS = {
    {INVALID_VALUE, {"CUDA_ERROR_INVALID_VALUE", "invalid argument"}},
    {OUT_OF_MEMORY, {"CUDA_ERROR_OUT_OF_MEMORY", "out of memory"}},
    {NO_DEVICE, {"CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"}},
    {INVALID_CONTEXT, {"CUDA_ERROR_INVALID_CONTEXT", "invalid device context"}},
    {INVALID_PTX, {"CUDA_ERROR_INVALID_PTX", "a PTX JIT compilation failed"}},
    {NOT_FOUND, {"CUDA_ERROR_NOT_FOUND", "named symbol not found"}},
    {shim::ILLEGAL_ADDRESS, {"CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered"}},
    {shim::MISALIGNED_ADDRESS, {"CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"}},
    {shim::DIVERGED, {"CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"}},
};

struct Kernel {
    void (*call)(void **);
    std::vector<size_t> sizes;
    std::string name = "";
    unsigned most_threads = 0;
    size_t launches = 0;
};

template <typename... Parameter, size_t... At>
void call_with(void (*kernel)(Parameter...), void **arguments, std::index_sequence<At...>) {
    kernel(*static_cast<Parameter *>(arguments[At])...);
}

template <auto kernel, typename... Parameter> Kernel describe(void (*)(Parameter...)) {
    auto call = [](void **arguments) { call_with(kernel, arguments, std::index_sequence_for<Parameter...>()); };
    return {call, {sizeof(Parameter)...}};
}

size_t setting(const char *name, size_t usual) {
    const char *value = getenv(name);
    return value ? strtoull(value, nullptr, 10) : usual;
}

struct Card {
    std::map<std::string, Kernel> kernels = {
#define EXPORT(name) {#name, describe<name>(name)},
#include "exports.h"
    };
    std::mutex lock;
    Memory memory;
    std::string ptx;
    // As on a real card, a kernel's fault fails every later call.
    int fault = SUCCESS;
    size_t calls = 0, waits = 0, bytes_to_card = 0, bytes_to_host = 0;

    const size_t capacity = setting("STAND_IN_MEMORY", 80ull << 30);
    const size_t real_capacity = setting("STAND_IN_REAL_MEMORY", capacity);
    const size_t failing_call = setting("STAND_IN_FAILING_CALL", 0);
    const size_t short_from = setting("STAND_IN_SHORT_FROM", ~0ull);
    const char *const wrong_argument = getenv("STAND_IN_WRONG_ARGUMENT");
};

// It is never destroyed, since other threads may outlive `exit`.
Card &card = *new Card;
thread_local void *current_context;
thread_local bool is_in_a_kernel;
struct sigaction usual_handler;

void on_a_fault(int number, siginfo_t *, void *) {
    if (is_in_a_kernel) shim::fail(shim::ILLEGAL_ADDRESS);
    sigaction(number, &usual_handler, nullptr);
}

// A call that needs a context.
template <typename Work> int on_the_card(Work work) {
    std::lock_guard<std::mutex> held(card.lock);
    if (++card.calls == card.failing_call) card.fault = shim::DIVERGED;
    if (card.fault) return card.fault;
    return current_context ? (int)work() : INVALID_CONTEXT;
}

template <typename T, typename Value> int answer(T *place, Value value) {
    *place = (T)value;
    return SUCCESS;
}

// Whether the PTX gives it the parameters that its source does. It also takes its launch bound.
bool matches_the_ptx(Kernel &kernel, size_t entry) {
    std::vector<size_t> sizes;
    size_t end = card.ptx.find(')', entry), bytes, bits;
    for (size_t at = entry; (at = card.ptx.find(".param ", at + 1)) < end;) {
        std::string line = card.ptx.substr(at, card.ptx.find('\n', at) - at);
        if (sscanf(line.c_str(), ".param .align %*u .b8 %*[^[][%zu]", &bytes) == 1) sizes.push_back(bytes);
        else if (sscanf(line.c_str(), ".param .%*c%zu", &bits) == 1) sizes.push_back(bits / 8);
    }
    return sscanf(card.ptx.substr(end, 40).c_str(), ") .maxntid %u", &kernel.most_threads) == 1 && sizes == kernel.sizes;
}

int launch(Kernel &kernel, Index grid, unsigned threads, void **arguments) {
    bool is_valid = grid.x && grid.y && grid.z && grid.x < 1u << 31 && grid.y < 65536 && grid.z < 65536;
    if (!is_valid || !threads || threads & (threads - 1) || threads > kernel.most_threads) return INVALID_VALUE;
    std::vector<void *> own(arguments, arguments + kernel.sizes.size());
    unsigned wrong;
    for (size_t at = 0; card.wrong_argument && at < own.size(); at++) {
        if (kernel.name + ":" + std::to_string(at) != card.wrong_argument) continue;
        wrong = *(unsigned *)own[at] - 1;
        own[at] = &wrong;
    }
    kernel.launches++;
    shim::kernel = kernel.call;
    shim::arguments = own.data();
    blockDim.x = threads;
    is_in_a_kernel = true;
    card.fault = shim::launch(grid);
    is_in_a_kernel = false;
    return SUCCESS;
}

__attribute__((destructor)) void write_the_counts() {
    const char *path = getenv("STAND_IN_COUNTS");
    FILE *file = path ? fopen(path, "w") : nullptr;
    if (!file) return;
    fprintf(file, "{\"calls\": %zu, \"waits\": %zu, \"bytes_to_card\": %zu, \"bytes_to_host\": %zu, \"launches\": {",
            card.calls, card.waits, card.bytes_to_card, card.bytes_to_host);
    const char *separator = "";
    for (const auto &[name, kernel] : card.kernels) {
        fprintf(file, "%s\"%s\": %zu", std::exchange(separator, ", "), name.c_str(), kernel.launches);
    }
    fprintf(file, "}}\n");
    fclose(file);
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuInit(unsigned) {
    static std::once_flag once;
    std::call_once(once, [] {
        struct sigaction handler = {};
        handler.sa_sigaction = on_a_fault;
        handler.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
        sigaction(SIGSEGV, &handler, &usual_handler);
    });
    return setting("STAND_IN_CARDS", 1) ? SUCCESS : NO_DEVICE;
}

int cuGetErrorName(int status, const char **text) { return answer(text, ERRORS.at(status).first); }
int cuGetErrorString(int status, const char **text) { return answer(text, ERRORS.at(status).second); }
int cuDriverGetVersion(int *version) { return answer(version, setting("STAND_IN_DRIVER", 12040)); }
int cuDeviceGet(int *device, int) { return answer(device, 0); }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "stand-in GPU"), SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute, int) {
    size_t capability = setting("STAND_IN_CAPABILITY", 90);
    switch (attribute) {
    case 75: return answer(value, capability / 10);
    case 76: return answer(value, capability % 10);
    case 115: return answer(value, setting("STAND_IN_MEMORY_POOLS", 1));
    default: return INVALID_VALUE;
    }
}

int cuDevicePrimaryCtxRetain(void **context, int) { return card.capacity ? answer(context, &card) : OUT_OF_MEMORY; }
int cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
int cuCtxGetCurrent(void **context) { return answer(context, current_context); }
int cuCtxSetCurrent(void *context) { return answer(&current_context, context); }

int cuStreamCreate(void **stream, unsigned) { return on_the_card([&] { return answer(stream, &card); }); }
int cuStreamDestroy_v2(void *) { return SUCCESS; }
int cuStreamSynchronize(void *) { return on_the_card([] { return card.waits++, SUCCESS; }); }

int cuModuleLoadData(void **module, const char *ptx) {
    return on_the_card([&] { return card.ptx = ptx, answer(module, &card); });
}

int cuModuleUnload(void *) { return SUCCESS; }

int cuModuleGetFunction(Kernel **function, void *, const char *name) {
    return on_the_card([&]() -> int {
        auto found = card.kernels.find(name);
        size_t entry = card.ptx.find(std::string(".entry ") + name + "(");
        if (found == card.kernels.end() || entry == std::string::npos) return NOT_FOUND;
        found->second.name = name;
        return matches_the_ptx(found->second, entry) ? answer(function, &found->second) : INVALID_PTX;
    });
}

int cuLaunchKernel(Kernel *kernel, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threads_y,
                   unsigned threads_z, unsigned shared_bytes, void *, void **arguments, void **) {
    if (threads_y != 1 || threads_z != 1 || shared_bytes) return INVALID_VALUE;
    return on_the_card([&] { return launch(*kernel, {x, y, z}, threads, arguments); });
}

int cuDeviceGetMemPool(void **pool, int) { return answer(pool, &card); }
int cuMemPoolSetAttribute(void *, int, void *) { return SUCCESS; }
int cuMemPoolTrimTo(void *, size_t) { return SUCCESS; }

int cuMemGetInfo_v2(size_t *free, size_t *total) {
    return on_the_card([&] { return *total = card.capacity, answer(free, card.capacity - card.memory.used); });
}

int cuMemAlloc_v2(char **address, size_t bytes) {
    return on_the_card([&] {
        if (bytes == 0) return INVALID_VALUE;
        if (card.memory.used + bytes > card.real_capacity) return OUT_OF_MEMORY;
        *address = card.memory.allocate(card.calls >= card.short_from && bytes > 4 ? bytes - 4 : bytes);
        return *address ? SUCCESS : OUT_OF_MEMORY;
    });
}

int cuMemFree_v2(char *address) {
    return on_the_card([&] { return card.fault = card.memory.release(address) ? 0 : shim::ILLEGAL_ADDRESS; });
}

int cuMemAllocAsync(char **address, size_t bytes, void *) { return cuMemAlloc_v2(address, bytes); }
int cuMemFreeAsync(char *address, void *) { return cuMemFree_v2(address); }

int cuMemsetD8Async(char *address, unsigned char value, size_t bytes, void *) {
    return on_the_card([&] {
        if (!card.memory.holds(address, bytes)) return INVALID_VALUE;
        return memset(address, value, bytes), SUCCESS;
    });
}

int cuMemcpyHtoDAsync_v2(char *to, const void *from, size_t bytes, void *) {
    return on_the_card([&] {
        if (!card.memory.holds(to, bytes)) return INVALID_VALUE;
        card.bytes_to_card += bytes;
        return memcpy(to, from, bytes), SUCCESS;
    });
}

int cuMemcpyDtoHAsync_v2(void *to, const char *from, size_t bytes, void *) {
    return on_the_card([&] {
        if (!card.memory.holds(from, bytes)) return INVALID_VALUE;
        card.bytes_to_host += bytes;
        return memcpy(to, from, bytes), SUCCESS;
    });
}
}
#pragma GCC visibility pop
