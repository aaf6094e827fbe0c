/* From joined runs to labels or statistics. See label.h.
 *
 * A component is summed in its own row of the table, as whole numbers, which the last kernel turns
 * into doubles. Neither needs more than 32-bit atomics and integers. */
enum { LEFT, TOP, RIGHT, BOTTOM, AREA, SUM_X, SUM_Y, COLUMNS };

#define TABLE(index, column) \
    ((GLOBAL uint *)(out + START_OF(out) + (index)*a.out.row + (column)*a.out.pixel))

INLINE uint blank(int column) {
    return column <= TOP ? ~0u : 0;
}

/* Once the roots have their ranks, a run has at most its tile's root between itself and one. */
INLINE uint root_after(GLOBAL const uint *cells, int words, uint member) {
    REPEAT(step, 2) {
        uint parent = cells[cell_of(member, words)];
        member = parent & ROOT ? member : parent;
    }
    return member;
}

/* From 0. */
#define NUMBER_OF(root) \
    (FIRSTS[word_of(root) >> a.share_bits] + (CELLS[cell_of(root, a.words)] ^ ROOT))

#if PASS == NUMBER

/* A block adds up the roots before its share, and clears the rows of its own. */
KERNEL {
    SHARED int sums[2 * THREADS], before;
    int sum = 0;
    for (int share = THREAD; share < BLOCK_X; share += THREADS)
        sum += TOTALS[share];
    sum = sum_so_far(sums, sum);
    if (THREAD == THREADS - 1)
        FIRSTS[BLOCK_X] = before = sum;
    BARRIER();
    const int end = before + TOTALS[BLOCK_X];
    if (THREAD == 0 && BLOCK_X == a.shares - 1)
        COUNT = end;
    for (long cell = (long)before * COLUMNS + THREAD; cell < (long)min(end, a.capacity) * COLUMNS;
         cell += THREADS)
        WRITE(ulong, TABLE(cell / COLUMNS, cell % COLUMNS)) = blank((int)(cell % COLUMNS));
}

#elif PASS == PAINT

#define WORDS (THREADS / 8) /* that a block paints at once, as a thread takes four pixels */

KERNEL {
    const int first = BLOCK_X * WORDS * SF_LABEL_REPEAT + THREAD / 8, place = THREAD % 8 * 4;
    uint words[SF_LABEL_REPEAT], labels[SF_LABEL_REPEAT][2];
    REPEAT(n, SF_LABEL_REPEAT)
        words[n] = first + n * WORDS < a.words ? BITS[first + n * WORDS] : 0;
    REPEAT(n, SF_LABEL_REPEAT) {
        uint run = first_run(words[n] & 15u << place),
             member = member_within(first + n * WORDS, words[n], run ^ (run - 1));
        bool has[] = {run != 0, run != (words[n] & 15u << place)};
        REPEAT(i, 2) {
            uint root = has[i] ? root_after(CELLS, a.words, member + i) : 0;
            labels[n][i] = has[i] ? NUMBER_OF(root) + 1 : 0;
        }
    }
    REPEAT(n, SF_LABEL_REPEAT) {
        const int word = first + n * WORDS, x = word % a.across * 32 + place;
        if (word >= a.words)
            return;
        uint four = words[n] >> place & 15, run = first_run(four), v[4];
        REPEAT(i, 4)
            v[i] = run >> i & 1 ? labels[n][0] : four >> i & 1 ? labels[n][1] : 0;
        GLOBAL uchar *to = out + START_OF(out) + word / a.across * a.out.row + x * a.out.pixel;
        if (a.out.pitch && x + 4 <= a.out.width) {
            uint4 all = {v[0], v[1], v[2], v[3]};
            WRITE(uint4, to) = all;
        } else {
            REPEAT(i, 4)
                if (x + i < a.out.width)
                    WRITE(uint, to + i * a.out.pixel) = v[i];
        }
    }
}

#elif PASS == MEASURE

#define SLOTS THREADS

typedef struct moments {
    uint root, left, top, right, bottom, area;
    ulong sums[2];
} moments;

/* `cell` gives the two halves of a column. Whoever wraps the lower one around carries. */
#define ADD_MOMENTS(cell, it)                                       \
    do {                                                            \
        ATOMIC_MIN(cell(LEFT), (it).left);                          \
        ATOMIC_MIN(cell(TOP), (it).top);                            \
        ATOMIC_MAX(cell(RIGHT), (it).right);                        \
        ATOMIC_MAX(cell(BOTTOM), (it).bottom);                      \
        ATOMIC_ADD(cell(AREA), (it).area);                          \
        REPEAT(i, 2) {                                              \
            ulong sum = (it).sums[i];                               \
            sum += ATOMIC_ADD(cell(SUM_X + i), (uint)sum);          \
            if (sum >> 32)                                          \
                ATOMIC_ADD(cell(SUM_X + i) + 1, (uint)(sum >> 32)); \
        }                                                           \
    } while (0)

