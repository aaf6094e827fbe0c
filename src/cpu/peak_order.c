/* Sorting a chain's peaks into its table. Threads first deal the keys into buckets, each for a
 * range of values. Then each bucket is sorted and written by one thread, within that thread's
 * cache. */
#include "cpu/corners.h"
#include "cpu/spacing.h"

enum {
    MOST_BUCKETS = 64,
    KEYS_PER_BUCKET = 2048, /* or more */
    SAMPLES_PER_BUCKET = 16,
    BINS = 1024,
    MOST_DIGIT_BITS = 11,
};

/* The ranks from `least` to `most` fall into equal bins, and each bin belongs to a bucket. */
typedef struct bins {
    uint32_t least, most;
    int shift;
} bins;

typedef struct sorting {
    const sf_peak_list *peaks;
    const sfumo_tensor *table;
    uint64_t *dealt;
    int parts, buckets; /* a part is some consecutive runs */

    bins bins;
    uint8_t bucket_of[BINS];
    uint32_t floor;               /* ranks from here on are too weak, and go to the last bucket */
    int64_t starts[MOST_BUCKETS]; /* of the buckets in `dealt` */
    uint32_t places[MOST_BUCKETS / 2][MOST_BUCKETS]; /* for each part: counts, and then starts */
} sorting;

static uint32_t rank_of(uint64_t key) {
    return (uint32_t)(key >> 32);
}

/* A stable radix sort, by the bits in which the ranks differ. Returns whichever of the two arrays
 * ends up holding the result. */
