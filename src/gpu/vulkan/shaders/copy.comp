/* A strided copy. A thread moves one element or, of rows that are packed, SF_COPY_WORD bytes. */
#include "common.glsl"

struct view {
    int64_t offset, unused[6];
};

/* As sf_arguments. */
ARGUMENTS {
    FIRST_ARGUMENTS;
    view source, target;
    int64_t unused[5 + SF_FUSED_CONVERTS];
    int64_t shape[8], source_strides[8], target_strides[8], total, row_bytes, begin, end;
    int rank, element;
};

void main() {
    int64_t rest = int64_t(BLOCK_X) * THREADS + THREAD;
    if (rest >= total)
        return;
    const int64_t along = row_bytes > 0 ? rest % shape[0] * SF_COPY_WORD : 0;
    const int64_t size = row_bytes > 0 ? min(row_bytes - along, SF_COPY_WORD) : element;
    int64_t from = IN + source.offset + along, to = OUT + target.offset + along;
    for (int axis = 0; axis < rank; rest /= shape[axis++]) {
        from += rest % shape[axis] * source_strides[axis];
        to += rest % shape[axis] * target_strides[axis];
    }
    if (size == 16 && ((from | to) & 15) == 0)
        WRITE(uvec4, to) = READ(uvec4, from);
    else
        for (int i = 0; i < size; i++)
            WRITE(uint8_t, to + i) = READ(uint8_t, from + i);
}
