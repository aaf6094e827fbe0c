/* What SF_REDUCE concludes from a histogram, for every device.
 *
 * The levels may be cut into runs, one for each thread. Each run is summarised, the summaries are
 * joined, and then each run goes on from the summary of those before it. */
#ifndef SF_COUNTS_H
#define SF_COUNTS_H

#ifndef THREADS
#include "ir/portable.h"
#endif

#define SF_STATS 0     /* channels x SF_STATISTICS, in f64; see moments.h */
#define SF_HISTOGRAM 1 /* bins x channels, in s32 */
#define SF_OTSU 2      /* 1 x channels: the highest value of the lower class */
#define SF_TRIANGLE 3  /* likewise, but it may lie just outside the input's type */
#define SF_EQUALIZE 4  /* levels x channels: a table for SF_LOOKUP */
#define SF_CLAHE 5     /* tiles x levels, of one channel: likewise */

#define SF_UNCLIPPED 0xffffffffu

/* The bin of a float, or -1. `scale` is near the bins in a unit, and only tells where to look. */
SF_PORTABLE int sf_find_bin(SF_IN_BUFFER const float *edges, int bins, float scale, float value) {
    if (!(value >= edges[0] && value < edges[bins]))
        return -1;
    float guess = (value - edges[0]) * scale;
    int bin = guess < (float)bins ? (int)guess : bins - 1;
    while (value < edges[bin])
        bin--;
    while (value >= edges[bin + 1])
        bin++;
    return bin;
}

typedef struct sf_summary {
    uint64_t moment;      /* the sum of the samples' levels */
    unsigned count, kept; /* before and after clipping */
    int first, last;      /* the lowest and highest level in use, if there is a count */
} sf_summary;

SF_PORTABLE sf_summary sf_join_summaries(sf_summary lower, sf_summary upper) {
    lower.first = lower.count ? lower.first : upper.first;
    lower.last = upper.count ? upper.last : lower.last;
    lower.moment += upper.moment;
    lower.count += upper.count;
    lower.kept += upper.kept;
    return lower;
}

SF_PORTABLE sf_summary sf_summarise(sf_summary lower, int level, unsigned count, unsigned clip) {
    sf_summary own = {(uint64_t)level * count, count, count < clip ? count : clip, level, level};
    return sf_join_summaries(lower, own);
}

/* ---- Otsu's level ----
 *
 * A cut leaves n1 of n samples at or below it, and n2 above. It scores d^2 / (n1 n2), where d is
 * n1 n2 times the distance between the two means. The lowest of the best cuts wins, exactly. */

#if defined(THREADS) && !PTX
typedef float sf_estimate;
#define SF_DOUBT 1e-5f
#else
typedef double sf_estimate;
#define SF_DOUBT 1e-13
#endif

typedef struct sf_cut {
    uint64_t whole; /* d is n * whole + part, and the part cancels no more than half */
    int64_t part;
    sf_estimate score; /* 0 for no cut at all */
    unsigned below;
    int level;
} sf_cut;

/* The level nearest to the mean, from which distances are taken. */
SF_PORTABLE int64_t sf_centre_of(sf_summary all) {
    return all.count ? (int64_t)((all.moment + all.count / 2) / all.count) : 0;
}

/* The cut above the last level of `lower`, which holds some of the samples but not all. */
SF_PORTABLE sf_cut sf_cut_after(sf_summary lower, sf_summary all, int64_t centre) {
    int64_t excess = (int64_t)all.moment - centre * all.count, above = all.count - lower.count;
    int64_t lack = centre * lower.count - (int64_t)lower.moment;
    bool is_high = lower.last >= centre;
    sf_cut cut = {(uint64_t)(is_high ? lack + excess : lack),
                  is_high ? -excess * above : excess * lower.count, 0, lower.count, lower.last};
    sf_estimate d =
        (sf_estimate)all.count * (sf_estimate)(int64_t)cut.whole + (sf_estimate)cut.part;
    cut.score = d * (d / (sf_estimate)(above * lower.count));
    return cut;
}

/* On numbers of 32-bit digits, the lowest first. The product starts as zeros. */
SF_PORTABLE void sf_multiply_digits(unsigned *product, const unsigned *a, int a_count,
                                    const unsigned *b, int b_count) {
    for (int i = 0; i < a_count; i++) {
        uint64_t carry = 0;
        for (int j = 0; j < b_count; j++, carry >>= 32)
            product[i + j] = (unsigned)(carry += (uint64_t)a[i] * b[j] + product[i + j]);
        product[i + b_count] = (unsigned)carry;
    }
}

/* One cut's d^2 times the other's n1 n2, in 8 digits that start as zeros. */
SF_PORTABLE void sf_cross_multiply(unsigned *product, sf_cut cut, sf_cut other, unsigned count) {
    uint64_t low = (cut.whole & 0xffffffff) * count + ((uint64_t)cut.part & 0xffffffff);
    int64_t high = (int64_t)((cut.whole >> 32) * count + (low >> 32)) + (cut.part >> 32);
    uint64_t pairs = (uint64_t)other.below * (count - other.below);
    unsigned d[] = {(unsigned)low, (unsigned)high, (unsigned)(high >> 32)}, square[6] = {0};
    unsigned factor[] = {(unsigned)pairs, (unsigned)(pairs >> 32)};
    sf_multiply_digits(square, d, 3, d, 3);
    sf_multiply_digits(product, square, 6, factor, 2);
}

