/* A box on bytes whose cost does not depend on its size. A block walks down a wide strip with its
 * column sums in registers. In each row it adds them up from the left, and a window's sum is the
 * difference of two of those totals. They may wrap around, as the difference fits 32 bits.
 *
 * A first pass sums each strip's rows, so that no block has to read its first window: that is some
 * whole strips and the head of the next. It also copies whatever cannot be read in aligned pieces,
 * such as the sides. The scratch has `span` columns, from `lead` before the picture: the copy, and
 * then for each strip the sums of its head and of all of it.
 *
 * NEAR, FAR   where in their pieces the two totals lie whose difference is a piece's first sum */

INLINE bool is_direct(const sf_arguments *a, int column) {
    int x = (column & ~15) - a->u.sums.lead;
    return a->in.pitch && x >= 0 && x + 16 <= a->in.width * CHANNELS;
}

INLINE long strip_sums_at(const sf_arguments *a, int strip, bool is_whole, int column) {
    return a->scratch + (a->in.height + 4L * (2 * strip + is_whole)) * a->u.sums.span + 4 * column;
}

/* Adds the four bytes of a word to four sums, times a sign. */
INLINE void add_bytes(uint *sums, uint word, int sign) {
    REPEAT(i, 4) {
#if PTX >= 61
        asm("dp4a.u32.s32 %0, %1, %2, %0;"
            : "+r"(sums[i])
            : "r"(word), "r"((sign & 0xffu) << 8 * i));
#else
        sums[i] += sign * (word >> 8 * i & 0xff);
#endif
    }
}

#if PASS == COLUMN_PASS

#define AT_ONCE 8
#define GATHERED 4

INLINE void add_words(uint *sums, GLOBAL const uchar *from, const sf_arguments *a, int y, int end) {
    const bool is_inside = y >= 0 && end <= a->in.height;
    for (; y < end; y += AT_ONCE) {
        int rows[AT_ONCE];
        uint words[AT_ONCE];
        REPEAT(n, AT_ONCE)
            rows[n] = min(y + n, end - 1);
        if (!is_inside)
            REPEAT(n, AT_ONCE)
                rows[n] = border_index(rows[n], a->in.height, a->border);
        REPEAT(n, AT_ONCE)
            words[n] =
                rows[n] < 0 ? outside_word(a) : READ(uint, from + (long)rows[n] * a->in.pitch);
        REPEAT(n, AT_ONCE)
            add_bytes(sums, y + n < end ? words[n] : 0, 1);
    }
}

/* The same a byte at a time, for any columns, which it also copies. */
INLINE void gather_words(uint *sums, GLOBAL uchar *copy, GLOBAL const uchar *in,
                         const sf_arguments *a, int x, int y, int end) {
    long offsets[4];
    uint within = 0; /* a mask of the bytes that are not the constant */
    REPEAT(i, 4) {
        const int source = border_byte(a, x + i);
        offsets[i] = byte_offset(&a->in, max(source, 0), 0);
        within |= (source < 0 ? 0 : 0xffu) << 8 * i;
    }
    for (; y < end; y += GATHERED) {
        int rows[GATHERED];
        uint bytes[GATHERED][4];
        REPEAT(n, GATHERED)
            rows[n] = border_index(y + n, a->in.height, a->border);
        REPEAT(n, GATHERED)
            REPEAT(i, 4)
                bytes[n][i] = in[offsets[i] + max(rows[n], 0) * a->in.row];
        REPEAT(n, GATHERED) {
            const uint mask = rows[n] < 0 ? 0 : within,
                       word = (word_of(U8, bytes[n], 0, 0) & mask) | (outside_word(a) & ~mask);
            add_bytes(sums, y + n < end ? word : 0, 1);
            if (y + n < end && (uint)(y + n) < (uint)a->in.height)
                WRITE(uint, copy + (long)(y + n) * a->u.sums.span) = word;
        }
    }
}

/* A thread takes four columns of a strip. Strips start at the top of the first window. The grid is
 * turned, so that the slow blocks at both sides come first. */
