#include "io/colour.h"

#include <lcms2.h>
#include <math.h>

#include "base/meaning.h"

enum { SPACE_OFFSET = 16, HEADER_BYTES = 128, BATCH = 1024 };

void sf_free_colour(sf_colour *colour) {
    free(colour->profile.data);
    free(colour->png_chunks.data);
    *colour = (sf_colour){0};
}

int sf_profile_colours(const sf_bytes *profile) {
    static const char *const spaces[] = {[1] = "GRAY", [3] = "RGB ", [4] = "CMYK"};
    for (int n = 1; n < SF_COUNT(spaces) && profile->size >= HEADER_BYTES; n++)
        if (spaces[n] && !memcmp(profile->data + SPACE_OFFSET, spaces[n], 4))
            return n;
    return 0;
}

sfumo_status sf_set_profile(sf_colour *colour, sf_bytes profile, int colours) {
    return colour->profile.size || sf_profile_colours(&profile) != colours
               ? SFUMO_OK
               : sf_append_bytes(&colour->profile, profile.data, profile.size);
}

static cmsHPROFILE open_srgb(int colours) {
    cmsHPROFILE srgb = cmsCreate_sRGBProfile();
    if (!srgb || colours > 1)
        return srgb;
    cmsHPROFILE grey = cmsCreateGrayProfile(cmsD50_xyY(), cmsReadTag(srgb, cmsSigGreenTRCTag));
    cmsCloseProfile(srgb);
    return grey;
}

static cmsHPROFILE open_profile(const sf_bytes *profile) {
    return cmsOpenProfileFromMem(profile->data, (cmsUInt32Number)profile->size);
}

static cmsUInt32Number layout_of(int colours, bool has_alpha, int sample_size) {
    static const int spaces[] = {[1] = PT_GRAY, [3] = PT_RGB, [4] = PT_CMYK};
    return COLORSPACE_SH(spaces[colours]) | CHANNELS_SH(colours) | EXTRA_SH(has_alpha) |
           BYTES_SH(sample_size);
}

/* Closes both profiles. */
static cmsHTRANSFORM join(cmsHPROFILE from, cmsUInt32Number from_layout, cmsHPROFILE to,
                          cmsUInt32Number to_layout, cmsUInt32Number flags) {
    cmsHTRANSFORM transform =
        from && to ? cmsCreateTransform(from, from_layout, to, to_layout, INTENT_PERCEPTUAL, flags)
                   : NULL;
    cmsCloseProfile(from);
    cmsCloseProfile(to);
    return transform;
}

void sf_colour_from_srgb(const sf_bytes *profile, double colour[3]) {
    int colours = sf_profile_colours(profile);
    cmsHTRANSFORM transform = colours ? join(open_srgb(3), TYPE_RGB_DBL, open_profile(profile),
                                             colours == 1 ? TYPE_GRAY_DBL : TYPE_RGB_DBL, 0)
                                      : NULL;
    if (!transform)
        return;
    cmsDoTransform(transform, colour, colour, 1);
    cmsDeleteTransform(transform);
    for (int c = 0; c < 3; c++)
        colour[c] = fmin(fmax(colour[c < colours ? c : 0], 0), 1);
}

typedef struct light_rows {
    cmsHTRANSFORM transform;
    const sfumo_tensor *light, *picture;
} light_rows;

static void convert_light_row(void *context, int64_t y, int worker) {
    (void)worker;
    const light_rows *rows = context;
    const sfumo_tensor *picture = rows->picture;
    float *in = (float *)sf_sample_at(rows->light, 0, y, 0);
    char *out = sf_sample_at(picture, 0, y, 0);
    cmsDoTransform(rows->transform, in, in, (cmsUInt32Number)sf_width(picture));
    for (int64_t i = (int64_t)sf_width(picture) * sf_channels(picture); i--;)
        sf_store(picture->type, out + i * sf_size_of(picture->type),
                 in[i] * sf_natural_white(picture->type));
}

static cmsHPROFILE open_linear_srgb(int colours) {
    static const cmsTagSignature curves[] = {cmsSigGrayTRCTag, cmsSigRedTRCTag, cmsSigGreenTRCTag,
                                             cmsSigBlueTRCTag};
    cmsToneCurve *line = cmsBuildGamma(NULL, 1);
    cmsHPROFILE profile = line ? open_srgb(colours) : NULL;
    for (int c = 0; c < colours && profile; c++)
        cmsWriteTag(profile, curves[c + (colours > 1)], line);
    cmsFreeToneCurve(line);
    return profile;
}

sfumo_status sf_convert_light(const sfumo_tensor *light, const sf_bytes *profile,
                              sf_thread_pool *pool, const sfumo_tensor *picture) {
    int colours = sf_channels(light) < 3 ? 1 : 3;
    cmsUInt32Number layout = FLOAT_SH(1) | layout_of(colours, sf_channels(light) > colours, 4);
    cmsHPROFILE from = open_linear_srgb(colours), to = open_profile(profile);
    light_rows rows = {
        from && to ? cmsCreateTransform(from, layout, to, layout, INTENT_RELATIVE_COLORIMETRIC, 0)
                   : NULL,
        light, picture};
    cmsCloseProfile(from);
    cmsCloseProfile(to);
    if (!rows.transform)
        return SF_FAIL(SFUMO_BAD_DATA, "its colours cannot be converted to its own profile");
    sf_thread_pool_run(pool, sf_height(picture), convert_light_row, &rows);
    cmsDeleteTransform(rows.transform);
    return SFUMO_OK;
}

