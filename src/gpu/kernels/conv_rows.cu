/* One or more 3x3 convolutions, the LINKS, on Hopper. Rows of 64 positions pass from link to link
 * through rings in shared memory, so only the last link's map reaches the card's memory.
 *
 * Each link has a warpgroup, which multiplies a row of its input by all three rows of taps at once.
 * That adds to three rows of totals, and completes the first of them. Each link spoils two more
 * columns on the right, so a strip of the map is KEPT_WIDTH wide.
 *
 * One block stays on each multiprocessor, and takes one group of the last link's sums. It works
 * down STRIPS strips at once, which share the weights. Its last warpgroup fills their first rings.
 *
 * The macros of conv.h describe the last link. */
#undef ARGUMENTS
#define ARGUMENTS __grid_constant__ sf_rows_arguments
#define ROW_PIXELS (TILE_WIDTH + 2)
#define HALO (2 * LINKS)

/* A link that `lags` finishes each row during the products of the next, which takes more registers.
 * `ring` and `weights` are in words of shared memory, and `constants` in bytes of theirs. */
struct link {
    int planes, outputs, term_rows, is_watched, registers, lags, slots, ring, weights, constants;

    /* A product takes two planes at one column of taps, or the last plane at two columns. */
    __device__ constexpr int products() const {
        return planes / 2 * 3 + planes % 2 * 2;
    }
    __device__ constexpr int product_words() const {
        return 3 * 2 * outputs;
    }
    __device__ constexpr int slot_words() const {
        return ROUND_UP(planes * ROW_PIXELS, 8);
    }
};
__device__ constexpr link links[] = {LINK_TABLE};

struct shared_memory {
    uint4 rings[STRIPS][RING_WORDS], weights[WEIGHT_WORDS];
    ulong filled[STRIPS][LINKS][SF_MAX_SLOTS], emptied[STRIPS][LINKS][SF_MAX_SLOTS], has_weights;
};
static_assert(sizeof(shared_memory) <= SHARED_BYTES, "the host has counted its bytes");
extern SHARED __align__(128) shared_memory shared[];

/* A place in the ring that link K reads. */
template <int K> struct cursor {
    static constexpr link reader = links[K];
    uint strip, slot, parity;

    __device__ uint row() const {
        return strip * RING_WORDS + reader.ring + slot * reader.slot_words();
    }
    __device__ shared_address word(uint index) const {
        return {shared->rings, 16 * (row() + index)};
    }
    __device__ uint barrier() const {
        return 8 * ((strip * LINKS + K) * SF_MAX_SLOTS + slot);
    }
    __device__ shared_address filled() const {
        return {shared->filled, barrier()};
    }
    __device__ shared_address emptied() const {
        return {shared->emptied, barrier()};
    }
    __device__ void advance() {
        if (++slot == reader.slots)
            slot = 0, parity ^= 1;
    }
};

/* All strips of all images form one long column, with HALO rows between them for what starting one
 * costs. Each strip of a block takes an equal share of that, in runs that end with the map. */
struct run {
    uint next, end;
    place corner;
    int rows;
};

INLINE run before_runs(const sf_rows_arguments &a, uint strip) {
    const uint first = (blockIdx.x / GROUPS * STRIPS + strip) * a.share;
    return {first, min(first + a.share, a.all_rows)};
}

INLINE bool find_run(const sf_rows_arguments &a, run *run) {
    const uint height = LAYER.count[Y] + HALO, across = CEIL_DIV(LAYER.count[X], KEPT_WIDTH);
    for (run->rows = 0; run->rows <= 0 && run->next < run->end;) {
        const uint strip = run->next / height, y = run->next % height;
        run->corner = {(int)(strip / across), (int)y, (int)(strip % across * KEPT_WIDTH)};
        run->rows = min((int)(run->end - run->next), LAYER.count[Y] - (int)y);
        run->next += height - y;
    }
    return run->rows > 0;
}

/* Makes a warp's stores known to the products that wait for `barrier`. */
INLINE void hand_over(shared_address barrier) {
    publish_shared();
    __syncwarp();
    if (!LANE)
        arrive(barrier);
}

