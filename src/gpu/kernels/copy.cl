/* A strided copy. A thread moves one element; or, where the innermost axis is a contiguous row of
 * `row_bytes`, one aligned word of the destination, however the source is aligned. */

INLINE void copy_word(GLOBAL const uchar *in, long from, GLOBAL uchar *out, long to, long word,
                      const sf_arguments *a) {
    long size = a->u.copy.row_bytes,
         at = word * SF_COPY_WORD - (to & (SF_COPY_WORD - 1)); /* in the row */
    int skip = (int)((from + at) & (SF_COPY_WORD - 1));
    long begin = from + at - skip, end = begin + (skip ? 2 : 1) * SF_COPY_WORD;
    if (at >= 0 && at + SF_COPY_WORD <= size && begin >= a->in.offset + a->u.copy.begin &&
        end <= a->in.offset + a->u.copy.end) {
        uint4 first = READ(uint4, in + begin);
        WRITE(uint4, out + to + at) =
            skip ? realign(first, READ(uint4, in + begin + SF_COPY_WORD), skip) : first;
        return;
    }
    uchar bytes[SF_COPY_WORD];
    REPEAT(i, SF_COPY_WORD)
        bytes[i] = (ulong)(at + i) < (ulong)size ? in[from + at + i] : 0;
    REPEAT(i, SF_COPY_WORD)
        if ((ulong)(at + i) < (ulong)size)
            out[to + at + i] = bytes[i];
}

INLINE long quotient(long n, long divisor) {
    return (n | divisor) >> 32 ? n / divisor : (long)((uint)n / (uint)divisor);
}

KERNEL {
    long rest = (long)BLOCK_X * THREADS + THREAD, from = a.in.offset, to = a.out.offset,
         innermost = 0;
    if (rest >= a.u.copy.total)
        return;
    REPEAT(axis, 8) {
        if (axis < a.u.copy.rank) {
            long outer = axis + 1 < a.u.copy.rank ? quotient(rest, a.u.copy.shape[axis]) : 0;
            long index = rest - outer * a.u.copy.shape[axis];
            from += index * a.u.copy.from[axis];
            to += index * a.u.copy.to[axis];
            innermost = axis ? innermost : index;
            rest = outer;
        }
    }
    if (a.u.copy.row_bytes)
        copy_word(in, from, out, to, innermost, &a);
    else if (a.u.copy.element == 1)
        out[to] = in[from];
    else if (a.u.copy.element == 2)
        WRITE(ushort, out + to) = READ(ushort, in + from);
    else if (a.u.copy.element == 4)
        WRITE(uint, out + to) = READ(uint, in + from);
    else
        WRITE(ulong, out + to) = READ(ulong, in + from);
}
