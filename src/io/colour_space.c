/* Profiles for colour spaces that files give by numbers or codes. */
#include <lcms2.h>
#include <math.h>

#include "io/colour.h"

enum { BT709 = 1, GAMMA_22 = 4, GAMMA_28, BT601, SMPTE240, BT2020_10 = 14, BT2020_12 };
enum { CURVE_POINTS = 1024, DATE_OFFSET = 24 };

#define D65 \
    { 0.3127, 0.3290 }
#define ILLUMINANT_C \
    { 0.310, 0.316 }
#define SRGB_PRIMARIES                \
    {                                 \
        {0.64, 0.33}, {0.30, 0.60}, { \
            0.15, 0.06                \
        }                             \
    }
#define NTSC_PRIMARIES                    \
    {                                     \
        {0.630, 0.340}, {0.310, 0.595}, { \
            0.155, 0.070                  \
        }                                 \
    }
#define P3_PRIMARIES                      \
    {                                     \
        {0.680, 0.320}, {0.265, 0.690}, { \
            0.150, 0.060                  \
        }                                 \
    }

const sf_colour_space sf_srgb = {D65, SRGB_PRIMARIES, .transfer = SF_SRGB_TRANSFER};
const sf_colour_space sf_adobe_rgb = {D65, {{0.64, 0.33}, {0.21, 0.71}, {0.15, 0.06}}, 563 / 256.0};

/* Linear light for a sample from 0 to 1, or NaN for an unknown code. */
static double light_of(const sf_colour_space *space, double sample) {
    sample = space->narrow ? fmin(fmax((255 * sample - 16) / 219, 0), 1) : sample;
    if (space->gamma)
        return pow(sample, space->gamma);
    switch (space->transfer) {
    case BT709:
    case BT601:
    case BT2020_10:
    case BT2020_12: return sample < 0.081 ? sample / 4.5 : pow((sample + 0.099) / 1.099, 1 / 0.45);
    case GAMMA_22: return pow(sample, 2.2);
    case GAMMA_28: return pow(sample, 2.8);
    case SMPTE240: return sample < 0.0912 ? sample / 4 : pow((sample + 0.1115) / 1.1115, 1 / 0.45);
    case SF_LINEAR_TRANSFER: return sample;
    case SF_SRGB_TRANSFER:
        return sample < 0.04045 ? sample / 12.92 : pow((sample + 0.055) / 1.055, 2.4);
    default: return NAN;
    }
}

bool sf_space_of_codes(sf_codes codes, sf_colour_space *space) {
    static const sf_colour_space spaces[] = {
        [1] = {D65, SRGB_PRIMARIES},
        [4] = {ILLUMINANT_C, {{0.67, 0.33}, {0.21, 0.71}, {0.14, 0.08}}},
        [5] = {D65, {{0.64, 0.33}, {0.29, 0.60}, {0.15, 0.06}}},
        [6] = {D65, NTSC_PRIMARIES},
        [7] = {D65, NTSC_PRIMARIES},
        [8] = {ILLUMINANT_C, {{0.681, 0.319}, {0.243, 0.692}, {0.145, 0.049}}},
        [9] = {D65, {{0.708, 0.292}, {0.170, 0.797}, {0.131, 0.046}}},
        [11] = {{0.314, 0.351}, P3_PRIMARIES},
        [12] = {D65, P3_PRIMARIES},
        [22] = {D65, {{0.630, 0.340}, {0.295, 0.605}, {0.155, 0.077}}},
    };
    *space = spaces[codes.primaries < SF_COUNT(spaces) ? codes.primaries : 0];
    space->transfer = codes.transfer;
    space->narrow = codes.narrow;
    return *space->white > 0 && !isnan(light_of(space, 1));
}

/* Writers of PNG say 2.2 when they mean sRGB, and viewers take it so. */
static bool is_srgb(const sf_colour_space *space, int colours) {
    double distance = 0;
    for (int axis = 0; axis < 2 && colours == 3; axis++) {
        distance = fmax(distance, fabs(space->white[axis] - sf_srgb.white[axis]));
        for (int c = 0; c < 3; c++)
            distance = fmax(distance, fabs(space->primaries[c][axis] - sf_srgb.primaries[c][axis]));
    }
    return distance < 0.002 && !space->narrow &&
           (space->gamma ? fabs(space->gamma - 2.2) < 0.025 : space->transfer == SF_SRGB_TRANSFER);
}

