/* The SUSAN response, and its peaks. Responses never leave the chip: they pass through two more
 * lines into a 3x3 window. Peaks are listed as found, as keys that the host sorts. */
#define HALO (MAX_RADIUS - 1)
#define MASK (2 * HALO + 1)

INLINE float response_at(float window[MASK][MASK - 1 + PIXELS], int lane, const sf_fpga_strip *a) {
    float centre = window[HALO][lane + HALO];
    int area = 1 << SF_SUSAN_BITS;
    REPEAT(j, MASK)
        REPEAT(i, MASK)
            if ((i != HALO || j != HALO) && SF_SUSAN_COVERS(i - HALO, j - HALO, MAX_RADIUS))
                area += SF_SUSAN_COVERS(i - HALO, j - HALO, a->radius)
                            ? susan_weight((window[j][lane + i] - centre) * a->reciprocal)
                            : 0;
    return susan_response(a->geom, area, centre);
}

FPGA_KERNEL(NAME, sf_fpga_strip) {
    /* The picture's lines, then the responses'. */
    float lines[LINE_TURNS(PIXELS, MASK + 1)][MASK - 1 + 2][PIXELS] BANKED;
    float window[MASK][MASK - 1 + PIXELS] REGISTERS = {{0}};
    float responses[3][2 + PIXELS] REGISTERS = {{0}};
    GLOBAL ulong *keys = (GLOBAL ulong *)(scratch + a.keys + SF_FPGA_FIRST_KEY);
    int count = a.first ? READ(int, scratch + a.keys) : 0;

    EACH_TURN(turn, row) {
        uint bits[PIXELS] REGISTERS;
        float column[MASK] REGISTERS, three[3] REGISTERS;
        fetch(bits, PIXELS, 4, in, &a, a.left + turn * PIXELS, a.top + row);
        REPEAT(j, MASK)
            SLIDE(window[j], MASK - 1, PIXELS);
        REPEAT(j, 3)
            SLIDE(responses[j], 2, PIXELS);
        REPEAT(lane, PIXELS) {
            PUSH_COLUMN(column, MASK, lines[turn], lane, to_real(a.in_type, bits[lane]));
            REPEAT(j, MASK)
                window[j][MASK - 1 + lane] = column[j];
        }
        REPEAT(lane, PIXELS) {
            PUSH_COLUMN(three, 3, (lines[turn] + MASK - 1), lane, response_at(window, lane, &a));
            REPEAT(j, 3)
                responses[j][2 + lane] = three[j];
        }
        REPEAT(lane, PIXELS) {
            int x = a.first + (turn - a.lead) * PIXELS + lane, y = row - (a.height - 1);
            float value = responses[1][lane + 1];
            bool is_peak = x >= max(a.first, a.margin) && x < min(a.end, a.in.width - a.margin) &&
                           y >= a.margin && y < a.in.height - a.margin;
            REPEAT(n, 9)
                is_peak &= n == 4 || value > responses[n / 3][lane + n % 3];
            if (is_peak)
                keys[count++] = peak_key(value, x, y, a.in.width);
        }
    }
    WRITE(int, scratch + a.keys) = count;
}
