#include "io/metadata/geo.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "io/metadata/directory.h"

enum { SCALE, TIE_POINTS, MATRIX, RPC, KEYS, KEY_NUMBERS, KEY_TEXTS, GDAL_METADATA, NO_DATA };
enum { RASTER_TYPE_KEY = 1025, PIXEL_IS_POINT = 2, RPC_NUMBERS = 92 };

const sf_geo_tag sf_geo_tags[SF_GEO_TAGS] = {
    [SCALE] = {33550, SF_TAG_DOUBLE},    [TIE_POINTS] = {33922, SF_TAG_DOUBLE},
    [MATRIX] = {34264, SF_TAG_DOUBLE},   [RPC] = {50844, SF_TAG_DOUBLE},
    [KEYS] = {34735, SF_TAG_SHORT},      [KEY_NUMBERS] = {34736, SF_TAG_DOUBLE},
    [KEY_TEXTS] = {34737, SF_TAG_ASCII}, [GDAL_METADATA] = {42112, SF_TAG_ASCII},
    [NO_DATA] = {42113, SF_TAG_ASCII},
};

bool sf_is_on_the_map(const sf_geo *geo) {
    return geo->tags[TIE_POINTS].size || geo->tags[MATRIX].size || geo->tags[RPC].size;
}

void sf_take_off_the_map(sf_geo *geo) {
    for (int i = 0; i < NO_DATA; i++)
        sf_free_bytes(&geo->tags[i]);
}

static double *numbers_of(const sf_bytes *tag, size_t least) {
    return tag->size >= least * sizeof(double) ? (double *)tag->data : NULL;
}

static bool counts_centres(const sf_geo *geo) {
    const uint16_t *keys = (const uint16_t *)geo->tags[KEYS].data;
    for (size_t i = 4; (i + 4) * sizeof *keys <= geo->tags[KEYS].size; i += 4)
        if (keys[i] == RASTER_TYPE_KEY)
            return keys[i + 3] == PIXEL_IS_POINT;
    return false;
}

typedef struct affine {
    double m[2][3];
} affine;

/* The same map, for positions whose 0 lies so far from a pixel's edge. */
static affine counting_from(const sf_geo *geo, double shift) {
    affine map;
    memcpy(map.m, geo->to_stored, sizeof map.m);
    for (int i = 0; i < 2; i++)
        map.m[i][2] += (map.m[i][0] + map.m[i][1] - 1) * shift;
    return map;
}

/* From the stored picture to ours. Each of our axes follows one of its axes. */
static void move_point(const affine *map, double point[2]) {
    const double stored[] = {point[0], point[1]};
    for (int i = 0; i < 2; i++) {
        int axis = map->m[i][0] == 0;
        point[axis] = (stored[i] - map->m[i][2]) / map->m[i][axis];
    }
}

static void move_matrix(const affine *map, double matrix[16]) {
    for (double *row = matrix; row < matrix + 12; row += 4) {
        double x = row[0], y = row[1];
        row[0] = x * map->m[0][0] + y * map->m[1][0];
        row[1] = x * map->m[0][1] + y * map->m[1][1];
        row[3] += x * map->m[0][2] + y * map->m[1][2];
    }
}

/* A scale and a tie point cannot say that the picture is flipped or turned; a matrix can. */
static sfumo_status move_grid(const affine *map, sf_bytes *tags) {
    double *scale = (double *)tags[SCALE].data, *tie = (double *)tags[TIE_POINTS].data;
    double m[16] = {scale[0], [3] = tie[3] - tie[0] * scale[0], [5] = -scale[1],
                    [7] = tie[4] + tie[1] * scale[1], [15] = 1};
    move_matrix(map, m);
    if (map->m[0][0] > 0 && map->m[1][1] > 0) {
        scale[0] = m[0], scale[1] = -m[5];
        tie[0] = tie[1] = 0, tie[3] = m[3], tie[4] = m[7];
        return SFUMO_OK;
    }
    tags[SCALE].size = tags[TIE_POINTS].size = tags[MATRIX].size = 0;
    return sf_append_bytes(&tags[MATRIX], m, sizeof m);
}