/* Closes the profile, which is NULL if its numbers made no sense. */
static sfumo_status save(cmsHPROFILE profile, sf_bytes *saved) {
    static const uint8_t date[12] = {2000 >> 8, 2000 & 255, 0, 1, 0, 1}; /* so that runs agree */
    cmsUInt32Number size = 0;
    if (!profile)
        return SFUMO_OK;
    uint8_t *data = cmsSaveProfileToMem(profile, NULL, &size) ? calloc(size + 1, 1) : NULL;
    bool done = data && cmsSaveProfileToMem(profile, data, &size);
    cmsCloseProfile(profile);
    if (!done) {
        free(data);
        return SF_OUT_OF_MEMORY();
    }
    memcpy(data + DATE_OFFSET, date, sizeof date);
    *saved = (sf_bytes){data, size};
    return SFUMO_OK;
}

static cmsToneCurve *make_curve(const sf_colour_space *space) {
    if (space->gamma || (space->transfer == SF_LINEAR_TRANSFER && !space->narrow))
        return cmsBuildGamma(NULL, space->gamma ? space->gamma : 1);
    cmsUInt16Number points[CURVE_POINTS];
    for (int i = 0; i < CURVE_POINTS; i++)
        points[i] = (cmsUInt16Number)rint(UINT16_MAX * light_of(space, i / (CURVE_POINTS - 1.0)));
    return cmsBuildTabulatedToneCurve16(NULL, CURVE_POINTS, points);
}

/* Frees the curve. Without a space, the profile is grey. */
static sfumo_status make_profile(const sf_colour_space *space, cmsToneCurve *curve,
                                 sf_bytes *saved) {
    if (!curve)
        return SF_OUT_OF_MEMORY();
    cmsHPROFILE profile;
    if (space) {
        const double(*p)[2] = space->primaries;
        profile = cmsCreateRGBProfile(
            &(cmsCIExyY){space->white[0], space->white[1], 1},
            &(cmsCIExyYTRIPLE){{p[0][0], p[0][1], 1}, {p[1][0], p[1][1], 1}, {p[2][0], p[2][1], 1}},
            (cmsToneCurve *[]){curve, curve, curve});
    } else {
        profile = cmsCreateGrayProfile(cmsD50_xyY(), curve);
    }
    cmsFreeToneCurve(curve);
    return save(profile, saved);
}

sfumo_status sf_describe_space(sf_colour *colour, const sf_colour_space *space, int colours) {
    if (is_srgb(space, colours) || !(space->white[1] > 0))
        return SFUMO_OK;
    return make_profile(colours == 3 ? space : NULL, make_curve(space), &colour->profile);
}

sfumo_status sf_set_codes(sf_colour *colour, int primaries, int transfer, int colours) {
    bool has_primaries = primaries && primaries != SF_UNSPECIFIED_CODE,
         has_transfer = transfer && transfer != SF_UNSPECIFIED_CODE,
         is_hdr = transfer == SF_PQ_TRANSFER || transfer == SF_HLG_TRANSFER;
    if (!is_hdr && (colour->profile.size || !(has_primaries || has_transfer)))
        return SFUMO_OK;
    colour->codes = (sf_codes){has_primaries ? primaries : SF_BT709_PRIMARIES,
                               has_transfer ? transfer : SF_SRGB_TRANSFER};
    sf_colour_space space;
    if ((colour->only_codes = !sf_space_of_codes(colour->codes, &space)))
        return SFUMO_OK;
    /* Encoders of video give these codes to pictures in sRGB, and most viewers take them so. */
    if (transfer == BT709 || transfer == BT601 || transfer == BT2020_10 || transfer == BT2020_12)
        space.transfer = SF_SRGB_TRANSFER;
    return sf_describe_space(colour, &space, colours);
}

sfumo_status sf_grey_profile(const sf_bytes *rgb, sf_bytes *grey) {
    float ramp[CURVE_POINTS][3], light[CURVE_POINTS];
    cmsHPROFILE from = cmsOpenProfileFromMem(rgb->data, (cmsUInt32Number)rgb->size);
    cmsHPROFILE to = cmsCreateXYZProfile();
    cmsHTRANSFORM transform = from && to ? cmsCreateTransform(from, TYPE_RGB_FLT, to, TYPE_XYZ_FLT,
                                                              INTENT_RELATIVE_COLORIMETRIC, 0)
                                         : NULL;
    cmsCloseProfile(from);
    cmsCloseProfile(to);
    if (!transform)
        return SFUMO_OK;
    for (int i = 0; i < CURVE_POINTS; i++)
        ramp[i][0] = ramp[i][1] = ramp[i][2] = (float)i / (CURVE_POINTS - 1);
    cmsDoTransform(transform, ramp, ramp, CURVE_POINTS);
    cmsDeleteTransform(transform);
    for (int i = 0; i < CURVE_POINTS; i++)
        light[i] = ramp[i][1];
    return make_profile(NULL, cmsBuildTabulatedToneCurveFloat(NULL, CURVE_POINTS, light), grey);
}
