/* Any convolution, in f32. A team of SPLIT threads takes 4 positions of one plane of sums, and each
 * of its threads some of the taps and input planes, so even a dense layer keeps a GPU busy.
 *
 * The weights are [plane of sums][input % 8][tap][input plane][output]. */
#define ITEMS (TAPS * IN_PLANES)
#define TEAMS (THREADS / SPLIT)

typedef struct place {
    int n, y, x;
} place;

INLINE place place_of(const sf_gpu_layer *layer, long index) {
    int area = layer->count[Y] * layer->count[X];
    place at;
    at.n = index < area ? 0 : (int)(index / area);
    int rest = (int)(index - (long)at.n * area);
    at.y = rest / layer->count[X];
    at.x = rest - at.y * layer->count[X];
    return at;
}

KERNEL {
    SHARED float parts[4 * 8][THREADS + 1];
    int plane = BLOCK_Y, sum = 8 * plane;
    long first = (long)BLOCK_X * TEAMS * 4,
         last = (long)LAYER.count[N] * LAYER.count[Y] * LAYER.count[X] - 1;
    place places[4];
    float totals[4][8], v[4][8], w[8];
    REPEAT(p, 4) {
        places[p] = place_of(&LAYER, min(first + p * TEAMS + THREAD / SPLIT, last));
        REPEAT(o, 8)
            totals[p][o] = 0;
    }
    for (int item = THREAD % SPLIT; item < ITEMS; item += SPLIT) {
        int tap = item / IN_PLANES;
        REPEAT(p, 4)
            read_input(in, &LAYER, places[p].n, item % IN_PLANES,
                       places[p].y * STRIDE_Y + tap / TAPS_X * DILATION_Y,
                       places[p].x * STRIDE_X + tap % TAPS_X * DILATION_X, v[p]);
        REPEAT(c, DEPTH) {
            read_floats(WEIGHTS + (((long)plane * DEPTH + c) * ITEMS + item) * 32, w, 8);
            REPEAT(p, 4)
                REPEAT(o, 8)
                    totals[p][o] = MULTIPLY_ADD(v[p][c], w[o], totals[p][o]);
        }
    }

    REPEAT(i, 4 * 8)
        parts[i][THREAD] = totals[i / 8][i % 8];
    BARRIER();
    for (int at = THREAD; at < 4 * 8 * TEAMS; at += THREADS) {
        LOCAL float *team = &parts[at % 32][at / 32 * SPLIT];
        float total = team[0];
        for (int i = 1; i < SPLIT; i++)
            total += team[i];
        team[0] = total;
    }
    BARRIER();
    for (int at = THREAD; at < 4 * TEAMS && first + at <= last; at += THREADS) {
        place there = place_of(&LAYER, first + at);
        read_floats(BIASES + 4 * sum, v[0], 8);
        operands got;
        fetch_operands(&got, scratch, &LAYER, there.n, there.y, there.x, sum, 8);
        REPEAT(o, 8)
            v[0][o] += parts[at / TEAMS * 8 + o][at % TEAMS * SPLIT];
        let_out(out, constants, alarms, &LAYER, there.n, there.y, there.x, sum, v[0], &got, 8);
    }
}
