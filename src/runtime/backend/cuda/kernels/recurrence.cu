// Gated DeltaNet and Mamba-2. A step is a row with the queries, keys and values, and then each
// value head's decay and each one's rate.

// `Recurrence` in ../recurrence.rs.
struct Recurrence {
    // A row for each tap, the newest token's first.
    Rows conv;
    const float *conv_bias, *log_decay, *dt_bias, *skip;
    u32 keys, key_size, values, value_size, reach, is_delta;

    INLINE u32 channels() const { return 2 * keys * key_size + values * value_size; }
};

// A block for each row and each stretch of `key_size` channels. `taps` has `reach` rows of `from`
// for each row, or NONE before the start of the text.
KERNEL(MOST_THREADS) convolve(Recurrence how, Rows steps, Rows from, const int *taps, Rows dt, Rows b) {
    u32 row = blockIdx.x, stretch = blockIdx.y, first = stretch * how.key_size;
    u32 count = lesser(how.key_size, how.channels() - first);
    float *step = steps[row], squares = 0.0f;
    EACH(at, count) {
        float sum = how.conv_bias[first + at];
        for (u32 tap = 0; tap < how.reach; tap++) {
            int earlier = taps[row * how.reach + tap];
            if (earlier != NONE) sum = fmaf(how.conv[tap][first + at], from[earlier][first + at], sum);
        }
        sum *= sigmoid(sum);
        step[first + at] = sum;
        squares = fmaf(sum, sum, squares);
    }
    if (how.is_delta && stretch < 2 * how.keys) {
        float factor = 1.0f / sqrtf(reduce(squares, Sum()) + 1e-6f);
        if (stretch < how.keys) factor /= sqrtf((float)how.key_size);
        EACH(at, count) step[first + at] *= factor;
    }
    if (stretch > 0) return;
    EACH(head, how.values) {
        float biased = dt[row][head] + how.dt_bias[head];
        float time = fmaxf(biased, 0.0f) + log1pf(expf(-fabsf(biased)));
        step[how.channels() + head] = expf(how.log_decay[head] * time);
        step[how.channels() + how.values + head] = how.is_delta ? sigmoid(b[row][head]) : time;
    }
}

struct Visit {
    u32 step, restarts, row;
};

// A block keeps STATE_COLUMNS columns of one head's matrix in registers while the steps go by. A
// thread has every STATE_PARTSth cell of a column, so a key has at most 256 values.
#define STATE_COLUMNS 16
#define STATE_PARTS 16
#define STATE_CELLS 16

KERNEL(STATE_COLUMNS * STATE_PARTS)
recur(Recurrence how, Rows out, Rows state, Rows steps, const Visit *visits, u32 count, u32 keeps) {
    __shared__ float recalled[STATE_PARTS][STATE_COLUMNS], read[STATE_PARTS][STATE_COLUMNS];
    u32 head = blockIdx.y, lane = threadIdx.x % STATE_COLUMNS, part = threadIdx.x / STATE_COLUMNS;
    u32 column = blockIdx.x * STATE_COLUMNS + lane, key_channels = how.keys * how.key_size;
    u32 first_key = head / (how.values / how.keys) * how.key_size, output = head * how.value_size + column;
    // Every thread must reach the barriers, so one past the last column only holds no cells.
    bool is_inside = column < how.value_size;
    u32 held = is_inside ? (how.key_size + STATE_PARTS - 1 - part) / STATE_PARTS : 0;
    float *stored = state[0] + ((u64)head * how.key_size + part) * how.value_size + column;
    u32 apart = STATE_PARTS * how.value_size;

    float cells[STATE_CELLS] = {};
    for (u32 number = 0; number < count; number++) {
        Visit visit = visits[number];
        const float *step = steps[visit.step], *query = step + first_key + part;
        float keys[STATE_CELLS], queries[STATE_CELLS], sum = 0.0f;
        if (visit.restarts) UNROLLED(at, STATE_CELLS) cells[at] = at < held ? stored[at * apart] : 0.0f;
        UNROLLED(at, STATE_CELLS) {
            queries[at] = at < held ? query[at * STATE_PARTS] : 0.0f;
            keys[at] = at < held ? query[key_channels + at * STATE_PARTS] : 0.0f;
        }
        float value = is_inside ? step[2 * key_channels + output] : 0.0f;
        float decay = step[how.channels() + head], rate = step[how.channels() + how.values + head];

        UNROLLED(at, STATE_CELLS) sum = fmaf(cells[at], keys[at], sum);
        recalled[part][lane] = sum;
        __syncthreads();
        sum = 0.0f;
        UNROLLED(other, STATE_PARTS) sum += recalled[other][lane];
        float written = (how.is_delta ? value - decay * sum : value) * rate;

        sum = 0.0f;
        UNROLLED(at, STATE_CELLS) {
            cells[at] = fmaf(keys[at], written, decay * cells[at]);
            sum = fmaf(cells[at], queries[at], sum);
        }
        read[part][lane] = sum;
        __syncthreads();
        if (part == 0 && is_inside) {
            sum = how.skip[head] * value;
            UNROLLED(other, STATE_PARTS) sum += read[other][lane];
            out[visit.row][output] = sum;
        }
    }
    if (keeps) UNROLLED(at, STATE_CELLS) {
        if (at < held) stored[at * apart] = cells[at];
    }
}
