// Top-k, and building, verifying and compacting trees. A block has one row, request or cache buffer.

#define NO_BOUND (~0ull)
#define FULL_WEIGHT (1ull << 40)

// A number that orders values: ties go to the lower index, and NaN counts as minus infinity.
__device__ u64 rank_of(const float *values, u32 index) {
    float value = values[index];
    u32 bits = value != value ? 0xff800000u : value == 0.0f ? 0u : __float_as_uint(value);
    u32 ordered = bits >> 31 ? ~bits : bits | 0x80000000u;
    return (u64)ordered << 32 | (u32)~index;
}

__device__ u32 index_of(u64 rank) { return ~(u32)rank; }

__device__ u64 best_below(const float *values, u32 count, u64 bound) {
    u64 best = 0;
    _Pragma("unroll 8") EACH(index, count) {
        u64 rank = rank_of(values, index);
        if (rank < bound && rank > best) best = rank;
    }
    return reduce(best, Highest());
}

KERNEL(MOST_THREADS)
top_k(const float *all_logits, u32 vocab, u32 count, u32 *indices, float *best_logits,
      float *probabilities) {
    const float *logits = all_logits + (u64)blockIdx.x * vocab;
    u64 rank = best_below(logits, vocab, NO_BOUND);
    float peak = logits[index_of(rank)];
    float total = 0.0f;
    _Pragma("unroll 8") EACH(token, vocab) total += expf(logits[token] - peak);
    total = reduce(total, Sum());

    for (u32 place = 0; place < count; place++) {
        if (place > 0) rank = best_below(logits, vocab, rank);
        if (threadIdx.x == 0) {
            u32 token = index_of(rank), out = blockIdx.x * count + place;
            float probability = expf(logits[token] - peak) / total;
            indices[out] = token;
            best_logits[out] = logits[token];
            probabilities[out] = probability > 0.0f ? probability : 0.0f;
        }
    }
}

KERNEL(MOST_THREADS)
build_tree(const u32 *candidate_tokens, const float *candidate_scores,
           const int *group_parents, const u32 *roots, const u32 *cached_rows,
           u32 candidates, u32 topk, u32 nodes, u32 *tokens, u32 *positions,
           u32 *retrieve_index, int *parent, int *next_token, int *next_sibling,
           int *candidate_of) {
    u32 request = blockIdx.x, first = request * nodes, cached = cached_rows[request];
    const float *scores = candidate_scores + (u64)request * candidates;
    candidate_tokens += (u64)request * candidates;
    group_parents += (u64)request * (candidates / topk);
    parent += first;
    candidate_of += first;

    u64 worst_kept = NO_BOUND;
    for (u32 node = 1; node < nodes; node++) worst_kept = best_below(scores, candidates, worst_kept);
    if (threadIdx.x == 0) {
        u32 node = 0;
        candidate_of[node++] = NONE;
        for (u32 candidate = 0; candidate < candidates; candidate++) {
            if (rank_of(scores, candidate) >= worst_kept) candidate_of[node++] = (int)candidate;
        }
    }
    __syncthreads();

    EACH(node, nodes) {
        parent[node] = NONE;
        for (u32 above = 0; above < node; above++) {
            if (candidate_of[above] == group_parents[candidate_of[node] / topk]) parent[node] = (int)above;
        }
        tokens[first + node] = node == 0 ? roots[request] : candidate_tokens[candidate_of[node]];
        retrieve_index[first + node] = first + node;
    }
    __syncthreads(); // A node reads the parents of others.

    EACH(node, nodes) {
        int child = NONE, sibling = NONE;
        for (u32 later = nodes - 1; later > node; later--) {
            if (parent[later] == (int)node) child = (int)later;
            if (parent[later] == parent[node]) sibling = (int)later;
        }
        next_token[first + node] = child;
        next_sibling[first + node] = sibling;

        u32 depth = 0;
        for (int above = parent[node]; above != NONE; above = parent[above]) depth++;
        positions[first + node] = cached + depth;
    }
}

// One request's tree, and where its results go.
struct Walk {
    const u32 *tokens, *retrieve_index;
    const int *next_token, *next_sibling;
    u32 nodes, steps;
    int *predicts, *accept_index;
    u32 *accept_token_num;

    // `emit` gives the token after the node at a place in the batch, knowing its first child. All
    // threads go down the same path, so that `emit` may reduce.
    template <typename Emit> __device__ void follow(Emit emit) const {
        u32 first = blockIdx.x * nodes;
        int *path = accept_index + blockIdx.x * (steps + 1);
        if (threadIdx.x == 0) {
            for (u32 node = 0; node < nodes; node++) predicts[first + node] = NONE;
            for (u32 depth = 0; depth <= steps; depth++) path[depth] = NONE;
        }
        for (int node = 0, depth = 0; node != NONE; depth++) {
            u32 place = retrieve_index[first + node];
            node = (u32)depth < steps ? next_token[first + node] : NONE;
            u32 token = emit(place, node);
            if (threadIdx.x == 0) {
                predicts[place] = (int)token;
                path[depth] = (int)place;
                accept_token_num[blockIdx.x] = (u32)depth;
            }
            while (node != NONE && token_of(node) != token) node = sibling_of(node);
        }
    }