KERNEL {
    const int blocks = CEIL_DIV(a.u.sums.span, 4 * THREADS), strip = BLOCK_X;
    const int column = 4 * ((BLOCK_Y + 2 * blocks - 2) % blocks * THREADS + THREAD),
              x = column - a.u.sums.lead;
    const int top = strip * a.u.sums.rows - a.anchor_y, head = a.u.sums.height % a.u.sums.rows;
    if (column >= a.u.sums.span)
        return;
    uint sums[4] = {0};
#pragma unroll 1
    for (int is_whole = 0; is_whole < 2; is_whole++) {
        const int y = top + (is_whole ? head : 0), end = top + (is_whole ? a.u.sums.rows : head);
        if (is_direct(&a, column))
            add_words(sums, in + a.in.offset + x, &a, y, end);
        else
            gather_words(sums, scratch + a.scratch + column, in, &a, x, y, end);
        write_words(S32, scratch + strip_sums_at(&a, strip, is_whole, column), 16, sums, 0);
    }
}

#else

INLINE uint4 read_piece(GLOBAL const uchar *from, int pitch, const sf_arguments *a, int y) {
    if ((uint)y >= (uint)a->in.height && (y = border_index(y, a->in.height, a->border)) < 0)
        return outside_piece(a);
    return READ(uint4, from + (long)y * pitch);
}

INLINE void add_piece(uint *sums, uint4 piece, int sign) {
    add_bytes(sums, piece.x, sign), add_bytes(sums + 4, piece.y, sign);
    add_bytes(sums + 8, piece.z, sign), add_bytes(sums + 12, piece.w, sign);
}

/* Replaces each of a thread's CHANNELS values with the sum of those of the threads before it. */
#if PTX >= 80
#define SCAN_WORDS 32

INLINE void scan(uint *values, LOCAL uint *room) {
    const int lane = THREAD % 32, warp = THREAD / 32;
    REPEAT(c, CHANNELS) {
        uint sum = values[c];
        REPEAT(i, 5)
            asm volatile("{.reg .u32 other; .reg .pred exists; shfl.sync.up.b32 other|exists, %0, "
                         "%1, 0, -1; @exists add.u32 %0, %0, other;}"
                         : "+r"(sum)
                         : "r"(1 << i));
        if (lane == 31)
            room[c * SCAN_WORDS + warp] = sum;
        values[c] = sum - values[c];
    }
    BARRIER();
    REPEAT(c, CHANNELS) {
        uint sum = lane < warp ? room[c * SCAN_WORDS + lane] : 0;
        asm volatile("redux.sync.add.u32 %0, %0, -1;" : "+r"(sum));
        values[c] += sum;
    }
}
#else
#define SCAN_WORDS (THREADS + THREADS / 16)

INLINE void scan(uint *values, LOCAL uint *room) {
    REPEAT(c, CHANNELS)
        room[c * SCAN_WORDS + THREAD] = values[c];
    BARRIER();
    if (THREAD < CHANNELS * THREADS / 16) { /* each scans 16 values, and keeps their sum apart */
        LOCAL uint *words = room + THREAD % CHANNELS * SCAN_WORDS;
        uint sum = 0;
        REPEAT(i, 16) {
            uint value = words[THREAD / CHANNELS * 16 + i];
            words[THREAD / CHANNELS * 16 + i] = sum;
            sum += value;
        }
        words[THREADS + THREAD / CHANNELS] = sum;
    }
    BARRIER();
    REPEAT(c, CHANNELS) {
        values[c] = room[c * SCAN_WORDS + THREAD];
        for (int i = 0; i < THREAD / 16; i++)
            values[c] += room[c * SCAN_WORDS + THREADS + i];
    }
}
#endif

/* With three channels, pieces start on each of them in turn. Moves values `by` places on. */
INLINE void turn_channels(uint *values, int by) {
#if CHANNELS == 3
    uint before[] = {values[0], values[1], values[2]};
    REPEAT(c, 3)
        values[c] = by == 0 ? before[c] : by == 1 ? before[(c + 2) % 3] : before[(c + 1) % 3];
#endif
}

