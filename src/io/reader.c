#include "io/reader.h"

#include <math.h>

#include "io/metadata/geo.h"
#include "os/limits.h"

enum { BATCH_BYTES = 1 << 20 };

sfumo_status sf_reader_open(sf_reader *reader, FILE *stream, const sf_reading *options) {
    *reader = (sf_reader){.sequence = {1}, .page = -1};
    reader->options = options ? *options : reader->options;
    SF_TRY(sf_source_open(&reader->source, stream, SF_HEAD_BYTES));
    SF_TRY(sf_format_of(reader->source.window, &reader->format));
    SF_TRY(sf_source_gather(&reader->source, stream));
    if (!(reader->state = calloc(1, reader->format->decoder->state_size)))
        return SF_OUT_OF_MEMORY();
    SF_TRY(reader->format->decoder->open(reader));
    return reader->sequence.page_count > SF_MAX_PAGES
               ? SF_FAIL(SFUMO_BAD_DATA, "it has more than %d pages", SF_MAX_PAGES)
               : SFUMO_OK;
}

void sf_reader_close(sf_reader *reader) {
    if (reader->state && reader->format->decoder->close)
        reader->format->decoder->close(reader);
    free(reader->state);
    free(reader->source.window.data);
    sf_end_conversion(&reader->conversion);
    sf_free_image(&reader->image);
    *reader = (sf_reader){0};
}

sfumo_status sf_note_damage(sf_reader *reader) {
    if (!reader->options.lenient)
        return SF_FAIL(SFUMO_BAD_DATA, "%s (--lenient reads what is there)", sfumo_error());
    if (!*reader->damage)
        sf_format(reader->damage, sizeof reader->damage, "%s", sfumo_error());
    return SFUMO_OK;
}

sfumo_status sf_store_as(sf_reader *reader, sfumo_type type, int64_t width, int64_t height,
                         int channels) {
    SF_TRY(sf_check_picture(width, height));
    reader->stored = (sf_stored){sfumo_picture(NULL, type, width, height, channels, 0),
                                 .has_alpha = channels == 2 || channels == 4};
    return SFUMO_OK;
}

void sf_set_delay(sf_reader *reader, uint64_t ticks, uint64_t per_second) {
    while (SF_MAX(ticks, per_second) > UINT32_MAX)
        ticks /= 2, per_second /= 2;
    reader->image.delay[0] = (uint32_t)ticks;
    reader->image.delay[1] = (uint32_t)SF_MAX(per_second, 1);
}

static void flip(sfumo_tensor *picture, int axis) {
    picture->offset += (picture->shape[axis] - 1) * picture->strides[axis];
    picture->strides[axis] *= -1;
}

static sfumo_tensor turned_upright(const sfumo_tensor *stored, int orientation) {
    sfumo_tensor upright = *stored;
    for (int axis = 0; axis < 2 && orientation > 4; axis++) {
        upright.shape[axis] = stored->shape[1 - axis];
        upright.strides[axis] = stored->strides[1 - axis];
    }
    int turn = SF_MAX(orientation - 1, 0) % 4;
    if (turn == 1 || turn == 2)
        flip(&upright, 1);
    if (turn >= 2)
        flip(&upright, 0);
    return upright;
}

/* The frames of an animation share their colours, so the first one's conversion serves them all. */
static sfumo_status choose_colours(sf_reader *reader) {
    const sf_stored *stored = &reader->stored;
    sf_colour *colour = &reader->image.metadata.colour;
    int colours = sf_channels(&stored->samples) - stored->has_alpha;
    bool drops_all = reader->options.privacy == SF_KEEP_NONE;
    if (colour->converted)
        return SFUMO_OK;
    sf_end_conversion(&reader->conversion);
    bool is_asked = reader->options.wants_srgb && stored->samples.type <= SFUMO_U16 &&
                    !colour->only_codes && !reader->image.metadata.band_count &&
                    (drops_all || (colours == 3 && colour->profile.size));
    if (stored->model == SF_GREY_OR_RGB && !is_asked)
        return SFUMO_OK;
    reader->conversion =
        (sf_to_srgb){stored->model, stored->samples.type, colours, stored->has_alpha};
    SF_TRY(sf_start_conversion(&reader->conversion, &colour->profile));
    sf_free_colour(colour);
    colour->converted = true;
    if (stored->model != SF_GREY_OR_RGB)
        sf_leave_out(&reader->image.metadata, colours == 4 ? "CMYK inks" : "Lab colours");
    return SFUMO_OK;
}

/* The narrowest type that the stages take and that holds the values. */
static sfumo_type picture_type(sfumo_type type) {
    return type <= SFUMO_F64 || type == SFUMO_C64 ? type : type == SFUMO_S8 ? SFUMO_S16 : SFUMO_F64;
}

static double full_scale(sfumo_type type) {
    return sf_is_float(type) ? 1
                             : ldexp(1, 8 * sf_size_of(type) - (sf_types[type].kind == 'i')) - 1;
}

