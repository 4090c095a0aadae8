// Rows of inputs times transposed matrices, which stay as they are stored.
//
// A block multiplies 16 rows of one matrix by up to 8 rows of inputs. A team of 64 threads shares 4
// of those 16, and each thread takes every 64th quad of columns. A team thus reads whole cache
// lines, and an input that is loaded serves 4 weights. The order of a sum depends only on the columns.

#define PRODUCT_THREADS 256
#define TEAM 64
#define TEAM_ROWS 4
#define BLOCK_ROWS (PRODUCT_THREADS / TEAM * TEAM_ROWS)
#define STEP_COLUMNS (4 * TEAM)

// `Matrix` in ../product.rs.
struct Matrix {
    const u8 *codes;
    // If it is packed, a weight is `(table[code] - zero) * scale`. There may be no zeros.
    const float *table, *scales;
    const u8 *zeros;
    // For each row, the index of its first scale.
    const u32 *starts;
    u32 row_bytes, group;
    // Head `blockIdx.y` has `height` rows from `first_row + blockIdx.y * head_step` on.
    u32 first_row, height, head_step;
    // Where its blocks begin in the launch, and its columns in the output.
    u32 first_block, first_output, unused;
};

#ifdef __CUDACC__
INLINE float widen_f16(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
#endif

// A format reads one row. `load` only asks for memory, so that many loads are under way at once;
// and weights are read once, so it does not let them push the inputs out of the caches.
template <typename Bits> struct Floats {
    typedef Bits Quad;
    static const u32 CODES = 1;
    const Quad *quads;

    INLINE void open(const Matrix &matrix, u32 row) {
        quads = (const Quad *)(matrix.codes + (u64)row * matrix.row_bytes);
    }
    INLINE Quad load(const Matrix &, u32 column, u32 step) const {
        return __ldcs(quads + column / 4 + step * TEAM);
    }
};

struct F32 : Floats<float4> {
    static INLINE float4 widen(Quad quad, const float *) { return quad; }
};

struct Bf16 : Floats<uint2> {
    static INLINE float4 widen(Quad quad, const float *) {
        return make_float4(__uint_as_float(quad.x << 16), __uint_as_float(quad.x & 0xffff0000u),
                           __uint_as_float(quad.y << 16), __uint_as_float(quad.y & 0xffff0000u));
    }
};

struct F16 : Floats<uint2> {
    static INLINE float4 widen(Quad quad, const float *) {
        return make_float4(widen_f16((u16)quad.x), widen_f16((u16)(quad.x >> 16)),
                           widen_f16((u16)quad.y), widen_f16((u16)(quad.y >> 16)));
    }
};

// `Word` holds four codes.
template <typename Word> struct Packed {
    static const u32 BITS = 2 * sizeof(Word), CODES = 1 << BITS;
    struct Quad {
        u32 codes, zero;
        float scale;
    };
    const Word *words;
    u32 start;

    INLINE void open(const Matrix &matrix, u32 row) {
        words = (const Word *)(matrix.codes + (u64)row * matrix.row_bytes);
        start = __ldg(matrix.starts + row);
    }
    INLINE Quad load(const Matrix &matrix, u32 column, u32 step) const {
        u32 index = start + (column + step * STEP_COLUMNS) / matrix.group;
        u32 zero = matrix.zeros ? __ldg(matrix.zeros + index) : 0;
        return {__ldcs(words + column / 4 + step * TEAM), zero, __ldg(matrix.scales + index)};
    }
    static INLINE float weight(Quad quad, const float *table, u32 place) {
        return (table[quad.codes >> place * BITS & (CODES - 1)] - (float)quad.zero) * quad.scale;
    }
    static INLINE float4 widen(Quad quad, const float *table) {
        return make_float4(weight(quad, table, 0), weight(quad, table, 1), weight(quad, table, 2),
                           weight(quad, table, 3));
    }
};

// One thread's part of the sums of TEAM_ROWS rows of weights and INPUTS rows of inputs.
template <typename Format, u32 INPUTS, u32 STEPS> struct Tile {
    Format weights[TEAM_ROWS];
    // Offsets take half the registers that pointers would.
    const float4 *inputs;
    u32 offsets[INPUTS];
    typename Format::Quad stored[STEPS][TEAM_ROWS];
    float sums[INPUTS][TEAM_ROWS];

    INLINE void load(const Matrix &matrix, u32 column, u32 columns) {
        UNROLLED(step, STEPS) {
            if (column + step * STEP_COLUMNS >= columns) return;
            UNROLLED(row, TEAM_ROWS) stored[step][row] = weights[row].load(matrix, column, step);
        }
    }

    INLINE void add(const float *table, u32 column, u32 columns) {
        UNROLLED(step, STEPS) {
            if (column + step * STEP_COLUMNS >= columns) return;
            float4 wide[TEAM_ROWS];
            UNROLLED(row, TEAM_ROWS) wide[row] = Format::widen(stored[step][row], table);
            UNROLLED(input, INPUTS) {
                float4 values = __ldg(inputs + (offsets[input] + column / 4 + step * TEAM));
                UNROLLED(row, TEAM_ROWS) {
                    sums[input][row] = add_products(sums[input][row], wide[row], values);
                }
            }
        }
    }
};

// `columns` are one head's, and a multiple of 4. Blocks that share their weights are neighbours.
template <typename Format, u32 INPUTS, u32 STEPS>
INLINE void multiply(Rows out, Rows from, u32 rows, u32 columns, const Matrix &first,
                     const Matrix &second, const Matrix &third, const Matrix &fourth) {
    __shared__ float table[Format::CODES];
    // The spare column keeps the rows in different banks.
    __shared__ float partial[INPUTS * BLOCK_ROWS][TEAM + 1];

    u32 tiles = (rows + INPUTS - 1) / INPUTS, block = blockIdx.x / tiles, head = blockIdx.y;
    Matrix matrix = first;
    if (block >= second.first_block) matrix = second;
    if (block >= third.first_block) matrix = third;
    if (block >= fourth.first_block) matrix = fourth;
    u32 first_input = blockIdx.x % tiles * INPUTS;
    u32 first_row = (block - matrix.first_block) * BLOCK_ROWS;
    u32 lane = threadIdx.x % TEAM, team_row = threadIdx.x / TEAM * TEAM_ROWS;
    if (Format::CODES > 1) {
        EACH(code, Format::CODES) table[code] = matrix.table[code];
        __syncthreads();
    }

    // Past the last row of either, the last is taken again and the result is dropped.
    Tile<Format, INPUTS, STEPS> tile;
    UNROLLED(row, TEAM_ROWS) {
        u32 own = lesser(first_row + team_row + row, matrix.height - 1);
        tile.weights[row].open(matrix, matrix.first_row + head * matrix.head_step + own);
    }
    tile.inputs = (const float4 *)(from[first_input] + head * columns);
    UNROLLED(input, INPUTS) {
        tile.offsets[input] = lesser(input, rows - 1 - first_input) * (u32)(from.stride / 4);
        UNROLLED(row, TEAM_ROWS) tile.sums[input][row] = 0.0f;
    }
    // Were the loads at the loop's start, the assembler would put each off until it is needed.
    u32 column = 4 * lane;
    tile.load(matrix, column, columns);
    _Pragma("unroll 1") while (column < columns) {
        tile.add(table, column, columns);
        column += STEPS * STEP_COLUMNS;
        tile.load(matrix, column, columns);
    }

    UNROLLED(input, INPUTS) UNROLLED(row, TEAM_ROWS) {
        partial[input * BLOCK_ROWS + team_row + row][lane] = tile.sums[input][row];
    }
    __syncthreads();
    u32 input = first_input + threadIdx.x / BLOCK_ROWS, row = first_row + threadIdx.x % BLOCK_ROWS;
    if (threadIdx.x < INPUTS * BLOCK_ROWS && input < rows && row < matrix.height) {
        const float *own = partial[threadIdx.x];
        float sum = 0.0f;
        _Pragma("unroll 4") for (u32 at = 0; at < TEAM; at += 4) {
            sum += (own[at] + own[at + 1]) + (own[at + 2] + own[at + 3]);
        }
        out[input][matrix.first_output + head * matrix.height + row] = sum;
    }
}

// STEPS is as many as leave the registers for `blocks` blocks in an SM.
#define PRODUCT(name, Format, INPUTS, STEPS, blocks)                                              \
    KERNEL(PRODUCT_THREADS, blocks)                                                               \
    product_##name##_##INPUTS(Rows out, Rows from, u32 rows, u32 columns, Matrix first,           \
                              Matrix second, Matrix third, Matrix fourth) {                       \
        multiply<Format, INPUTS, STEPS>(out, from, rows, columns, first, second, third, fourth);  \
    }

PRODUCT(bf16, Bf16, 1, 4, 3)
PRODUCT(bf16, Bf16, 4, 4, 2)
PRODUCT(bf16, Bf16, 8, 4, 2)
PRODUCT(f16, F16, 1, 4, 3)
PRODUCT(f16, F16, 4, 4, 2)
PRODUCT(f16, F16, 8, 4, 2)
PRODUCT(f32, F32, 1, 2, 3)
PRODUCT(f32, F32, 8, 2, 2)
PRODUCT(packed4, Packed<u16>, 1, 4, 2)
PRODUCT(packed4, Packed<u16>, 8, 2, 2)
PRODUCT(packed8, Packed<u32>, 1, 4, 2)
PRODUCT(packed8, Packed<u32>, 8, 2, 2)
