typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define WARP 32
#define MOST_THREADS 1024
#define NONE (-1)

// Its arguments are the most threads in a block, and perhaps how many blocks must fit in an SM.
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define INLINE __device__ __forceinline__
#define EACH(index, count) for (u32 index = threadIdx.x; index < (count); index += blockDim.x)
#ifndef UNROLL
#define UNROLL _Pragma("unroll")
#endif
#define UNROLLED(index, count) UNROLL for (u32 index = 0; index < (count); index++)

// A `Buffer`.
struct Rows {
    float *values;
    u64 stride;

    INLINE float *operator[](u64 row) const { return values + row * stride; }
};

INLINE u32 lesser(u32 a, u32 b) { return a < b ? a : b; }

INLINE float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

// Four values that no thread of this launch writes, at a multiple of 16 bytes.
INLINE float4 quad_at(const float *values) { return __ldg((const float4 *)values); }

INLINE float add_products(float sum, float4 a, float4 b) {
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

struct Sum {
    template <typename T> INLINE T operator()(T a, T b) const { return a + b; }
};

struct Highest {
    template <typename T> INLINE T operator()(T a, T b) const { return b > a ? b : a; }
};

// Every thread of the block must call this, and each gets the result. The block is whole warps.
template <typename T, typename Combine> __device__ T reduce(T value, Combine combine) {
    __shared__ T of_thread[MOST_THREADS];
    __shared__ T of_lane[WARP];
    of_thread[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x < WARP) {
        for (u32 other = threadIdx.x + WARP; other < blockDim.x; other += WARP) {
            value = combine(value, of_thread[other]);
        }
        of_lane[threadIdx.x] = value;
    }
    __syncthreads();
    value = of_lane[0];
    _Pragma("unroll 4") for (u32 lane = 1; lane < WARP; lane++) value = combine(value, of_lane[lane]);
    return value;
}

// In a kernel with a thread for each value of a matrix, this thread's.
struct Cell {
    u64 row;
    u32 column;

    INLINE explicit Cell(u32 columns) {
        u64 index = (u64)blockIdx.x * blockDim.x + threadIdx.x;
        row = index / columns;
        column = (u32)(index - row * columns);
    }
};