static sfumo_status describe_picture(sf_reader *reader) {
    const sfumo_tensor *stored = &reader->stored.samples;
    sf_image *image = &reader->image;
    SF_TRY(choose_colours(reader));
    bool keeps_type =
        reader->options.keeps_types || (reader->options.keeps_s32 && stored->type == SFUMO_S32);
    reader->unturned = sfumo_picture(NULL, keeps_type ? stored->type : picture_type(stored->type),
                                     sf_width(stored), sf_height(stored),
                                     sf_channels(stored) - (reader->conversion.colours == 4), 0);
    image->meaning =
        (sf_meaning){.opaque = reader->stored.has_alpha ? full_scale(stored->type) : 0};
    sf_read_no_data(&image->metadata.geo, stored->type, &image->meaning);
    if (reader->options.privacy == SF_KEEP_NONE)
        image->metadata.density[0] = image->metadata.density[1] = 0;
    sf_turn_metadata(&image->metadata, stored);
    return SFUMO_OK;
}

sfumo_status sf_go_to_page(sf_reader *reader, int page) {
    sf_image *image = &reader->image;
    free(image->pixels.data);
    image->pixels.data = NULL;
    reader->page = page;
    reader->row = 0;
    reader->is_cut_short = false;
    if (reader->format->decoder->describe)
        SF_TRY(reader->format->decoder->describe(reader));
    reader->unturned = reader->stored.samples;
    if ((image->is_picture = reader->format->holds != SF_HOLDS_ANY_ARRAY))
        SF_TRY(describe_picture(reader));
    image->pixels = turned_upright(&reader->unturned, image->metadata.orientation);
    return SFUMO_OK;
}

static sfumo_status decode(sf_reader *reader, void *rows, int64_t count) {
    if (reader->options.lenient)
        memset(rows, 0, (size_t)(count * sf_row_bytes(&reader->stored.samples)));
    sfumo_status status =
        reader->is_cut_short ? SFUMO_OK : reader->format->decoder->read_rows(reader, rows, count);
    reader->row += count;
    reader->is_cut_short |= status == SFUMO_BAD_DATA;
    return status == SFUMO_BAD_DATA ? sf_note_damage(reader) : status;
}

static sfumo_status widen(const sf_reader *reader, const char *from, char *to, int64_t samples) {
    sfumo_type narrow = reader->stored.samples.type, wide = reader->unturned.type;
    for (int64_t i = 0; i < samples; i++) {
        double value = sf_load(narrow, from + i * sf_size_of(narrow));
        if (fabs(value) >= 0x1p53)
            return SF_FAIL(SFUMO_BAD_DATA, "its samples reach 2^53, and can only be sliced");
        sf_store(wide, to + i * sf_size_of(wide), value);
    }
    return SFUMO_OK;
}

sfumo_status sf_read_rows(sf_reader *reader, void *rows, int64_t count) {
    const sfumo_tensor *stored = &reader->stored.samples;
    bool converts = sf_converts(&reader->conversion);
    if (!converts && stored->type == reader->unturned.type)
        return decode(reader, rows, count);
    int64_t batch = sf_round_up(sf_ceil_div(BATCH_BYTES, sf_row_bytes(stored)),
                                SF_MAX(reader->stored.band_rows, 1));
    sfumo_tensor decoded = *stored;
    decoded.shape[0] = SF_MIN(batch, count);
    sfumo_status status = sf_allocate_host(&decoded);
    for (int64_t done = 0; done < count && !status; done += batch) {
        char *out = (char *)rows + done * sf_row_bytes(&reader->unturned);
        decoded.shape[0] = SF_MIN(batch, count - done);
        if ((status = decode(reader, decoded.data, decoded.shape[0])))
            break;
        if (converts)
            sf_convert_colours(&reader->conversion, decoded.data, out,
                               decoded.shape[0] * decoded.shape[1]);
        else
            status = widen(reader, decoded.data, out, sf_elements(&decoded));
    }
    free(decoded.data);
    return status;
}

sfumo_status sf_read_page(sf_reader *reader) {
    sf_image *image = &reader->image;
    sfumo_tensor memory = reader->unturned;
    SF_TRY(sf_allocate_host(&memory));
    image->pixels.data = memory.data;
    SF_TRY(sf_read_rows(reader, memory.data, sf_row_count(&memory)));
    if (!image->meaning.opaque || !sf_is_float(reader->stored.samples.type))
        return SFUMO_OK;
    sfumo_tensor alpha = sf_some_channels(memory, sf_channels(&memory) - 1, 1);
    double opaque;
    if (sf_find_white(&alpha, &opaque))
        image->meaning.opaque = opaque;
    return SFUMO_OK;
}

static sfumo_status read_first_page(FILE *stream, sf_image *image) {
    sf_reader reader;
    sfumo_status status = sf_reader_open(&reader, stream, NULL);
    if (!status && !(status = sf_go_to_page(&reader, 0)) && !(status = sf_read_page(&reader))) {
        *image = reader.image;
        reader.image = (sf_image){0};
    }
    sf_reader_close(&reader);
    return status;
}

sfumo_status sf_read_image(const char *path, sf_image *image) {
    FILE *stream;
    *image = (sf_image){0};
    sfumo_status status = sf_input_open(path, &stream);
    if (!status) {
        status = read_first_page(stream, image);
        sf_input_close(stream);
    }
    return status ? SF_BLAME(status, "%s", sf_input_name(path)) : SFUMO_OK;
}
