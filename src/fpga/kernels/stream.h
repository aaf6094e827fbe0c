/* What the FPGA kernels share. Each is one work-item with one flat loop, meant to turn once a
 * clock: it reads a word of samples, and writes one. Everything within a turn is unrolled.
 *
 * The host defines the fields of sf_fpga_design, as MAX_WIDTH and so on. */
#if defined(INTELFPGA_CL) || defined(cl_intel_channels)
#define ONE_ITEM __attribute__((max_global_work_dim(0)))
#define PRAGMA(text) _Pragma(#text)
#define SAFE_FOR(turns) PRAGMA(ivdep array(lines) safelen(turns))
#define EVERY_CLOCK
#define REGISTERS
#define BANKED
#elif defined(__xilinx__)
#define ONE_ITEM __attribute__((reqd_work_group_size(1, 1, 1)))
#define SAFE_FOR(turns)
#define EVERY_CLOCK __attribute__((xcl_pipeline_loop(1)))
#define REGISTERS __attribute__((xcl_array_partition(complete, 0)))
#define BANKED __attribute__((xcl_array_partition(complete, 2), xcl_array_partition(complete, 3)))
#else
#define ONE_ITEM __attribute__((reqd_work_group_size(1, 1, 1)))
#define SAFE_FOR(turns)
#define EVERY_CLOCK
#define REGISTERS
#define BANKED
#endif

#define FPGA_KERNEL(name, arguments)                                                         \
    __kernel ONE_ITEM void name(GLOBAL const uchar *restrict in, GLOBAL uchar *restrict out, \
                                GLOBAL const uchar *restrict constants,                      \
                                GLOBAL uchar *restrict scratch, const arguments a)

/* Each word of each row of the strip in turn. */
#define EACH_TURN(turn, row)                              \
    SAFE_FOR(SF_FPGA_MIN_TURNS)                           \
    EVERY_CLOCK for (int turn = 0, row = 0; row < a.rows; \
                     row += turn == a.turns - 1, turn = turn == a.turns - 1 ? 0 : turn + 1)

/* The words in a line of the widest strip, with those that lead in a window of `reach` samples. */
#define LINE_TURNS(lanes, reach)                                              \
    (CEIL_DIV(MAX_WIDTH, PIXELS) + CEIL_DIV(reach, lanes) > SF_FPGA_MIN_TURNS \
         ? CEIL_DIV(MAX_WIDTH, PIXELS) + CEIL_DIV(reach, lanes)               \
         : SF_FPGA_MIN_TURNS)

/* Sets `column` to what the line buffer holds above `newest`, and that; then moves the lines up. */
#define PUSH_COLUMN(column, height, lines, lane, newest) \
    REPEAT(j, (height)-1)                                \
        column[j] = lines[j][lane];                      \
    column[(height)-1] = newest;                         \
    REPEAT(j, (height)-1)                                \
    lines[j][lane] = column[j + 1]

/* Moves a register window along by one word, keeping its last `reach` samples. */
#define SLIDE(window, reach, lanes) \
    REPEAT(i, reach)                \
    window[i] = window[i + (lanes)]

#if MAX_BITS == 8
typedef uchar whole_sample;
typedef int whole_sum;
#else
typedef ushort whole_sample;
typedef long whole_sum;
#endif

/* A float estimate is within 1 of a box's mean, and the exact remainder settles it. */
INLINE int box_mean(int type, whole_sum sum, int area, float reciprocal) {
    int mean = (int)rint((float)sum * reciprocal);
    int twice = 2 * (int)(sum - (whole_sum)mean * area);
    int ties_up = type == U8 && area <= SF_BOX_TIES_UP_AREA;
    int odd = mean & (1 - ties_up);
    return mean + (twice > area - odd - ties_up) - (twice < odd - area);
}

INLINE int to_whole(int type, uint bits) {
    return type == S16 ? (short)bits : (int)bits;
}