/* The many profiles that only say sRGB differ from each other by their rounding. */
bool sf_means_srgb(const sf_bytes *profile) {
    enum { STEPS = 6, PROBES = STEPS * STEPS * STEPS + 256 };
    int colours = sf_profile_colours(profile);
    if (!colours || colours == 4)
        return !colours;
    uint8_t probes[PROBES][3], shown[PROBES][3];
    for (int i = 0; i < PROBES; i++)
        for (int c = 0, digits = i - 256; c < 3; c++, digits /= STEPS)
            probes[i][c] = (uint8_t)(i < 256 ? i : 30 + digits % STEPS * 40);
    cmsUInt32Number layout = layout_of(colours, false, 1);
    cmsHTRANSFORM transform =
        join(open_profile(profile), layout, open_srgb(colours), layout, cmsFLAGS_NOOPTIMIZE);
    if (!transform)
        return true;
    cmsDoTransform(transform, probes, shown, 3 * PROBES / (cmsUInt32Number)colours);
    cmsDeleteTransform(transform);
    for (int i = 0; i < 3 * PROBES; i++)
        if (abs(probes[i / 3][i % 3] - shown[i / 3][i % 3]) > 1)
            return false;
    return true;
}

static bool is_lab(const sf_to_srgb *conversion) {
    return conversion->model == SF_CIELAB || conversion->model == SF_ICCLAB;
}

sfumo_status sf_start_conversion(sf_to_srgb *conversion, const sf_bytes *profile) {
    int size = sf_size_of(conversion->type), colours = SF_MIN(conversion->colours, 3);
    cmsUInt32Number to = layout_of(colours, conversion->has_alpha, size);
    cmsUInt32Number from = layout_of(conversion->colours, conversion->has_alpha, size) |
                           FLAVOR_SH(conversion->model == SF_INVERTED_CMYK);
    /* Little CMS would put a coarse table in place of the curves, which shows in the shadows. */
    cmsUInt32Number flags = conversion->colours == 4 ? cmsFLAGS_HIGHRESPRECALC
                            : size > 1               ? cmsFLAGS_NOOPTIMIZE
                                                     : 0;
    conversion->transform = NULL;
    if (is_lab(conversion)) {
        conversion->transform =
            join(cmsCreateLab4Profile(NULL), TYPE_Lab_FLT, open_srgb(3), to, cmsFLAGS_NOOPTIMIZE);
        return conversion->transform ? SFUMO_OK : SF_OUT_OF_MEMORY();
    }
    if (!sf_means_srgb(profile))
        conversion->transform = join(open_profile(profile), from, open_srgb(colours), to, flags);
    return SFUMO_OK;
}

void sf_end_conversion(sf_to_srgb *conversion) {
    if (conversion->transform)
        cmsDeleteTransform(conversion->transform);
    *conversion = (sf_to_srgb){0};
}

static uint32_t get(const void *samples, int64_t index, bool wide) {
    return wide ? ((const uint16_t *)samples)[index] : ((const uint8_t *)samples)[index];
}

static void put(void *samples, int64_t index, bool wide, uint32_t value) {
    if (wide)
        ((uint16_t *)samples)[index] = (uint16_t)value;
    else
        ((uint8_t *)samples)[index] = (uint8_t)value;
}

/* Without a profile, each ink takes away its share of one primary, and black of all three. */
SF_INLINE void mix_inks(const sf_to_srgb *conversion, bool wide, const void *from, void *to,
                        int64_t pixels) {
    uint32_t white = wide ? UINT16_MAX : UINT8_MAX, flip = conversion->model == SF_CMYK ? white : 0;
    for (int64_t i = 0, step = 4 + conversion->has_alpha; i < pixels; i++) {
        uint32_t light = get(from, i * step + 3, wide) ^ flip;
        for (int c = 0; c < 3; c++)
            put(to, i * (step - 1) + c, wide,
                ((get(from, i * step + c, wide) ^ flip) * light + white / 2) / white);
    }
}

static void decode_lab(const sf_to_srgb *conversion, const void *from, float (*lab)[3], int count) {
    bool wide = conversion->type == SFUMO_U16, is_icc = conversion->model == SF_ICCLAB;
    float lightest = !wide ? 255 : is_icc ? 65280 : 65535, unit = wide ? 256 : 1;
    uint32_t sign = is_icc ? 0 : wide ? 0x8000 : 0x80;
    for (int64_t i = 0, step = 3 + conversion->has_alpha; i < count; i++) {
        lab[i][0] = 100 * (float)get(from, i * step, wide) / lightest;
        for (int c = 1; c < 3; c++)
            lab[i][c] = (float)(get(from, i * step + c, wide) ^ sign) / unit - 128;
    }
}

void sf_convert_colours(const sf_to_srgb *conversion, const void *from, void *to, int64_t pixels) {
    bool wide = conversion->type == SFUMO_U16;
    int64_t in = conversion->colours + conversion->has_alpha, size = sf_size_of(conversion->type),
            out = in - (conversion->colours == 4);
    for (int64_t first = 0; first < pixels; first += BATCH) {
        int count = (int)SF_MIN(BATCH, pixels - first);
        const void *source = (const char *)from + first * in * size;
        void *target = (char *)to + first * out * size;
        float lab[BATCH][3];
        if (is_lab(conversion))
            decode_lab(conversion, source, lab, count);
        if (conversion->transform)
            cmsDoTransform(conversion->transform, is_lab(conversion) ? lab : source, target,
                           (cmsUInt32Number)count);
        else if (wide)
            mix_inks(conversion, true, source, target, count);
        else
            mix_inks(conversion, false, source, target, count);
        for (int i = 1; i <= count && conversion->has_alpha; i++)
            put(target, i * out - 1, wide, get(source, i * in - 1, wide));
    }
}
