/* Y'CbCr planes to and from pictures. */
#include "io/yuv_rows.h"

SF_INLINE void decode_row(const converter *c, bool wide, bool as_yuv, int y, void *restrict out) {
    coding k = c->coding;
    const int top = wide ? UINT16_MAX : UINT8_MAX;
    const float gain = as_yuv ? (float)(top + 1) / (float)(k.top + 1) : (float)top / k.white;
    const float black = as_yuv ? 0 : k.black, *u = row(c, 0), *v = row(c, 1);
    const void *luma = read_row(c, wide, y);
    const ptrdiff_t width = c->width;
    if (c->video->grey) {
        for (ptrdiff_t x = 0; x < width; x++)
            put_sample(out, wide, x, (sample_at(luma, wide, x) - black) * gain, 0, top);
        return;
    }
    k.u_blue *= gain, k.u_green *= gain, k.v_green *= gain, k.v_red *= gain;
    const float neutral = as_yuv ? k.neutral * gain : 0;
    for (ptrdiff_t x = 0; x < width; x++) {
        float grey = (sample_at(luma, wide, x) - black) * gain;
        colour pixel =
            as_yuv ? (colour){grey, u[x] * gain, v[x] * gain} : to_rgb(&k, grey, u[x], v[x]);
        put_sample(out, wide, 3 * x, pixel.r, 0, top);
        put_sample(out, wide, 3 * x + 1, pixel.g, neutral, top);
        put_sample(out, wide, 3 * x + 2, pixel.b, neutral, top);
    }
}

VECTORISED static void decode_rows(const converter *c, bool as_yuv, const sfumo_tensor *picture) {
    for (int y = 0; y < sf_height(picture); y++) {
        void *out = samples_of(picture, y);
        if (picture->type == SFUMO_U16)
            as_yuv ? decode_row(c, true, true, y, out) : decode_row(c, true, false, y, out);
        else
            as_yuv ? decode_row(c, false, true, y, out) : decode_row(c, false, false, y, out);
    }
}

sfumo_status sf_planes_to_picture(const sf_planes *planes, bool as_yuv,
                                  const sfumo_tensor *picture) {
    converter c;
    SF_TRY(start(planes, &c));
    decode_rows(&c, as_yuv, picture);
    free(c.rows);
    return SFUMO_OK;
}

/* A plane's sample is the weighted sum of a picture's three channels, plus the bias. */
typedef struct mix {
    float weights[3], bias;
} mix;

/* Each channel's latest three rows take turns. They hold 16 bits, or for a wide picture 32. */
static void *channel_row(const converter *c, int channel, int y) {
    return row(c, 3 + 3 * channel + (int)sf_clamp(y, 0, sf_height(c->planes->plane) - 1) % 3);
}

SF_INLINE int32_t sum_at(const void *sums, bool wide, ptrdiff_t at) {
    return wide ? ((const int32_t *)sums)[at] : ((const uint16_t *)sums)[at];
}

SF_INLINE void put_sum(void *sums, bool wide, ptrdiff_t at, int32_t sum) {
    if (wide)
        ((int32_t *)sums)[at] = sum;
    else
        ((uint16_t *)sums)[at] = (uint16_t)sum;
}

/* A weighted mean of three bytes in 256ths, which fit 16 bits. The weights are in 65536ths. */
typedef struct byte_mix {
    uint16_t weights[3], bias;
} byte_mix;

SF_INLINE uint16_t weigh(int byte, uint16_t weight) {
    return (uint16_t)((uint32_t)(uint16_t)(byte << 8) * weight >> 16);
}

/* Parts a row's channels. Given `mean`, it also writes 8-bit luma. */
SF_INLINE void split_row(const void *restrict in, bool wide, ptrdiff_t channels, ptrdiff_t width,
                         void *restrict first, void *restrict second, void *restrict third,
                         const byte_mix *mean, uint8_t *restrict luma) {
    const byte_mix m = mean ? *mean : (byte_mix){0};
    for (ptrdiff_t x = 0, next = channels > 1; x < width; x++) {
        int a = level_at(in, wide, channels * x), b = level_at(in, wide, channels * x + next),
            c = level_at(in, wide, channels * x + 2 * next);
        put_sum(first, wide, x, a), put_sum(second, wide, x, b), put_sum(third, wide, x, c);
        uint16_t sum =
            m.bias + weigh(a, m.weights[0]) + weigh(b, m.weights[1]) + weigh(c, m.weights[2]);
        if (mean)
            luma[x] = (uint8_t)(sum >> 8);
    }
}

/* `unit` is what a sum of 1 is worth. */
SF_INLINE void write_row(const converter *c, bool wide, int plane, int y, void *const rows[3],
                         const mix *mix, float unit) {
    const float u = mix->weights[0] * unit, v = mix->weights[1] * unit, w = mix->weights[2] * unit;
    const float bias = mix->bias;
    const void *first = rows[0], *second = rows[1], *third = rows[2];
    const ptrdiff_t width = sf_width(&c->planes->plane[plane]);
    const int top = c->coding.top;
    void *restrict samples = samples_of(&c->planes->plane[plane], y);
    for (ptrdiff_t x = 0; x < width; x++) {
        float value = u * (float)sum_at(first, wide, x) + v * (float)sum_at(second, wide, x) +
                      w * (float)sum_at(third, wide, x) + bias;
        if (top > UINT8_MAX)
            put_sample(samples, true, x, value, 0, top);
        else
            put_sample(samples, false, x, value, 0, UINT8_MAX);
    }
}

