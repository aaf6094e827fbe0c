/* Joining the runs that touch: first within each tile, in shared memory, and then across the seams.
 * A root gets its parent by compare-and-swap, and always a lower member. So no thread waits for
 * another, and the sets do not depend on the order. See label.h. */
#if PASS == TILES
#define SPACE LOCAL
#else
#define SPACE GLOBAL
#endif

typedef struct forest {
    volatile SPACE uint *cells;
    int words, across;
    bool joins_corners;
} forest;

INLINE SPACE uint *cell_in(forest sets, uint member) {
    return (SPACE uint *)sets.cells + cell_of(member, sets.words);
}

/* OpenCL promises to show what another group writes only to atomics. */
INLINE uint parent_in(forest sets, uint member) {
#if PTX
    return sets.cells[cell_of(member, sets.words)];
#else
    return atomic_or(cell_in(sets, member), 0u);
#endif
}

/* It halves the path on the way. */
INLINE uint root_of(forest sets, uint member) {
    while (member) {
        uint parent = parent_in(sets, member);
        if (parent & ROOT)
            break;
        uint next = parent ? parent_in(sets, parent) : ROOT;
        if (next & ROOT)
            return parent;
#if PTX && PASS == TILES /* any ancestor will do there, so it may undo another thread's step */
        sets.cells[cell_of(member, sets.words)] = next;
#else
        ATOMIC_MIN(cell_in(sets, member), next);
#endif
        member = next;
    }
    return member;
}

INLINE void unite(forest sets, uint a, uint b) {
    do {
        a = root_of(sets, a);
        b = root_of(sets, b);
    } while (a != b && COMPARE_AND_SWAP(cell_in(sets, max(a, b)), UNNUMBERED_ROOT, min(a, b)) !=
                           UNNUMBERED_ROOT);
}

/* Two runs touch where the later of them starts. */
INLINE uint contacts_of(forest sets, uint bits, uint upper) {
    uint reach = sets.joins_corners;
    return (starts_of(bits) & (upper | upper << reach)) |
           (starts_of(upper) & (bits | bits << reach));
}

INLINE void join_upward(forest sets, int word, uint bits, uint upper, uint places) {
    for (; places; places &= places - 1) {
        uint so_far = places ^ (places - 1);
        unite(sets, member_within(word, bits, so_far),
              member_within(word - sets.across, upper, so_far));
    }
}

/* Of the four pixels around the word's top left corner, joins two that no other contact does. */
INLINE void join_leftward(forest sets, int word, uint bits, uint upper, uint left,
                          uint upper_left) {
    bool here = bits & 1, above = upper & 1, beside = left >> 31, across = upper_left >> 31;
    if (here && beside ? !(above && across)
                       : sets.joins_corners && here != beside && above == beside && across == here)
        unite(sets, member_of(here ? word : word - sets.across, 0),
              beside ? member_within(word - 1, left, ~0u)
                     : member_within(word - 1 - sets.across, upper_left, ~0u));
}

#define TILE_ROWS (THREADS / SF_TILE_WORDS)

#if PASS == TILES

/* A bit for each of four bytes that is not 0. */
INLINE uint to_bits(uint bytes) {
    return ((bytes | ((bytes & 0x7f7f7f7f) + 0x7f7f7f7f)) & 0x80808080) * 0x204081 >> 28;
}

/* The word of a mask that starts at pixel x of a row. */
INLINE uint pack(GLOBAL const uchar *row, const sf_view *mask, int x) {
    uint bits = 0;
    if (mask->pitch && x + 32 <= mask->width) {
        REPEAT(i, 2) {
            uint4 v = READ(uint4, row + x + 16 * i);
            bits |= (to_bits(v.x) | to_bits(v.y) << 4 | to_bits(v.z) << 8 | to_bits(v.w) << 12)
                    << 16 * i;
        }
        return bits;
    }
#pragma unroll 4
    for (int i = 0; i < min(32, mask->width - x); i++)
        bits |= (uint)(row[(x + i) * mask->pixel] != 0) << i;
    return bits;
}

/* The pixels of a word that touch a strong one. */
INLINE uint find_seeds(GLOBAL const uint *strong, int x, int y, int across, int height) {
    uint near[3] = {0};
    REPEAT(n, 9) {
        int column = x + n % 3 - 1, row = y + n / 3 - 1;
        if (column >= 0 && column < across && row >= 0 && row < height)
            near[n % 3] |= strong[row * across + column];
    }
    ulong row = (ulong)near[2] << 33 | (ulong)near[1] << 1 | near[0] >> 31;
    return (uint)(row | row >> 1 | row >> 2);
}