/* Rational polynomials give a line and a sample, each times a scale and plus an offset. */
static void move_polynomials(const affine *map, sf_bytes *tag) {
    enum { LINE_OFFSET = 2, LINE_SCALE = 7 };
    double *numbers = numbers_of(tag, RPC_NUMBERS);
    if (!numbers || map->m[0][0] == 0) {
        tag->size = 0;
        return;
    }
    for (int i = 0; i < 2; i++) {
        const double *row = map->m[1 - i];
        numbers[LINE_OFFSET + i] = (numbers[LINE_OFFSET + i] - row[2]) / row[1 - i];
        numbers[LINE_SCALE + i] /= row[1 - i];
    }
}

/* GDAL keeps a band's statistics beside its name, unit and scale, one item on a line. */
static void drop_statistics(sf_bytes *tag) {
    static const char closing[] = "</Item>";
    char *text = (char *)tag->data, *end;
    for (char *at = text; (at = strstr(at, "<Item name=\"STATISTICS_"));) {
        if (!(end = strstr(at, closing)))
            break;
        end += strlen(closing);
        memset(at, ' ', (size_t)(end - at));
    }
}

static bool scan_no_data(const sf_bytes *tag, double *value) {
    const char *at = tag->size ? sf_skip_space((const char *)tag->data) : "";
    const char *word = at + (*at == '-' || *at == '+');
    *value = !strncasecmp(word, "nan", 3) ? NAN : *at == '-' ? -INFINITY : INFINITY;
    return isnan(*value) || !strncasecmp(word, "inf", 3) || sf_scan_number(&at, value);
}

void sf_read_no_data(const sf_geo *geo, sfumo_type type, sf_meaning *meaning) {
    double value;
    if (!scan_no_data(&geo->tags[NO_DATA], &value) ||
        (!sf_is_float(type) && !(value == rint(value))) ||
        (type <= SFUMO_S16 && value != sf_representable(type, value)))
        return;
    /* Many programs write the lowest float with too few digits. */
    bool is_extreme = type == SFUMO_F32 && fabs(fabs(value) / FLT_MAX - 1) < 1e-5;
    meaning->has_no_data = true;
    meaning->no_data = is_extreme          ? copysign(FLT_MAX, value)
                       : type == SFUMO_F32 ? (float)value
                                           : value;
}

void sf_drop_no_data(sf_geo *geo) {
    sf_free_bytes(&geo->tags[NO_DATA]);
}

/* The result may have another no-data value, or none. */
static sfumo_status restate_no_data(const sf_meaning *meaning, sf_bytes *tag) {
    double written;
    if (meaning->has_no_data && scan_no_data(tag, &written) && written == meaning->no_data)
        return SFUMO_OK;
    char text[32];
    int length = sf_format(text, sizeof text, "%.17g", meaning->no_data);
    tag->size = 0;
    return meaning->has_no_data ? sf_append_bytes(tag, text, (size_t)length + 1) : SFUMO_OK;
}

sfumo_status sf_write_geo(const sf_geo *geo, const sf_meaning *meaning,
                          sf_bytes tags[SF_GEO_TAGS]) {
    for (int i = 0; i < SF_GEO_TAGS; i++)
        SF_TRY(sf_append_bytes(&tags[i], geo->tags[i].data, geo->tags[i].size));
    SF_TRY(restate_no_data(meaning, &tags[NO_DATA]));
    drop_statistics(&tags[GDAL_METADATA]);
    affine of_centres = counting_from(geo, 0.5);
    affine map = counts_centres(geo) ? of_centres : counting_from(geo, 0);
    move_polynomials(&of_centres, &tags[RPC]);
    double *ties = numbers_of(&tags[TIE_POINTS], 6), *matrix = numbers_of(&tags[MATRIX], 16);
    if (ties && numbers_of(&tags[SCALE], 2))
        return move_grid(&map, tags);
    if (matrix)
        move_matrix(&map, matrix);
    for (size_t i = 0; ties && (i + 6) * sizeof *ties <= tags[TIE_POINTS].size; i += 6)
        move_point(&map, ties + i);
    return SFUMO_OK;
}
