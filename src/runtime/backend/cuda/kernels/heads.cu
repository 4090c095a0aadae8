// RMS norm and RoPE.

// A block for each of a row's `groups` stretches of `size` values.
KERNEL(MOST_THREADS) rms_norm(Rows out, Rows from, Rows scale, u32 groups, u32 size, float epsilon) {
    u32 row = blockIdx.x / groups, first = blockIdx.x % groups * size;
    const float *values = from[row] + first;
    float squares = 0.0f;
    EACH(at, size) squares = fmaf(values[at], values[at], squares);
    float factor = 1.0f / sqrtf(reduce(squares, Sum()) / (float)size + epsilon);
    EACH(at, size) out[row][first + at] = values[at] * factor * scale[0][at];
}

// A thread for each value. A head's `2 * pairs` values from `first` on are turned.
KERNEL(256) rope(Rows out, u32 rows, u32 columns, Rows from, Rows angles, u32 pairs, u32 head_size,
                 u32 first, u32 is_interleaved, float direction) {
    Cell at(columns);
    if (at.row >= rows) return;
    const float *own = from[at.row] + at.column;
    float value = *own;
    // Before `first` this wraps round.
    u32 place = at.column % head_size - first;
    if (place < 2 * pairs) {
        u32 pair = is_interleaved ? place / 2 : place % pairs;
        bool is_second = is_interleaved ? place % 2 == 1 : place >= pairs;
        int apart = is_interleaved ? 1 : (int)pairs;
        float cosine = angles[at.row][pair], sine = direction * angles[at.row][pairs + pair];
        value = value * cosine + (is_second ? own[-apart] : -own[apart]) * sine;
    }
    out[at.row][at.column] = value;
}
