/* A level or a table, by the KIND, from a histogram. Each thread takes a run of its levels. */
#define RUN (BINS / THREADS)
#define LOWEST (TYPE == S16 ? -32768 : 0)
#define TOP (TYPE == U8 ? 255.0f : TYPE == U16 ? 65535.0f : 32767.0f)
#define STEP (RUN % 4 ? 1 : 4)

INLINE void read_counts(GLOBAL const uint *from, uint *counts) {
    if (STEP == 1) {
        counts[0] = *from;
    } else {
        uint4 four = READ(uint4, from);
        counts[0] = four.x, counts[1] = four.y, counts[2] = four.z, counts[3] = four.w;
    }
}

/* Returns the summary of the runs before the thread's, and leaves that of all as the last. */
INLINE sf_summary summarise(LOCAL sf_summary *summaries, GLOBAL const uint *counts, uint clip) {
    const sf_summary none = {0};
    sf_summary own = none;
    for (int level = THREAD * RUN; level < (THREAD + 1) * RUN; level += STEP) {
        uint some[4];
        read_counts(counts + level, some);
        REPEAT(i, STEP)
            own = sf_summarise(own, level + i, some[i], clip);
    }
    for (int gap = 1; gap <= THREADS; gap *= 2) {
        BARRIER();
        summaries[THREAD] = own;
        BARRIER();
        if (THREAD >= gap)
            own = sf_join_summaries(summaries[THREAD - gap], own);
    }
    return THREAD ? summaries[THREAD - 1] : none;
}

INLINE void write_level(GLOBAL uchar *to, int level) {
    write_bits(RESULT_TYPE, to,
               RESULT_TYPE == F32 ? as_uint((float)(level + LOWEST)) : (uint)(level + LOWEST));
}

KERNEL {
    SHARED sf_summary summaries[THREADS];
    GLOBAL const uint *counts = counts_of(scratch, &a, BLOCK_Y);
    uint clip = KIND == SF_CLAHE ? a.clip : SF_UNCLIPPED;
#if KIND == SF_CLAHE && (HAS_ALPHA || HAS_NO_DATA)
    summarise(summaries, counts, clip);
    clip = sf_clip_for(clip, (ulong)a.tile_width * a.tile_height, summaries[THREADS - 1].count);
#endif
    sf_summary lower = summarise(summaries, counts, clip);
    const sf_summary all = summaries[THREADS - 1];
    const int first = THREAD * RUN;
    uint some[4];
#if KIND == SF_OTSU
    SHARED sf_cut cuts[THREADS];
    const long centre = sf_centre_of(all);
    sf_cut best = {0};
    for (int level = first; level < min(first + RUN, all.last); level += STEP) {
        read_counts(counts + level, some);
        for (int i = 0; i < STEP; i++) {
            lower = sf_summarise(lower, level + i, some[i], clip);
            if (some[i] && level + i < all.last)
                best = sf_better_cut(best, sf_cut_after(lower, all, centre), all.count);
        }
    }
    for (int gap = 1; gap < THREADS; gap *= 2) {
        if (THREAD % (2 * gap) == gap)
            cuts[THREAD] = best;
        BARRIER();
        if (THREAD % (2 * gap) == 0)
            best = sf_better_cut(best, cuts[THREAD + gap], all.count);
    }
    if (THREAD == 0)
        write_level(RESULT_AT(0, INDEX), best.level);
#elif KIND == SF_TRIANGLE
    SHARED uint bins[SF_COARSE_BINS];
    const sf_coarse coarse = sf_coarsen(all, BINS);
    for (int i = THREAD; i < SF_COARSE_BINS; i += THREADS)
        bins[i] = sf_sum_counts(counts, BINS, coarse.origin + i * coarse.width,
                                coarse.origin + (i + 1) * coarse.width);
    BARRIER();
    if (THREAD == 0)
        write_level(RESULT_AT(0, INDEX), sf_triangle_level(bins, all, BINS));
#else
    const bool is_flat = KIND == SF_EQUALIZE && all.count == counts[all.first];
    sf_ramp ramp = KIND == SF_CLAHE ? sf_clipped_ramp(lower, all, first, BINS, clip, TOP)
                                    : sf_equalising_ramp(lower, all, counts[all.first], TOP);
    GLOBAL uchar *entry = KIND == SF_CLAHE ? RESULT_AT(INDEX, first) : RESULT_AT(first, INDEX);
    for (int level = first; level < first + RUN; level += STEP) {
        read_counts(counts + level, some);
        REPEAT(i, STEP) {
            int climbed = sf_climb(&ramp, level + i, some[i]);
            write_bits(TYPE, entry, is_flat ? level + i + LOWEST : climbed);
            entry += KIND == SF_CLAHE ? a.out.pixel : a.out.row;
        }
    }
#endif
}