/* For each of a thread's columns, the sum of its channel's from the block's first up to it. */
INLINE void total_columns(uint *totals, const uint *sums, LOCAL uint *room) {
    uint before[CHANNELS] = {0};
    REPEAT(i, 16)
        before[i % CHANNELS] += sums[i];
    turn_channels(before, THREAD % 3);
    scan(before, room);
    turn_channels(before, (3 - THREAD % 3) % 3);
    REPEAT(i, 16)
        totals[i] = before[i % CHANNELS] += sums[i];
}

/* Reads `count` totals, from `skip` on among those of this thread. */
INLINE void read_totals(uint *totals, LOCAL const uint4 *shared, int thread, int skip, int count) {
    REPEAT(i, CEIL_DIV(skip % 4 + count, 4)) {
        const int quarter = skip / 4 + i;
        const uint4 four = shared[quarter % 4 * THREADS + thread + quarter / 4];
        const uint each[] = {four.x, four.y, four.z, four.w};
        REPEAT(n, 4)
            if (4 * i + n >= skip % 4 && 4 * i + n < skip % 4 + count)
                totals[4 * i + n - skip % 4] = each[n];
    }
}

/* A thread takes a piece of each row, and writes the piece whose first window ends in it. */
KERNEL {
    SHARED uint4 shared[4 * THREADS];
    SHARED uint room[CHANNELS * SCAN_WORDS];
    const int left = BLOCK_X * a.u.sums.tile, top = BLOCK_Y * a.u.sums.rows;
    const int column = min(left + 16 * THREAD, a.u.sums.span - 16);
    const int near = a.u.sums.lead + (a.u.sums.width - 1 - a.anchor_x) * CHANNELS;
    const int piece = THREAD - near / 16, x = left + 16 * piece;
    const bool writes = piece >= 0 && 16 * piece < a.u.sums.tile && x < a.out.width * CHANNELS,
               is_plain = a.out.pitch && x + 16 <= a.out.width * CHANNELS;
    const int pitch = is_direct(&a, column) ? a.in.pitch : a.u.sums.span;
    GLOBAL const uchar *from = is_direct(&a, column) ? in + a.in.offset + column - a.u.sums.lead
                                                     : scratch + a.scratch + column;
    uint sums[16] = {0};
    const int last = BLOCK_Y + a.u.sums.height / a.u.sums.rows;
#pragma unroll 2
    for (int strip = BLOCK_Y; strip <= last; strip++)
        REPEAT(i, 4) {
            uint four[4];
            fetch_four(S32, four, scratch + strip_sums_at(&a, strip, strip < last, column + 4 * i));
            REPEAT(n, 4)
                sums[4 * i + n] += four[n];
        }

    GLOBAL uchar *to = out + a.out.offset + top * a.out.row + x;
    const int end = min(top + a.u.sums.rows, a.out.height);
#pragma unroll 1
    for (int y = top; y < end; y++, to += a.out.row) {
        const uint4 entering = read_piece(from, pitch, &a, y - a.anchor_y + a.u.sums.height),
                    leaving = read_piece(from, pitch, &a, y - a.anchor_y);
        uint totals[16 + NEAR], earlier[16];
        total_columns(totals, sums, room);
        REPEAT(i, 4)
            shared[i * THREADS + THREAD] =
                piece_of(totals[4 * i], totals[4 * i + 1], totals[4 * i + 2], totals[4 * i + 3]);
        BARRIER();
        if (writes) {
            read_totals(totals + 16, shared, THREAD + 1, 0, NEAR);
            read_totals(earlier, shared, piece, FAR, 16);
            uint means[16];
            REPEAT(i, 16)
                means[i] = byte_mean(&a, totals[NEAR + i] - earlier[i] + a.u.sums.area / 2);
            const uint4 bytes =
                piece_of(word_of(U8, means, 0, MEAN_BYTE), word_of(U8, means, 1, MEAN_BYTE),
                         word_of(U8, means, 2, MEAN_BYTE), word_of(U8, means, 3, MEAN_BYTE));
            if (is_plain)
                WRITE(uint4, to) = bytes;
            else
                write_piece(out, &a, x, y, bytes);
        }
        add_piece(sums, entering, 1);
        add_piece(sums, leaving, -1);
    }
}

#endif