/* Brings a channel to the chroma's size at row `y`, in 16ths. Halving weighs a cosited sample's
 * neighbours 1 2 1, and otherwise the two that it lies between. */
SF_INLINE void halve(const converter *c, bool wide, int channel, int y, void *restrict out) {
    const sf_y4m *video = c->video;
    const void *above = channel_row(c, channel, y - 1), *here = channel_row(c, channel, y),
               *below = channel_row(c, channel, y + 1);
    const ptrdiff_t width = c->width, count = sf_width(&c->planes->plane[1]);
    const uint16_t whole = video->halved[1] ? 4 : 16,
                   before = video->halved[0] && video->cosited[0];
    const uint16_t after = video->halved[0] ? (uint16_t)(4 * c->planes->site) + before : 0;
    const uint16_t middle = whole - before - after;
    void *restrict line = video->halved[1] ? row(c, 12) : out;
    for (ptrdiff_t x = 0; !before && x < width; x++)
        put_sum(line, wide, x, middle * sum_at(here, wide, x) + after * sum_at(below, wide, x));
    for (ptrdiff_t x = 0; before && x < width; x++)
        put_sum(line, wide, x,
                before * sum_at(above, wide, x) + middle * sum_at(here, wide, x) +
                    after * sum_at(below, wide, x));
    if (!video->halved[1])
        return;
    put_sum(line, wide, -1, sum_at(line, wide, 0));
    put_sum(line, wide, width, sum_at(line, wide, width - 1));
    if (video->cosited[1])
        for (ptrdiff_t x = 0; x < count; x++)
            put_sum(out, wide, x,
                    sum_at(line, wide, 2 * x - 1) + 2 * sum_at(line, wide, 2 * x) +
                        sum_at(line, wide, 2 * x + 1));
    else
        for (ptrdiff_t x = 0; x < count; x++)
            put_sum(out, wide, x, 2 * (sum_at(line, wide, 2 * x) + sum_at(line, wide, 2 * x + 1)));
}

SF_INLINE void encode_row(const converter *c, bool wide, const sfumo_tensor *picture, int y,
                          const mix mixes[3], const byte_mix *mean) {
    void *rows[] = {channel_row(c, 0, y), channel_row(c, 1, y), channel_row(c, 2, y)};
    void *in = samples_of(picture, y), *luma = samples_of(c->planes->plane, y);
    if (sf_channels(picture) == 1)
        split_row(in, wide, 1, c->width, rows[0], rows[1], rows[2], mean, luma);
    else
        split_row(in, wide, 3, c->width, rows[0], rows[1], rows[2], mean, luma);
    if (!mean)
        write_row(c, wide, 0, y, rows, mixes, 1);

    const int halved = c->video->halved[0];
    if (c->video->grey || y >> halved >= sf_height(&c->planes->plane[1]) ||
        (halved && y % 2 == 0 && y < sf_height(picture) - 1))
        return;
    for (int channel = 0; channel < 3; channel++)
        halve(c, wide, channel, y >> halved << halved, rows[channel] = row(c, channel));
    for (int plane = 1; plane < 3; plane++)
        write_row(c, wide, plane, y >> halved, rows, &mixes[plane], 1.0f / 16);
}

VECTORISED static void encode_rows(const converter *c, const sfumo_tensor *picture,
                                   const mix mixes[3], bool luma_is_mean) {
    /* The bias rounds, and makes up for what the three products drop. */
    byte_mix mean = {.bias = luma_is_mean ? (uint16_t)(256 * mixes->bias + 130) : 0};
    for (int i = 0; i < 3; i++)
        mean.weights[i] = (uint16_t)sf_clamp(lrintf(65536 * mixes->weights[i]), 0, UINT16_MAX);
    for (int y = 0; y < sf_height(picture); y++) {
        if (picture->type == SFUMO_U16)
            encode_row(c, true, picture, y, mixes, NULL);
        else if (luma_is_mean)
            encode_row(c, false, picture, y, mixes, &mean);
        else
            encode_row(c, false, picture, y, mixes, NULL);
    }
}

sfumo_status sf_picture_to_planes(const sfumo_tensor *picture, bool as_yuv, sf_matrix matrix,
                                  const sf_planes *planes) {
    converter c;
    SF_TRY(start(planes, &c));
    const coding *k = &c.coding, from = coding_of(planes->video, matrix);
    const float top = (float)sf_types[picture->type].high;
    const float step = as_yuv ? (float)(k->top + 1) / (top + 1) : k->white / top;
    mix mixes[3] = {{.bias = as_yuv ? 0 : k->black}, {.bias = k->neutral}, {.bias = k->neutral}};
    for (int channel = 0; channel < 3; channel++) {
        colour unit = {channel == 0, channel == 1, channel == 2};
        float yuv[3];
        from_rgb(k, as_yuv ? to_rgb(&from, unit.r, unit.g, unit.b) : unit, yuv);
        for (int plane = 0; plane < 3; plane++) {
            mixes[plane].weights[channel] = yuv[plane] * step;
            mixes[plane].bias -= as_yuv && channel ? yuv[plane] * k->neutral : 0;
        }
    }
    encode_rows(&c, picture, mixes,
                k->top == UINT8_MAX && (!as_yuv || matrix == planes->video->matrix));
    free(c.rows);
    return SFUMO_OK;
}