/* A mask becomes bits here. Canny's weak pixels already are. */
KERNEL {
    SHARED uint cells[SF_RUNS_A_WORD * THREADS], tile[THREADS];
    const forest sets = {cells, THREADS, SF_TILE_WORDS, a.joins_corners != 0};
    const int tiles = CEIL_DIV(a.across, SF_TILE_WORDS), left = BLOCK_X % tiles * SF_TILE_WORDS,
              top = BLOCK_X / tiles * TILE_ROWS, x = left + THREAD % SF_TILE_WORDS,
              y = top + THREAD / SF_TILE_WORDS;
    const bool is_inside = x < a.across && y < a.in.height;
    uint bits = 0, seeds = 0;
    if (is_inside && !a.has_seeds)
        BITS[y * a.across + x] = bits = pack(in + START_OF(in) + y * a.in.row, &a.in, 32 * x);
    else if (is_inside && (bits = BITS[y * a.across + x]))
        seeds = find_seeds(STRONG_BITS, x, y, a.across, a.in.height);
    tile[THREAD] = bits;
    BARRIER();

    /* A run starts out under the first that it touches above, which needs no search. */
    const uint upper = y > top ? tile[THREAD - SF_TILE_WORDS] : 0;
    uint places = contacts_of(sets, bits, upper), cell = THREAD;
    for (uint rest = bits; rest; rest ^= first_run(rest), cell += THREADS) {
        uint run = first_run(rest), own = run & seeds ? 0 : places & (run | run << 1);
        cells[cell] = own           ? member_within(THREAD - SF_TILE_WORDS, upper, own ^ (own - 1))
                      : run & seeds ? 0
                                    : UNNUMBERED_ROOT;
        places ^= own & -own;
    }
    BARRIER();
    join_upward(sets, THREAD, bits, upper, places);
    if (x > left)
        join_leftward(sets, THREAD, bits, upper, tile[THREAD - 1],
                      y > top ? tile[THREAD - 1 - SF_TILE_WORDS] : 0);
    BARRIER();
    uint findings = 0;
    for (uint rest = bits, run = 0; rest; rest ^= first_run(rest), run++) {
        uint member = member_of(THREAD, run), root = root_of(sets, member);
        findings |= !root ? first_run(rest) : (uint)(root == member && !a.has_seeds) << run;
        int word =
            (top + word_of(root) / SF_TILE_WORDS) * a.across + left + word_of(root) % SF_TILE_WORDS;
        CELLS[cell_of(member_of(y * a.across + x, run), a.words)] =
            root == member ? UNNUMBERED_ROOT
            : root         ? member_of(word, root % SF_RUNS_A_WORD)
                           : 0;
    }
    if (is_inside)
        FINDINGS[y * a.across + x] = findings;
}

#elif PASS == SEAMS

/* A thread for each word on top of a tile, and then for each at the left of one. */
KERNEL {
    const forest sets = {CELLS, a.words, a.across, a.joins_corners != 0};
    const int on_top = (a.in.height - 1) / TILE_ROWS * a.across,
              seams = max((a.across - 1) / SF_TILE_WORDS, 1);
    const bool is_on_top = INDEX < on_top;
    const int x = is_on_top ? INDEX % a.across : ((INDEX - on_top) % seams + 1) * SF_TILE_WORDS,
              y = is_on_top ? (INDEX / a.across + 1) * TILE_ROWS : (INDEX - on_top) / seams;
    if (x >= a.across || y >= a.in.height)
        return;
    const int word = y * a.across + x;
    const uint bits = BITS[word], upper = y ? BITS[word - a.across] : 0,
               left = x ? BITS[word - 1] : 0, upper_left = x && y ? BITS[word - 1 - a.across] : 0;
    if (is_on_top)
        join_upward(sets, word, bits, upper, contacts_of(sets, bits, upper));
    join_leftward(sets, word, bits, upper, left, upper_left);
}

#elif PASS == RANK

/* Gives the roots of the tiles their components' as parents, and each of those its rank within its
 * block's share. */
KERNEL {
    SHARED int sums[2 * THREADS];
    const forest sets = {CELLS, a.words};
    const int each = (1 << a.share_bits) / THREADS, first = INDEX * each,
              end = min(first + each, a.words);
    int roots = 0;
    for (int word = first; word < end; word++) {
        uint found = FINDINGS[word];
        for (uint rest = found; rest; rest &= rest - 1) {
            uint member = member_of(word, lowest_bit(rest)), root = root_of(sets, member);
            if (root != member) {
                ATOMIC_MIN(cell_in(sets, member), root);
                FINDINGS[word] = found ^= rest & -rest;
            }
        }
        roots += COUNT_BITS(found);
    }
    const int total = sum_so_far(sums, roots);
    if (THREAD == THREADS - 1)
        TOTALS[BLOCK_X] = total;
    for (int word = first, rank = total - roots; rank < total; word++)
        for (uint rest = FINDINGS[word]; rest; rest &= rest - 1)
            ATOMIC_MIN(cell_in(sets, member_of(word, lowest_bit(rest))), ROOT | rank++);
}

#elif PASS == KEEP

/* Four bits as bytes of 0 or 255. */
INLINE uint to_bytes(uint bits) {
    return ((bits & 15) * 0x204081 & 0x01010101) * 255;
}

/* Writes the strong pixels, and the weak ones that are joined to them. */
KERNEL {
    const forest sets = {CELLS, a.words};
    if (INDEX >= a.words)
        return;
    const uint bits = BITS[INDEX];
    uint edges = STRONG_BITS[INDEX] | FINDINGS[INDEX];
    for (uint rest = bits & ~edges; rest; rest ^= first_run(rest))
        edges |= root_of(sets, member_within(INDEX, bits, rest ^ (rest - 1))) ? 0 : first_run(rest);
    const int x = INDEX % a.across * 32;
    out += START_OF(out) + INDEX / a.across * a.out.row + x * a.out.pixel;
    if (!a.out.pitch || x + 32 > a.out.width) {
        for (int i = 0; i < min(32, a.out.width - x); i++)
            out[i * a.out.pixel] = edges >> i & 1 ? 255 : 0;
        return;
    }
    REPEAT(i, 2) {
        uint4 bytes = {to_bytes(edges), to_bytes(edges >> 4), to_bytes(edges >> 8),
                       to_bytes(edges >> 12)};
        WRITE(uint4, out + 16 * i) = bytes;
        edges >>= 16;
    }
}

#endif