static uint64_t *sort_by_rank(uint64_t *keys, uint64_t *spare, int64_t count) {
    uint32_t least = UINT32_MAX, most = 0, varying = 0;
    for (int64_t i = 0; i < count; i++) {
        least = SF_MIN(least, rank_of(keys[i]));
        most = SF_MAX(most, rank_of(keys[i]));
        varying |= rank_of(keys[i] ^ keys[0]);
    }
    if (!varying)
        return keys;
    const int first = __builtin_ctz(varying), end = 32 - __builtin_clz(most - least);
    const int bits = (int)sf_ceil_div(end - first, sf_ceil_div(end - first, MOST_DIGIT_BITS));
    const uint32_t last_digit = (1u << bits) - 1;
    for (int shift = first; shift < end; shift += bits) {
        uint32_t starts[1 << MOST_DIGIT_BITS];
        memset(starts, 0, sizeof *starts << bits);
        for (int64_t i = 0; i < count; i++)
            starts[(rank_of(keys[i]) - least) >> shift & last_digit]++;
        for (uint32_t digit = 0, total = 0; digit <= last_digit; digit++) {
            total += starts[digit];
            starts[digit] = total - starts[digit];
        }
        for (int64_t i = 0; i < count; i++)
            spare[starts[(rank_of(keys[i]) - least) >> shift & last_digit]++] = keys[i];
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

static uint32_t bin_of(bins bins, uint32_t rank) {
    rank = SF_MAX(rank, bins.least);
    return (SF_MIN(rank, bins.most) - bins.least) >> bins.shift;
}

/* Gives the buckets about equal shares of a sample of the keys. */
static void choose_buckets(sorting *job) {
    const int64_t count = job->peaks->count;
    job->buckets = (int)sf_clamp(count / KEYS_PER_BUCKET, 2, MOST_BUCKETS);
    job->parts = job->buckets / 2;
    uint32_t samples[MOST_BUCKETS * SAMPLES_PER_BUCKET], least = UINT32_MAX, most = 0;
    int taken = 0;
    for (int i = 0, wanted = (job->buckets - 2) * SAMPLES_PER_BUCKET; i < wanted; i++) {
        uint32_t rank = rank_of(job->peaks->keys[count / wanted * i]);
        if (rank < job->floor)
            samples[taken++] = rank, least = SF_MIN(least, rank), most = SF_MAX(most, rank);
    }
    if (!taken)
        return;
    job->bins = (bins){least, most};
    while (bin_of(job->bins, most) >= BINS)
        job->bins.shift++;
    uint16_t counts[BINS] = {0};
    for (int i = 0; i < taken; i++)
        counts[bin_of(job->bins, samples[i])]++;
    for (int bin = 0, before = 0; before < taken; before += counts[bin++])
        job->bucket_of[bin] = (uint8_t)(before * (job->buckets - 1) / taken);
}

/* Goes through a part's keys in the order of their positions, and counts or deals them. */
SF_INLINE void visit_part(sorting *job, int64_t part, bool deals) {
    const sf_peak_list *peaks = job->peaks;
    const sf_run_of_keys *run = peaks->runs + peaks->run_count * part / job->parts,
                         *end = peaks->runs + peaks->run_count * (part + 1) / job->parts;
    const bins bins = job->bins;
    const uint32_t floor = job->floor, last = (uint32_t)job->buckets - 1;
    uint32_t places[MOST_BUCKETS] = {0};
    if (deals)
        memcpy(places, job->places[part], sizeof places);
    for (; run < end; run++) {
        const uint64_t *keys = peaks->keys + run->first;
        for (uint32_t i = 0, count = run->count; i < count; i++) {
            uint32_t rank = rank_of(keys[i]), bucket = job->bucket_of[bin_of(bins, rank)];
            uint32_t place = places[rank < floor ? bucket : last]++;
            if (deals)
                job->dealt[place] = keys[i];
        }
    }
    if (!deals)
        memcpy(job->places[part], places, sizeof places);
}

static void count_part(void *job, int64_t part, int worker) {
    (void)worker;
    visit_part(job, part, false);
}

static void deal_part(void *job, int64_t part, int worker) {
    (void)worker;
    visit_part(job, part, true);
}

static void find_places(sorting *job) {
    uint32_t total = 0;
    for (int bucket = 0; bucket < job->buckets; bucket++) {
        job->starts[bucket] = total;
        for (int part = 0; part < job->parts; part++) {
            total += job->places[part][bucket];
            job->places[part][bucket] = total - job->places[part][bucket];
        }
    }
}

/* Fills rows from `first` on, as far as the table has them. */
static void write_rows(const sorting *job, const uint64_t *keys, int64_t first, int64_t count) {
    const uint32_t width = (uint32_t)sf_width(&job->peaks->node->input->tensor);
    const ptrdiff_t down = job->table->strides[0], across = job->table->strides[1];
    char *origin = sf_origin(job->table);
    count = SF_MIN(count, job->table->shape[0] - first);
    for (int64_t i = 0; i < count; i++) {
        uint32_t position = (uint32_t)keys[i], y = position / width, score = ~rank_of(keys[i]);
        char *row = origin + (first + i) * down;
        memcpy(row, &(float){(float)(position % width)}, sizeof(float));
        memcpy(row + across, &(float){(float)y}, sizeof(float));
        memcpy(row + 2 * across, &score, sizeof score);
    }
}

/* Peaks that are to be spaced out stay in `dealt`, as their rows are not yet known. */
static void finish_bucket(void *context, int64_t bucket, int worker) {
    (void)worker;
    const sorting *job = context;
    const int64_t first = job->starts[bucket], count = job->starts[bucket + 1] - first;
    const bool is_final = !job->peaks->node->peaks.spacing;
    if (is_final && first >= job->table->shape[0])
        return;
    uint64_t *keys = job->dealt + first;
    const uint64_t *sorted = sort_by_rank(keys, job->peaks->keys + first, count);
    if (is_final)
        write_rows(job, sorted, first, count);
    else if (sorted != keys)
        memcpy(keys, sorted, (size_t)count * sizeof *keys);
}

int64_t sf_write_peaks(sf_thread_pool *pool, const sf_peak_list *peaks, const sfumo_tensor *table) {
    sorting job = {peaks, table, peaks->keys + peaks->count};
    job.floor = rank_of(sf_peak_key(peaks->node->peaks.quality * peaks->strongest, 0));
    choose_buckets(&job);
    sf_thread_pool_share(pool, job.parts, count_part, &job);
    find_places(&job);
    sf_thread_pool_share(pool, job.parts, deal_part, &job);
    sf_thread_pool_run(pool, job.buckets - 1, finish_bucket, &job);
    int64_t count = job.starts[job.buckets - 1];
    if (peaks->node->peaks.spacing) {
        sf_spacer spacer = sf_start_spacing(peaks->node, peaks->spacing);
        count = sf_space_out(&spacer, job.dealt, count);
        write_rows(&job, job.dealt, 0, count);
    }
    return SF_MIN(count, table->shape[0]);
}