    __device__ u32 token_of(int node) const { return tokens[blockIdx.x * nodes + node]; }
    __device__ int sibling_of(int node) const { return next_sibling[blockIdx.x * nodes + node]; }
};

KERNEL(MOST_THREADS)
verify_greedy(const float *logits, u32 vocab, const u32 *tokens, const u32 *retrieve_index,
              const int *next_token, const int *next_sibling, u32 nodes, u32 steps,
              int *predicts, int *accept_index, u32 *accept_token_num) {
    Walk walk = {tokens, retrieve_index, next_token,   next_sibling,    nodes,
                 steps,  predicts,       accept_index, accept_token_num};
    walk.follow([&](u32 place, int) {
        return index_of(best_below(logits + (u64)place * vocab, vocab, NO_BOUND));
    });
}

// The total of the first `count` weights, leaving out those under `least`.
__device__ u64 mass(const u64 *weights, u32 count, u64 least) {
    u64 total = 0;
    EACH(token, count) total += weights[token] >= least ? weights[token] : 0;
    return reduce(total, Sum());
}

// The highest number from `low` to `high` that `holds`, as `low` and all up to that one do.
template <typename Test> __device__ u64 highest_that(u64 low, u64 high, Test holds) {
    while (low < high) {
        u64 middle = high - (high - low) / 2;
        if (holds(middle)) low = middle;
        else high = middle - 1;
    }
    return low;
}

// Whole-number weights after temperature, top-k and top-p. Returns their total.
__device__ u64 weigh(const float *logits, u32 vocab, float temperature, u32 keep_count,
                     float keep_share, u64 *weights) {
    float peak = logits[index_of(best_below(logits, vocab, NO_BOUND))];
    EACH(token, vocab) {
        float weight = expf((logits[token] - peak) / temperature) * (float)FULL_WEIGHT;
        weights[token] = weight >= 1.0f ? (u64)weight : 0;
    }
    u64 least = 0;
    if (keep_count < vocab) {
        least = highest_that(0, FULL_WEIGHT, [&](u64 bound) {
            u64 count = 0;
            EACH(token, vocab) count += weights[token] >= bound;
            return reduce(count, Sum()) >= keep_count;
        });
    }
    if (keep_share < 1.0f) {
        u64 needed = (u64)ceil((double)keep_share * (double)mass(weights, vocab, least));
        least = highest_that(least, FULL_WEIGHT,
                             [&](u64 bound) { return mass(weights, vocab, bound) >= needed; });
    }
    EACH(token, vocab) {
        if (weights[token] < least) weights[token] = 0;
    }
    return mass(weights, vocab, 0);
}

__device__ u64 point(float coin, u64 total) {
    u64 at = (u64)((double)coin * (double)total);
    return at < total || total == 0 ? at : total - 1;
}

KERNEL(MOST_THREADS)
verify_sampled(const float *logits, u32 vocab, const u32 *tokens, const u32 *retrieve_index,
               const int *next_token, const int *next_sibling, u32 nodes, u32 steps,
               int *predicts, int *accept_index, u32 *accept_token_num, float temperature,
               u32 keep_count, float keep_share, const float *accept_coins,
               const float *bonus_coins, u64 *all_weights) {
    Walk walk = {tokens, retrieve_index, next_token,   next_sibling,    nodes,
                 steps,  predicts,       accept_index, accept_token_num};
    u64 *weights = all_weights + (u64)blockIdx.x * vocab;
    walk.follow([&](u32 place, int child) {
        const float *row = logits + (u64)place * vocab;
        u64 total = weigh(row, vocab, temperature, keep_count, keep_share, weights);
        u64 accepting = point(accept_coins[place], total), passed = 0;
        for (; child != NONE; child = walk.sibling_of(child)) {
            u32 token = walk.token_of(child);
            if (token >= vocab) continue;
            passed += weights[token];
            __syncthreads();
            if (threadIdx.x == 0) weights[token] = 0;
            __syncthreads();
            if (passed > accepting) return token;
        }
        if (passed == total) return 0u;
        u64 bonus = point(bonus_coins[blockIdx.x], total - passed);
        return (u32)highest_that(0, vocab - 1,
                                 [&](u64 before) { return mass(weights, (u32)before, 0) <= bonus; });
    });
}

// `Compacted` in ../tree.rs: a buffer from the root of its tree on, and where its path is in `paths`.
struct Compacted {
    float *tree;
    u32 columns, path_at, length, unused;
};

// A column belongs to one thread, and a path ascends, so no value is overwritten before it is moved.
KERNEL(MOST_THREADS)
compact(const Compacted *buffers, const u32 *paths) {
    Compacted own = buffers[blockIdx.x];
    Rows tree = {own.tree, own.columns};
    EACH(column, own.columns) {
        for (u32 depth = 0; depth < own.length; depth++) {
            tree[depth][column] = tree[paths[own.path_at + depth]][column];
        }
    }
}
