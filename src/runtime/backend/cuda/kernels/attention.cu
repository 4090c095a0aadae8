// Attention, which reads the cache in place.
//
// The slots that a row sees are cut into spans, by their order and not by where they lie. A tree's
// node thus has the spans that its token would have in plain decoding. A block attends to one span
// for a few query heads that share a key head, and `merge_spans` joins the results.

#define ATTENTION_THREADS 256
#define SPAN 128
// Threads that share the product of a query and a key, and how many keys they take together.
#define KEY_LANES 8
#define KEYS_TOGETHER (SPAN * KEY_LANES / ATTENTION_THREADS)

// A row sees `run` slots from `first` on, and then some that are listed, `count` in all.
struct Visible {
    u32 first, run, listed_at, count;
};

// `Attention` in ../attention.rs. Both sizes are multiples of 4.
struct Attention {
    Rows queries, keys, values;
    // For each row, head and span: its weighted values, its highest score and its total weight.
    Rows partial;
    // A `Visible` for each row, and then the listed slots.
    const u32 *table;
    u32 heads, group, size, value_size, spans;
    // With no cap it is 0.
    float scale, cap;
    u32 unused;

    INLINE Visible visible(u32 row) const { return ((const Visible *)table)[row]; }
    INLINE float *result(u32 row, u32 head, u32 span) const {
        return partial[((u64)row * heads + head) * spans + span];
    }
};

template <u32 HEADS> INLINE void attend(const Attention &how) {
    __shared__ u32 slots[SPAN];
    __shared__ float weights[HEADS][SPAN], peaks[HEADS];
    // First the lanes' parts of the scores, and later the threads' parts of the result.
    __shared__ float scratch[HEADS][SPAN * (KEY_LANES + 1)];

    u32 span = blockIdx.x, row = blockIdx.z, blocks = (how.group + HEADS - 1) / HEADS;
    u32 key_head = blockIdx.y / blocks, in_group = blockIdx.y % blocks * HEADS;
    u32 first_head = key_head * how.group + in_group, heads = lesser(HEADS, how.group - in_group);
    Visible visible = how.visible(row);
    if (span * SPAN >= visible.count) return;
    u32 seen = lesser(SPAN, visible.count - span * SPAN);
    EACH(at, seen) {
        u32 place = span * SPAN + at;
        slots[at] = place < visible.run ? visible.first + place
                                        : how.table[visible.listed_at + place - visible.run];
    }
    __syncthreads();

    // Past the last slot or head, the last is taken again and the result is dropped.
    u32 lane = threadIdx.x % KEY_LANES, first_key = threadIdx.x / KEY_LANES * KEYS_TOGETHER;
    if (first_key < seen) {
        const float *keys[KEYS_TOGETHER], *queries = how.queries[row] + first_head * how.size;
        float sums[HEADS][KEYS_TOGETHER] = {};
        UNROLLED(key, KEYS_TOGETHER) {
            keys[key] = how.keys[slots[lesser(first_key + key, seen - 1)]] + key_head * how.size;
        }
        _Pragma("unroll 2") for (u32 column = 4 * lane; column < how.size; column += 4 * KEY_LANES) {
            float4 own[KEYS_TOGETHER];
            UNROLLED(key, KEYS_TOGETHER) own[key] = quad_at(keys[key] + column);
            UNROLLED(head, HEADS) {
                float4 query = quad_at(queries + lesser(head, heads - 1) * how.size + column);
                UNROLLED(key, KEYS_TOGETHER) sums[head][key] = add_products(sums[head][key], query, own[key]);
            }
        }
        UNROLLED(head, HEADS) UNROLLED(key, KEYS_TOGETHER) {
            scratch[head][(first_key + key) * (KEY_LANES + 1) + lane] = sums[head][key];
        }
    }
    __syncthreads();

    EACH(index, HEADS * seen) {
        u32 head = index / seen, at = index % seen;
        float score = 0.0f;
        UNROLLED(part, KEY_LANES) score += scratch[head][at * (KEY_LANES + 1) + part];
        score *= how.scale;
        weights[head][at] = how.cap != 0.0f ? how.cap * tanhf(score / how.cap) : score;
    }
    __syncthreads();
    EACH(head, HEADS) {
        float peak = weights[head][0];
        _Pragma("unroll 8") for (u32 at = 1; at < seen; at++) peak = fmaxf(peak, weights[head][at]);
        peaks[head] = peak;
    }
    __syncthreads();
    EACH(index, HEADS * seen) {
        u32 head = index / seen, at = index % seen;
        weights[head][at] = expf(weights[head][at] - peaks[head]);
    }
    __syncthreads();

    // A thread has a quad of the values' columns, in every `parts`th slot.
    u32 quads = how.value_size / 4, parts = lesser(ATTENTION_THREADS / quads, seen);
    if (threadIdx.x < parts * quads) {
        u32 column = key_head * how.value_size + threadIdx.x % quads * 4;
        float sums[HEADS][4] = {};
        _Pragma("unroll 8") for (u32 at = threadIdx.x / quads; at < seen; at += parts) {
            float4 value = quad_at(how.values[slots[at]] + column);
            UNROLLED(head, HEADS) {
                float weight = weights[head][at], *own = sums[head];
                own[0] = fmaf(weight, value.x, own[0]);
                own[1] = fmaf(weight, value.y, own[1]);
                own[2] = fmaf(weight, value.z, own[2]);
                own[3] = fmaf(weight, value.w, own[3]);
            }
        }
        UNROLLED(head, HEADS) UNROLLED(at, 4) scratch[head][4 * threadIdx.x + at] = sums[head][at];
    }
    __syncthreads();
    EACH(index, heads * how.value_size) {
        u32 head = index / how.value_size, column = index % how.value_size;
        float sum = 0.0f;
        for (u32 part = 0; part < parts; part++) sum += scratch[head][part * how.value_size + column];
        how.result(row, first_head + head, span)[column] = sum;
    }
    EACH(head, heads) {
        float total = 0.0f, *after = how.result(row, first_head + head, span) + how.value_size;
        _Pragma("unroll 8") for (u32 at = 0; at < seen; at++) total += weights[head][at];
        after[0] = peaks[head];
        after[1] = total;
    }
}

KERNEL(ATTENTION_THREADS, 2) attention(Attention how) { attend<4>(how); }

// All the heads of latent attention read one cache, so a latent that is loaded serves more of them.
KERNEL(ATTENTION_THREADS, 2) latent_attention(Attention how) { attend<8>(how); }

// A block for each head and row. `sinks` may be null.
KERNEL(MOST_THREADS) merge_spans(Attention how, const float *sinks, Rows out) {
    u32 head = blockIdx.x, row = blockIdx.y, size = how.value_size;
    u32 spans = (how.visible(row).count + SPAN - 1) / SPAN;
    float peak = sinks ? sinks[head] : __uint_as_float(0xff800000u);
    for (u32 span = 0; span < spans; span++) peak = fmaxf(peak, how.result(row, head, span)[size]);
    EACH(column, size) {
        float sum = 0.0f, total = sinks ? expf(sinks[head] - peak) : 0.0f;
        _Pragma("unroll 4") for (u32 span = 0; span < spans; span++) {
            const float *own = how.result(row, head, span);
            float share = expf(own[size] - peak);
            sum = fmaf(share, own[column], sum);
            total = fmaf(share, own[size + 1], total);
        }
        out[row][head * size + column] = spans > 0 ? sum / total : 0.0f;
    }
}