/* Warps take turns to convert rows of the network's input. Features take only one thread. */
INLINE void fill_ring(const sf_rows_arguments &a, const uchar *in, uint warp) {
    const uint strip = warp % STRIPS, turns = LOADS ? 4 / STRIPS : 1;
    if (warp >= turns * STRIPS || (!LOADS && LANE))
        return;
    cursor<0> to = {strip, 0, 1};
    uint turn = 0;
    for (run run = before_runs(a, strip); find_run(a, &run);) {
        const place at = run.corner;
        for (int y = at.y; y < at.y + run.rows + HALO; y++, to.advance()) {
            if (turn++ % turns != warp / STRIPS)
                continue;
#if LOADS
            float v[CEIL_DIV(ROW_PIXELS, 32)][8];
            REPEAT(i, CEIL_DIV(ROW_PIXELS, 32))
                read_input(in, &LAYER, at.n, 0, y, at.x + min(32 * i + LANE, ROW_PIXELS - 1), v[i]);
            await_phase(to.emptied(), to.parity);
            REPEAT(i, CEIL_DIV(ROW_PIXELS, 32))
                if (32 * i + LANE < ROW_PIXELS)
                    write_features((uchar *)(*shared->rings + to.row() + 32 * i + LANE), v[i], 8);
            hand_over(to.filled());
#else
            await_phase(to.emptied(), to.parity);
            arrive_and_expect(to.filled(), 16 * to.reader.planes * ROW_PIXELS);
            start_box(to.word(0), a.input_map, 2 * (LAYER.first_input[X] + at.x),
                      LAYER.first_input[Y] + y, 0, at.n, to.filled());
#endif
        }
    }
}

/* Adds the next row of a link's ring to its three rows of totals. */
template <int K, class Work>
INLINE void multiply_row(float *sums, cursor<K> *from, Work meanwhile) {
    constexpr link self = links[K];
    await_phase(from->filled(), from->parity);
    open_products();
    REPEAT(i, self.products()) {
        const bool is_lone = i / 3 == self.planes / 2;
        const ulong pixels = describe_matrices(from->word(0), is_lone ? 1 : ROW_PIXELS, 8) +
                             i / 3 * 2 * ROW_PIXELS + i % 3;
        const ulong weights =
            describe_matrices(shared->weights + self.weights) + i * self.product_words();
        LINK_PRODUCTS
    }
    commit_products();
    meanwhile();
    await_products<0>();
    pin(sums, 3 * self.outputs / 2);
    if (!LANE)
        arrive(from->emptied());
    from->advance();
}

/* Drops the first row of `count` totals, and starts another. */
INLINE void shift_totals(float *totals, const float *biases, int count) {
    REPEAT(i, 3 * count)
        totals[i] = i < 2 * count ? totals[i + count] : biases[i - 2 * count];
    pin(totals, 3 * count); /* or else the compiler moves a row twice */
}

/* Works down the `rows` of a run. Each is given to `finish` with its number, after `prepare` has
 * been called for it and for the next. */
template <int K, class Prepare, class Finish>
INLINE void sum_rows(cursor<K> *from, const float *biases, int rows, Prepare prepare,
                     Finish finish) {
    constexpr link self = links[K];
    constexpr int count = self.outputs / 2;
    float totals[3 * count] = {}, complete[count];
    shift_totals(totals, biases, count);
#pragma unroll 1
    for (int y = -2; y < rows; y++) {
        prepare(y + !self.lags);
        multiply_row(totals, from, [&] {
            if (self.lags && y > 0)
                finish(complete, y - 1);
        });
        if (!self.lags && y >= 0)
            finish(totals, y);
        REPEAT(i, self.lags ? count : 0)
            complete[i] = totals[i];
        shift_totals(totals, biases, count);
    }
    if (self.lags) {
        prepare(rows);
        finish(complete, rows - 1);
    }
}

