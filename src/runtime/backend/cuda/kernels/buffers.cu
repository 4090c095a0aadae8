// Moving and combining values, with a thread for each value of `out`.

#define CELL_KERNEL KERNEL(256)

CELL_KERNEL copy(Rows out, u32 rows, u32 columns, Rows from) {
    Cell at(columns);
    if (at.row < rows) out[at.row][at.column] = from[at.row][at.column];
}

CELL_KERNEL gather_rows(Rows out, u32 rows, u32 columns, Rows from, const u32 *picked) {
    Cell at(columns);
    if (at.row < rows) out[at.row][at.column] = from[picked[at.row]][at.column];
}

CELL_KERNEL gather_columns(Rows out, u32 rows, u32 columns, Rows from, const u32 *picked) {
    Cell at(columns);
    if (at.row < rows) out[at.row][at.column] = from[at.row][picked[at.column]];
}

struct Share {
    u32 row;
    float weight;
};

// Here a thread has a value of `values`, no two of whose rows go to the same row of `sums`.
CELL_KERNEL add_rows(Rows values, u32 rows, u32 columns, Rows sums, const Share *shares) {
    Cell at(columns);
    if (at.row >= rows) return;
    Share share = shares[at.row];
    sums[share.row][at.column] += share.weight * values[at.row][at.column];
}

CELL_KERNEL mix(Rows out, u32 rows, u32 columns, Rows from, Rows weights, u32 parts, u32 size) {
    Cell at(columns);
    if (at.row >= rows) return;
    const float *own = weights[at.row] + at.column / size * parts;
    const float *values = from[at.row] + at.column % size;
    float sum = 0.0f;
    for (u32 part = 0; part < parts; part++) sum += own[part] * values[(u64)part * size];
    out[at.row][at.column] = sum;
}

// As `Operation` in ../buffers.rs numbers them.
enum Operation { AFFINE, SIGMOID, SOFT_CAP, RELU, ADD, MULTIPLY, SIGMOID_GATE, SILU, GELU, CLAMPED, RELU_GATE };

INLINE float apply(u32 operation, float a, float b, float p, float q, float r) {
    switch (operation) {
    case AFFINE: return a * p + q;
    case SIGMOID: return sigmoid(a);
    case SOFT_CAP: return p * tanhf(a / p);
    case RELU: return fmaxf(a, 0.0f);
    case ADD: return a + b;
    case MULTIPLY: return a * b;
    case SIGMOID_GATE: return sigmoid(a) * b;
    case SILU: return a * sigmoid(a) * b;
    case GELU: return a * sigmoid(1.5957692f * (a + 0.044715f * a * a * a)) * b;
    case CLAMPED:
        // `p` is the limit, `q` the sigmoid's slope and `r` what is added to `b`. NaN is kept.
        a = a > p ? p : a;
        b = b > p ? p : b < -p ? -p : b;
        return a * sigmoid(q * a) * (b + r);
    default: return fmaxf(a, 0.0f) * b;
    }
}

CELL_KERNEL elementwise(Rows out, u32 rows, u32 columns, Rows a, Rows b, u32 operation, float p,
                        float q, float r) {
    Cell at(columns);
    if (at.row >= rows) return;
    out[at.row][at.column] = apply(operation, a[at.row][at.column], b[at.row][at.column], p, q, r);
}

// A block for each row. Without their sign, floats are ordered as their bits are, with NaN last.
KERNEL(MOST_THREADS) peak_magnitude(Rows from, u32 columns, u32 *peaks) {
    u32 peak = 0;
    EACH(column, columns) {
        peak = Highest()(peak, __float_as_uint(from[blockIdx.x][column]) & 0x7fffffffu);
    }
    peak = reduce(peak, Highest());
    if (threadIdx.x == 0) peaks[blockIdx.x] = peak;
}