INLINE float to_real(int type, uint bits) {
    return type == F32 ? as_float(bits) : (float)to_whole(type, bits);
}

/* Rounds down, and divides only by constants. */
INLINE int pixel_of(int sample, int channels) {
    int pixel = sample;
    REPEAT(n, MAX_CHANNELS)
        pixel = channels == n + 1 ? (sample - (sample < 0 ? n : 0)) / (n + 1) : pixel;
    return pixel;
}

/* Samples of up to `widest` bytes. One branch for each size makes one wide access of each. */
INLINE void read_word(uint *bits, int count, int type, int widest, GLOBAL const uchar *address) {
    if (widest == 1 || type == U8)
        REPEAT(lane, count)
            bits[lane] = address[lane];
    else if (widest == 2 || type != F32)
        REPEAT(lane, count)
            bits[lane] = READ(ushort, address + 2 * lane);
    else
        REPEAT(lane, count)
            bits[lane] = READ(uint, address + 4 * lane);
}

/* `count` samples from (x, y). Only at the border, or in a strided view, are they read singly. */
INLINE void fetch(uint *bits, int count, int widest, GLOBAL const uchar *in, const sf_fpga_strip *a,
                  int x, int y) {
    int row = border_index(y, a->in.height, a->border);
    GLOBAL const uchar *line = in + a->in.offset + max(row, 0) * a->in.row;
    if (a->in.is_packed && row >= 0 && x >= 0 && x + count <= a->in.width * a->channels) {
        read_word(bits, count, a->in_type, widest, line + x * SIZE_OF(a->in_type));
        return;
    }
    REPEAT(lane, count) {
        int pixel = pixel_of(x + lane, a->channels), within = x + lane - pixel * a->channels;
        int column = border_index(pixel, a->in.width, a->border);
        bits[lane] = (uint)a->outside;
        if ((row | column) >= 0)
            read_word(bits + lane, 1, a->in_type, widest,
                      line + column * a->in.pixel + within * a->in.sample);
    }
}

/* Writes `count` samples from (x, y), leaving out any beyond the strip. */
INLINE void put(GLOBAL uchar *out, const sf_fpga_strip *a, int x, int y, const uint *bits,
                int count) {
    GLOBAL uchar *line = out + a->out.offset + y * a->out.row;
    if (!a->out.is_packed || x + count > a->end)
        REPEAT(lane, count) {
            int pixel = pixel_of(x + lane, a->channels), within = x + lane - pixel * a->channels;
            if (x + lane < a->end)
                write_bits(a->out_type, line + pixel * a->out.pixel + within * a->out.sample,
                           bits[lane]);
        }
    else if (a->out_type == U8)
        REPEAT(lane, count)
            write_bits(U8, line + x + lane, bits[lane]);
    else if (a->out_type == F32)
        REPEAT(lane, count)
            write_bits(F32, line + 4 * (x + lane), bits[lane]);
    else
        REPEAT(lane, count)
            write_bits(U16, line + 2 * (x + lane), bits[lane]);
}

/* The bits to store for an integer sum. */
INLINE uint finish_whole(const sf_fpga_strip *a, whole_sum sum) {
    int type = a->out_type;
    whole_sum low = type == S16 ? -32768 : 0, high = type == U8 ? 255 : type == U16 ? 65535 : 32767;
    sum = a->area ? box_mean(type, sum, a->area, a->reciprocal) : sum >> a->shift;
    return type == F32 ? as_uint((float)sum) : (uint)min(max(sum, low), high);
}

FPGA_KERNEL(sfumo_describe, int) {
    sf_fpga_design design = {SF_FPGA_INTERFACE, KERNELS,  PIXELS,   MAX_CHANNELS, MAX_BITS,
                             MAX_WIDTH,         MAX_TAPS, MAX_SIDE, MAX_RADIUS};
    WRITE(sf_fpga_design, out) = design;
}
