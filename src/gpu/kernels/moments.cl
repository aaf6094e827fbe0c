/* Sums for the statistics. Each block leaves a tally for each channel in the scratch.
 *
 * A thread sums in registers. For that, it scales an f32 by a power of two that suits a few of the
 * block's samples, and cuts it into two whole numbers. A sample that this would not hold exactly
 * goes straight to the block's tally, as each f64 does. */
#define WORDS SF_MOMENT_WORDS(TYPE)
#define HALF_BITS 22
#define HEADROOM 2 /* bits, above the largest sample that was probed */

#define SUMS (TYPE == F32 ? 5 : 2)
#define SUM 0
#define SQUARES 1
#define LOW_SUM 2
#define CROSSED 3
#define LOW_SQUARES 4

/* A block adds a sum of 64 bits in parts, whose sums fit 32. */
#define PARTS (TYPE == U8 ? 2 : 3)
#define PART_BITS 21

#if TYPE == U8
typedef int total;
#else
typedef long total;
#endif

struct reducer {
    LOCAL uint *tallies, *exponents;
    bool is_probing;
    word least[COUNTED], most[COUNTED];        /* keys */
    float lowest[COUNTED], highest[COUNTED];   /* of the floats that fit, */
    int high_sums[COUNTED], low_sums[COUNTED]; /* and the sums of their halves */
    uint count[COUNTED];
    total sums[COUNTED][5];
    float scale[COUNTED];
};

INLINE bool take_float(reducer *to, int c, uint bits) {
    float value = as_float(bits), scaled = value * to->scale[c], upper = scaled + SF_ROUNDER;
    float rest = (scaled - (upper - SF_ROUNDER)) * (1 << HALF_BITS), lower = rest + SF_ROUNDER;
    if (!((fabs(scaled) < (1 << HALF_BITS)) & (lower - SF_ROUNDER == rest) &
          ((scaled != 0) | (value == 0))))
        return false;
    int high = (int)as_uint(upper) - SF_ROUNDER_BITS, low = (int)as_uint(lower) - SF_ROUNDER_BITS;
    to->lowest[c] = fmin(to->lowest[c], value);
    to->highest[c] = fmax(to->highest[c], value);
    to->high_sums[c] += high;
    to->low_sums[c] += low;
    to->sums[c][SQUARES] += (long)high * high;
    to->sums[c][CROSSED] += (long)high * low;
    to->sums[c][LOW_SQUARES] += (long)low * low;
    to->count[c]++;
    return true;
}

INLINE void take(reducer *to, int c, word bits, uint once) {
    if (to->is_probing) {
        ATOMIC_MAX(to->exponents + c, (uint)((bits >> 23 & 0xff) % 0xff));
        return;
    }
    if ((TYPE == F32 && take_float(to, c, (uint)bits)) || sf_is_nan(TYPE, bits))
        return;
    word key = (word)sf_key_of(TYPE, bits);
    to->least[c] = min(to->least[c], key);
    to->most[c] = max(to->most[c], key);
    to->count[c]++;
    if (SF_IS_REAL(TYPE)) {
        sf_add_sample(to->tallies + c * WORDS, TYPE, key);
    } else {
        int value = TYPE == S16 ? (short)bits : (int)bits;
        to->sums[c][SUM] += value;
        to->sums[c][SQUARES] += (total)value * value;
    }
}

INLINE void join_floats(reducer *own, int c) {
    own->sums[c][SUM] = own->high_sums[c];
    own->sums[c][LOW_SUM] = own->low_sums[c];
    own->least[c] = min(own->least[c], (word)sf_key_of(F32, as_uint(own->lowest[c])));
    own->most[c] = max(own->most[c], (word)sf_key_of(F32, as_uint(own->highest[c])));
}

/* The power of two by which samples are scaled. */
INLINE int scaling_for(uint exponent) {
    return min(HALF_BITS - HEADROOM + 126 - (int)exponent, 127);
}

INLINE void add_part(LOCAL uint *tally, int sum, int part, uint bits, uint exponent) {
    long value = part == PARTS - 1 ? (long)(int)bits : (long)bits;
    int low = TYPE == F32 ? -SF_LEAST_STEP(F32) - scaling_for(exponent) - HALF_BITS : 0;
    int high = TYPE == F32 ? low + HALF_BITS : 0, shift = part * PART_BITS;
    if (sum == SUM || sum == LOW_SUM)
        sf_add_to_sum(tally, TYPE, value, shift + (sum == SUM ? high : low));
    else
        sf_add_to_squares(tally, TYPE, value,
                          shift + (sum == SQUARES   ? 2 * high
                                   : sum == CROSSED ? high + low + 1
                                                    : 2 * low));
}

KERNEL {
    SHARED uint tallies[COUNTED * WORDS], exponents[COUNTED], parts[COUNTED * SUMS * PARTS];
    const tile tile = find_tile(in, &a, BLOCK_Y, BLOCK_X);
    for (int i = THREAD; i < COUNTED * WORDS; i += THREADS) {
        tallies[i] = 0;
        if (i < COUNTED * SUMS * PARTS)
            parts[i] = 0;
        if (i < COUNTED)
            exponents[i] = 0;
    }
    BARRIER();
    reducer own = {tallies, exponents, true};
#if TYPE == F32
    uint probed = tile.first + (uint)((ulong)(tile.end - tile.first) * THREAD / THREADS);
    take_pixel_at(&own, &a, tile, probed % a.pieces * PIXELS, probed / a.pieces);
    BARRIER();
#endif
    own.is_probing = false;
    REPEAT(c, COUNTED) {
        own.least[c] = ~(word)0;
        own.highest[c] = -(own.lowest[c] = as_float((uint)SF_INFINITE(F32)));
        own.scale[c] = as_float((uint)(scaling_for(exponents[c]) + 127) << 23);
    }
    scan(&own, &a, tile);
    REPEAT(c, COUNTED) {
        if (TYPE == F32)
            join_floats(&own, c);
        ATOMIC_ADD(tallies + c * WORDS + SF_AT_COUNT, own.count[c]);
        REPEAT(i, SUMS * PARTS) {
            long rest = (long)own.sums[c][i / PARTS] >> i % PARTS * PART_BITS;
            ATOMIC_ADD(parts + c * SUMS * PARTS + i,
                       (uint)(i % PARTS == PARTS - 1 ? rest : rest & ((1 << PART_BITS) - 1)));
        }
        widen_range(tallies + c * WORDS, ~(ulong)own.least[c], own.most[c]);
    }
    for (int i = THREAD; i < COUNTED * SUMS * PARTS; i += THREADS)
        add_part(tallies + i / (SUMS * PARTS) * WORDS, i / PARTS % SUMS, i % PARTS, parts[i],
                 exponents[i / (SUMS * PARTS)]);
    BARRIER();
    GLOBAL uint *kept = (GLOBAL uint *)(scratch + a.scratch);
    for (int i = THREAD; i < COUNTED * WORDS; i += THREADS)
        kept[(((long)BLOCK_Y * COUNTED + i / WORDS) * a.parts + BLOCK_X) * WORDS + i % WORDS] =
            tallies[i];
}