SF_PORTABLE sf_cut sf_better_cut(sf_cut lower, sf_cut upper, unsigned count) {
    if (upper.score <= lower.score * (1 - SF_DOUBT))
        return lower;
    if (lower.score <= upper.score * (1 - SF_DOUBT))
        return upper;
    unsigned ours[8] = {0}, theirs[8] = {0}, best = 0;
    sf_cross_multiply(ours, lower, upper, count);
    sf_cross_multiply(theirs, upper, lower, count);
    for (int i = 0; i < 8; i++)
        best = ours[i] == theirs[i] ? best : ours[i] < theirs[i];
    return best ? upper : lower;
}

/* ---- The triangle's level ---- */

#define SF_COARSE_BINS 256

/* Bytes have a bin for each level. For 16 bits, the bins between the first and the last, which stay
 * empty, span the levels in use. */
typedef struct sf_coarse {
    int origin, width;
} sf_coarse;

SF_PORTABLE sf_coarse sf_coarsen(sf_summary all, int levels) {
    sf_coarse coarse = {0, 1};
    if (levels > SF_COARSE_BINS && all.count) {
        coarse.width = (all.last - all.first) / (SF_COARSE_BINS - 2) + 1;
        coarse.origin = all.first - coarse.width;
    }
    return coarse;
}

SF_PORTABLE unsigned sf_sum_counts(SF_IN_BUFFER const unsigned *counts, int levels, int first,
                                   int end) {
    unsigned sum = 0;
    for (int level = first < 0 ? 0 : first; level < end && level < levels; level++)
        sum += counts[level];
    return sum;
}

/* A line runs from the peak to the foot of the longer slope. The cut is beside the bin that lies
 * furthest below it, with OpenCV's choice of ties and of the bar to clear. Gaps among 16-bit levels
 * come from scaling, so they are passed over. */
SF_PORTABLE int sf_triangle_level(SF_IN_BLOCK const unsigned *bins, sf_summary all, int levels) {
    sf_coarse coarse = sf_coarsen(all, levels);
    int top = SF_COARSE_BINS - 1, peak = 0;
    int left = (all.first - coarse.origin) / coarse.width - 1,
        right = (all.last - coarse.origin) / coarse.width + 1;
    if (!all.count)
        return 0;
    left = left < 0 ? 0 : left;
    right = right > top ? top : right;
    int64_t height = 0, furthest = 0;
    for (int i = left; i <= right; i++)
        if (bins[i] > height)
            height = bins[peak = i];
    int mirror = peak - left < right - peak ? top : 0; /* i ^ top is top - i */
    int foot = mirror ? right ^ mirror : left, chosen = foot;
    for (int i = foot + 1; i <= (peak ^ mirror); i++) {
        int64_t count = bins[i ^ mirror], distance = height * i - ((peak ^ mirror) - foot) * count;
        if (distance > furthest && (count || levels == SF_COARSE_BINS))
            furthest = distance, chosen = i;
    }
    int last_below = mirror ? top - (chosen - 1) : chosen - 1;
    return coarse.origin + (last_below + 1) * coarse.width - 1;
}

/* ---- Tables that equalise ---- */

/* Where a table stands, before some level. */
typedef struct sf_ramp {
    int64_t sum;
    float scale, top;
    unsigned clip, share; /* each level gets a share of what was clipped */
    int next, step, end;  /* and these levels 1 more, up to the end */
} sf_ramp;

/* Of a tile that has `count` of its `area` pixels. */
SF_PORTABLE unsigned sf_clip_for(unsigned clip, uint64_t area, unsigned count) {
    unsigned scaled = (unsigned)((uint64_t)clip * count / area);
    return scaled ? scaled : 1;
}

/* The lowest level in use, which has `lowest` samples, becomes 0. Another must be in use. */
SF_PORTABLE sf_ramp sf_equalising_ramp(sf_summary lower, sf_summary all, unsigned lowest,
                                       float top) {
    sf_ramp ramp = {(int64_t)lower.count - lowest, SF_QUOTIENT(top, (float)(all.count - lowest)),
                    top, SF_UNCLIPPED};
    return ramp;
}

/* A tile without samples has an even ramp. */
SF_PORTABLE sf_ramp sf_clipped_ramp(sf_summary lower, sf_summary all, int level, int levels,
                                    unsigned clip, float top) {
    unsigned count = all.count ? all.count : (unsigned)levels, clipped = count - all.kept;
    int rest = (int)(clipped % (unsigned)levels), step = rest ? levels / rest : levels;
    int given = (level + step - 1) / step;
    sf_ramp ramp = {0,
                    SF_QUOTIENT(top, (float)count),
                    top,
                    clip,
                    clipped / (unsigned)levels,
                    given * step,
                    step,
                    rest * step};
    ramp.sum = lower.kept + (int64_t)ramp.share * level + (given < rest ? given : rest);
    return ramp;
}

/* Passes a level, and returns its entry. */
SF_PORTABLE int sf_climb(sf_ramp *ramp, int level, unsigned count) {
    ramp->sum += (count < ramp->clip ? count : ramp->clip) + ramp->share;
    if (level == ramp->next && level < ramp->end)
        ramp->sum++, ramp->next += ramp->step;
    float entry = (float)(ramp->sum > 0 ? ramp->sum : 0) * ramp->scale;
    return (int)((entry < ramp->top ? entry : ramp->top) + SF_ROUNDER - SF_ROUNDER);
}

#endif