/* Of a thread's totals in a row, each four are two channels of a plane at two positions. */
template <int K>
INLINE void pass_rows_on(const sf_rows_arguments &a, const uchar *constants, int *alarms,
                         uint strip) {
    constexpr link self = links[K];
    constexpr int count = self.outputs / 2, planes = self.outputs / 8;
    const float *listed = (const float *)(constants + self.constants) + LANE % 4 * 2;
    float terms[1 + self.term_rows][count];
    REPEAT(row, 1 + self.term_rows)
        REPEAT(i, count)
            terms[row][i] = listed[row * self.outputs + i / 4 * 8 + i % 2];
    const sf_gpu_link &map = a.links[K];
    const uint first = LANE / 16 * ROW_PIXELS + 16 * WARP + LANE % 16; /* for store_matrices() */
    cursor<K> from = {strip};
    cursor<K + 1> to = {strip, 0, 1};
    for (run run = before_runs(a, strip); find_run(a, &run);) {
        const uint x = map.first[X] + run.corner.x + 16 * WARP + LANE / 4;
        const auto pass_on = [&](float *v, int y) {
            if (self.is_watched)
                watch(alarms, v, count);
#define OPERAND(k) v[i]
#define NUMBER(step) map.numbers[step]
#define TERM(row) terms[1 + row][i]
#define RESULT v[i]
            REPEAT(i, count) {
                LINK_FORMULAS
            }
            /* What lies outside the map is the next link's padding. */
            const bool has_row = (uint)(map.first[Y] + run.corner.y + y) < (uint)map.size[Y];
            uint pairs[count / 2];
            REPEAT(i, count / 2) {
                uint mask = has_row && x + i % 2 * 8 < (uint)map.size[X] ? ~0u : 0;
                asm("" : "+r"(mask)); /* a condition on each step would be slower */
                pairs[i] = pack_halves(v[2 * i], v[2 * i + 1]) & mask;
            }
            await_phase(to.emptied(), to.parity);
            REPEAT(i, planes / 2)
                store_matrices<4>(to.word(first + 2 * i * ROW_PIXELS), pairs + 4 * i);
            if (planes % 2)
                store_matrices<2>(to.word(first + (planes - 1) * ROW_PIXELS),
                                  pairs + 2 * (planes - 1));
            hand_over(to.filled());
            to.advance();
        };
        const auto fetch_nothing = [](int) {};
        sum_rows(&from, terms[0], run.rows + HALO - 2 * (K + 1), fetch_nothing, pass_on);
    }
}

/* The operands of the formula are fetched a row ahead. */
INLINE void let_rows_out(const sf_rows_arguments &a, uchar *out, const uchar *constants,
                         const uchar *arena, int *alarms, uint strip) {
    const uint group = blockIdx.x % GROUPS;
    float biases[TOTALS];
    operands got[PIECES], next[PIECES] = {};
    start_totals(biases, constants, group);
    cursor<LINKS - 1> from = {strip};
    for (run run = before_runs(a, strip); find_run(a, &run);) {
        const place at = run.corner;
        const auto fetch = [&](int y) {
            REPEAT(piece, PIECES)
                got[piece] = next[piece];
            fetch_pieces(next, arena, &LAYER, {at.n, at.y + y, at.x}, group, 0, PIECES);
        };
        sum_rows(&from, biases, run.rows, fetch, [&](float *v, int y) {
            let_totals_out(v, got, out, constants, arena, alarms, &LAYER, {at.n, at.y + y, at.x},
                           group);
        });
    }
}

template <int K>
INLINE void serve(uint link, const sf_rows_arguments &a, uchar *out, const uchar *constants,
                  const uchar *arena, int *alarms, uint strip) {
    if constexpr (K == LINKS - 1) {
        set_registers<links[K].registers>();
        let_rows_out(a, out, constants, arena, alarms, strip);
    } else if (link == K) {
        set_registers<links[K].registers>();
        pass_rows_on<K>(a, constants, alarms, strip);
    } else {
        serve<K + 1>(link, a, out, constants, arena, alarms, strip);
    }
}

INLINE void start_all_weights(const uchar *constants) {
    arrive_and_expect(&shared->has_weights, sizeof shared->weights);
    REPEAT(k, LINKS) {
        const link self = links[k];
        const uint words = self.products() * self.product_words();
        const uchar *from =
            k < LINKS - 1 ? constants + self.constants + 4 * self.outputs * (1 + self.term_rows)
                          : WEIGHTS + (long)16 * words * (blockIdx.x % GROUPS);
        start_words(shared->weights + self.weights, from, words, &shared->has_weights);
    }
}

KERNEL {
    const uint warp = __shfl_sync(~0u, THREAD / 32, 0);
    if (THREAD < STRIPS * LINKS * SF_MAX_SLOTS) {
        create_barrier(**shared->filled + THREAD, THREAD / SF_MAX_SLOTS % LINKS ? 4 : 1);
        create_barrier(**shared->emptied + THREAD, 4);
    }
    if (!THREAD)
        create_barrier(&shared->has_weights, 1);
    /* No link writes the last pixels of a row, and they must not raise an alarm. */
    for (int i = THREAD; LINKS > 1 && i < STRIPS * RING_WORDS; i += THREADS)
        (*shared->rings)[i] = make_uint4(0, 0, 0, 0);
    publish_shared();
    BARRIER();
    if (!THREAD)
        start_all_weights(constants);
    await_earlier_kernels();

    if (warp >= 4 * STRIPS * LINKS) {
        set_registers<FILLER_REGISTERS>();
        fill_ring(a, in, warp % 4);
    } else {
        await_phase(&shared->has_weights, 0);
        serve<0>(warp / 4 % LINKS, a, out, constants, scratch, alarms, warp / 4 / LINKS);
    }
}