#define IN_TABLE(column) TABLE(number, column)
#define IN_SLOT(column) (slots[column] + 2 * slot)

#define ADD_TO_TABLE(it)                    \
    do {                                    \
        uint number = NUMBER_OF((it).root); \
        if (number < (uint)a.capacity)      \
            ADD_MOMENTS(IN_TABLE, it);      \
    } while (0)

/* The top bits of a product, as roots lie in a regular pattern. */
INLINE int slot_of(uint root) {
    return (int)((root * 0x9e3779b1u >> 16) * SLOTS >> 16);
}

/* So that a large component is not one address that all threads wait for, a thread sums its runs
 * for as long as they belong together. A block then sums them in a slot, if it has one free. */
KERNEL {
    SHARED uint owners[SLOTS], slots[COLUMNS][2 * SLOTS];
    const int column = INDEX % a.across, top = INDEX / a.across * SF_LABEL_REPEAT,
              end = min(top + SF_LABEL_REPEAT, a.in.height);
    int slot = THREAD;
    owners[slot] = 0;
    REPEAT(i, 2 * COLUMNS)
        IN_SLOT(i / 2)[i % 2] = i % 2 ? 0 : blank(i / 2);
    BARRIER();
    moments held = {0};
    uint rest = 0, member = 0;
    for (int y = top - 1; y < end;) {
        while (!rest && ++y < end) {
            rest = BITS[y * a.across + column];
            member = member_of(y * a.across + column, 0);
        }
        const uint run = first_run(rest), root = run ? root_after(CELLS, a.words, member++) : 0;
        if (held.root && held.root != root) {
            uint owner = COMPARE_AND_SWAP(&owners[slot = slot_of(held.root)], 0u, held.root);
            if (!owner || owner == held.root)
                ADD_MOMENTS(IN_SLOT, held);
            else
                ADD_TO_TABLE(held);
        }
        const uint area = COUNT_BITS(run), left = column * 32 + lowest_bit(run),
                   right = left + area - 1;
        const moments fresh = {root, left, (uint)y};
        held = held.root == root ? held : fresh;
        held.left = min(held.left, left);
        held.right = max(held.right, right);
        held.bottom = y;
        held.area += area;
        held.sums[0] += area * (left + right) / 2;
        held.sums[1] += area * y;
        rest ^= run;
    }
    BARRIER();
    slot = THREAD;
    moments all = {owners[slot],    *IN_SLOT(LEFT),   *IN_SLOT(TOP),
                   *IN_SLOT(RIGHT), *IN_SLOT(BOTTOM), *IN_SLOT(AREA)};
    REPEAT(i, 2)
        all.sums[i] = (ulong)IN_SLOT(SUM_X + i)[1] << 32 | *IN_SLOT(SUM_X + i);
    if (all.root)
        ADD_TO_TABLE(all);
}

#elif PASS == FINISH

/* The bits of the double that is nearest to value * 2^exponent. */
INLINE ulong to_double(ulong value, int exponent) {
    if (!value)
        return 0;
    int zeros = LEADING_ZEROS(value);
    value <<= zeros;
    ulong rounding = ((value & 0x7ff) + (value >> 11 & 1) + 0x3ff) >> 11;
    return ((ulong)(1022 + 63 - zeros + exponent) << 52) + (value >> 11) + rounding;
}

/* Long division gives 62 bits or more, of which the last says whether anything remains. */
INLINE ulong to_ratio(ulong sum, ulong area) {
    int up = LEADING_ZEROS(sum | 1), down = LEADING_ZEROS(area) - 32;
    sum <<= up;
    area <<= down;
    ulong high = sum / area, rest = (sum - high * area) << 30, low = rest / area;
    return to_double(high << 30 | low | (rest != low * area), down - up - 30);
}

KERNEL {
    for (long row = INDEX; row < min(COUNT, (long)a.capacity); row += a.blocks * THREADS) {
        ulong cells[COLUMNS];
        REPEAT(i, COLUMNS)
            cells[i] = READ(ulong, TABLE(row, i));
        cells[RIGHT] += 1 - cells[LEFT];
        cells[BOTTOM] += 1 - cells[TOP];
        REPEAT(i, COLUMNS)
            WRITE(ulong, TABLE(row, i)) =
                i < SUM_X ? to_double(cells[i], 0) : to_ratio(cells[i], cells[AREA]);
    }
}

#endif
