#include "job/further.h"

#include <stdlib.h>

#include "os/limits.h"

sf_meaning sf_meaning_of(const sf_image *page) {
    sf_meaning meaning = page->meaning;
    meaning.all_opaque =
        meaning.opaque && page->pixels.data && sf_is_all_opaque(&page->pixels, meaning.opaque);
    return meaning;
}

static sfumo_status open_file(struct sf_further_file *file, const char *path,
                              const sf_reading *reading, int page_count) {
    SF_TRY(sf_input_open(path, &file->stream));
    SF_TRY(sf_reader_open(&file->reader, file->stream, reading));
    int count = file->reader.sequence.page_count;
    if (count != 1 && count != page_count)
        return SF_FAIL(
            SFUMO_BAD_DATA,
            page_count == 1
                ? "it has %d pages, where one is needed"
                : "it has %d pages, and the first input %d: a further input needs as many, "
                  "or one for them all",
            count, page_count);
    return SFUMO_OK;
}

sfumo_status sf_open_further(sf_further_inputs *further, const sfumo_graph *graph,
                             const sf_given_input *given, const sf_reading *reading,
                             int page_count) {
    int count = graph->input_count - 1;
    if (!count)
        return SFUMO_OK;
    if (!given)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the input '%s' is missing", graph->input_names[1]);
    if (!(further->files = calloc((size_t)count, sizeof *further->files)))
        return SF_OUT_OF_MEMORY();
    further->given = given;
    further->count = count;
    for (int i = 0; i < count; i++) {
        const char *path = given[i].path;
        sfumo_status status =
            path ? open_file(&further->files[i], path, reading, page_count) : SFUMO_OK;
        if (status)
            return SF_BLAME(status, "%s", sf_input_name(path));
    }
    return SFUMO_OK;
}

void sf_close_further(sf_further_inputs *further) {
    for (int i = 0; i < further->count; i++) {
        sf_reader_close(&further->files[i].reader);
        if (further->files[i].stream)
            sf_input_close(further->files[i].stream);
    }
    free(further->files);
    *further = (sf_further_inputs){0};
}

/* Results get the first input's profile. A picture without one, or a grey one, may be a mask. */
static bool has_other_colours(const sf_image *page, const sf_image *first) {
    const sf_bytes *own = &page->metadata.colour.profile, *other = &first->metadata.colour.profile;
    if (sf_profile_colours(own) != 3 || !first->is_picture || sf_channels(&first->pixels) < 3)
        return false;
    if (own->size == other->size && !memcmp(own->data, other->data, own->size))
        return false;
    return !sf_means_srgb(own) || (other->size && !sf_means_srgb(other));
}

static sfumo_status read_page(sf_reader *reader, const sf_image *first, int page) {
    if (reader->sequence.page_count > 1 || !reader->image.pixels.data) {
        SF_TRY(sf_go_to_page(reader, reader->sequence.page_count > 1 ? page : 0));
        SF_TRY(sf_check_memory((double)sf_packed_size(&reader->image.pixels)));
        SF_TRY(sf_read_page(reader));
    }
    if (has_other_colours(&reader->image, first))
        return SF_FAIL(SFUMO_BAD_DATA, "its colour profile is not the first input's: with "
                                       "--metadata none, both are converted to sRGB");
    return SFUMO_OK;
}

sfumo_status sf_read_further(sf_further_inputs *further, const sf_image *first, int page,
                             sfumo_tensor *inputs, sf_usage *usage) {
    for (int i = 0; i < further->count; i++) {
        const sf_given_input *given = &further->given[i];
        sf_reader *reader = &further->files[i].reader;
        sfumo_status status = given->path ? read_page(reader, first, page) : SFUMO_OK;
        if (status)
            return SF_BLAME(status, "%s", sf_input_name(given->path));
        inputs[i + 1] = given->path ? reader->image.pixels : given->values;
        usage->further[i + 1] = sf_meaning_of(&reader->image);
    }
    return SFUMO_OK;
}
