/* The HEIC decoder. libheif joins the tiles, crops and turns the picture, and converts it to RGB.
 */
#include <libheif/heif.h>
#include <math.h>

#include "io/formats/boxes.h"
#include "io/module.h"
#include "os/limits.h"

#if LIBHEIF_HAVE_VERSION(1, 19, 0)
#define NEWER_FUNCTIONS(X) X(heif_context_get_security_limits)
#else
#define NEWER_FUNCTIONS(X)
#endif

/* clang-format off */
#define FUNCTIONS(X)                                                                              \
    X(heif_init) X(heif_context_alloc) X(heif_context_free)                                       \
    X(heif_context_read_from_memory_without_copy) X(heif_context_set_max_decoding_threads)        \
    X(heif_context_get_number_of_top_level_images) X(heif_context_get_primary_image_ID)           \
    X(heif_context_get_list_of_top_level_image_IDs) X(heif_context_get_image_handle)              \
    X(heif_image_handle_release) X(heif_image_handle_get_width) X(heif_image_handle_get_height)   \
    X(heif_image_handle_has_alpha_channel) X(heif_image_handle_is_premultiplied_alpha)            \
    X(heif_image_handle_get_luma_bits_per_pixel) X(heif_image_handle_get_metadata)                \
    X(heif_image_handle_get_list_of_metadata_block_IDs) X(heif_image_handle_get_metadata_size)    \
    X(heif_image_handle_get_metadata_content_type) X(heif_image_handle_get_raw_color_profile)     \
    X(heif_image_handle_get_raw_color_profile_size) X(heif_image_handle_get_nclx_color_profile)   \
    X(heif_nclx_color_profile_free) X(heif_decode_image) X(heif_image_release)                    \
    X(heif_image_get_width) X(heif_image_get_height) X(heif_image_get_bits_per_pixel_range)       \
    X(heif_image_get_plane_readonly) X(heif_context_get_primary_image_handle) NEWER_FUNCTIONS(X)
/* clang-format on */

static struct { FUNCTIONS(SF_MODULE_POINTER) } heif;

/* It finds the decoders that are plugins. */
static void start(void) {
    heif.heif_init(NULL);
}

static sf_module module = SF_MODULE("HEIC", SF_HEIC_FILES, FUNCTIONS, &heif, start);

enum { MOST_BLOCKS = 16 };

typedef struct heic_file {
    sf_bytes bytes;
    struct heif_context *context;
    heif_item_id *pages;
    struct heif_image_handle *handle;
} heic_file;

static sfumo_status status_of(struct heif_error error) {
    if (!error.code)
        return SFUMO_OK;
    if (error.code == heif_error_Plugin_loading_error ||
        error.subcode == heif_suberror_Unsupported_codec)
        return SF_FAIL(SFUMO_IO_ERROR,
                       "libheif has no decoder for it: install its plugin for libde265");
    return SF_FAIL(SFUMO_BAD_DATA, "cannot read HEIC: %.*s", (int)strcspn(error.message, "\n"),
                   error.message);
}

#define CHECK(call) SF_TRY(status_of(heif.call))

/* The primary picture comes first. Thumbnails, depth and gain maps are not at the top level. */
static sfumo_status find_pages(sf_reader *reader) {
    heic_file *file = reader->state;
    heif_item_id primary;
    CHECK(heif_context_get_primary_image_ID(file->context, &primary));
    int count = heif.heif_context_get_number_of_top_level_images(file->context), kept = 1;
    if (!(file->pages = calloc((size_t)count + 1, sizeof primary)))
        return SF_OUT_OF_MEMORY();
    *file->pages = primary;
    heif.heif_context_get_list_of_top_level_image_IDs(file->context, file->pages + 1, count);
    for (int i = 1; i <= count; i++)
        if (file->pages[i] != primary)
            file->pages[kept++] = file->pages[i];
    reader->sequence.page_count = kept;
    return SFUMO_OK;
}

/* libheif's own would refuse a phone's photograph of 200 megapixels. */
static void lift_limits(const struct heif_context *context) {
#if LIBHEIF_HAVE_VERSION(1, 19, 0)
    struct heif_security_limits *limits = heif.heif_context_get_security_limits(context);
    limits->max_memory_block_size =
        SF_MAX(limits->max_memory_block_size, (uint64_t)sf_free_memory());
#else
    (void)context;
#endif
}

static sfumo_status open_heic(sf_reader *reader) {
    heic_file *file = reader->state;
    SF_TRY(sf_load_boxes(reader, &file->bytes));
    if (sf_find_box(file->bytes, "moov").whole.size)
        SF_TRY(
            SF_DAMAGE(reader, "it holds a sequence in HEVC, of which sfumo reads only the still"));
    if (!LIBHEIF_HAVE_VERSION(1, 18, 0))
        sf_reword_heic(file->bytes);
    SF_TRY(sf_load_module(&module));
    if (!(file->context = heif.heif_context_alloc()))
        return SF_OUT_OF_MEMORY();
    lift_limits(file->context);
    int threads = reader->options.threads;
    heif.heif_context_set_max_decoding_threads(file->context, threads > 1 ? threads : 0);
    CHECK(heif_context_read_from_memory_without_copy(file->context, file->bytes.data,
                                                     file->bytes.size, NULL));
    return find_pages(reader);
}

/* The first block of that type; and of XMP, if the type is "mime". Free it after a failure too. */
static sfumo_status load_block(const struct heif_image_handle *handle, const char *type,
                               sf_bytes *block) {
    heif_item_id ids[MOST_BLOCKS];
    int count =
        heif.heif_image_handle_get_list_of_metadata_block_IDs(handle, type, ids, MOST_BLOCKS);
    for (int i = 0; i < count; i++) {
        size_t size = heif.heif_image_handle_get_metadata_size(handle, ids[i]);
        const char *content = heif.heif_image_handle_get_metadata_content_type(handle, ids[i]);
        if (!size || size > SF_MAX_METADATA_BYTES ||
            (!strcmp(type, "mime") && strcmp(content, "application/rdf+xml") != 0))
            continue;
        *block = (sf_bytes){calloc(size + 1, 1), size};
        return block->data
                   ? status_of(heif.heif_image_handle_get_metadata(handle, ids[i], block->data))
                   : SF_OUT_OF_MEMORY();
    }
    return SFUMO_OK;
}

static sfumo_status read_colour(const struct heif_image_handle *handle, sf_colour *colour) {
    size_t size = heif.heif_image_handle_get_raw_color_profile_size(handle);
    sf_bytes profile = {malloc(size + 1), size};
    sfumo_status status = profile.data ? SFUMO_OK : SF_OUT_OF_MEMORY();
    if (!status && size && !heif.heif_image_handle_get_raw_color_profile(handle, profile.data).code)
        status = sf_set_profile(colour, profile, 3);
    free(profile.data);
    struct heif_color_profile_nclx *codes;
    if (status || heif.heif_image_handle_get_nclx_color_profile(handle, &codes).code)
        return status;
    status =
        sf_set_codes(colour, (int)codes->color_primaries, (int)codes->transfer_characteristics, 3);
    heif.heif_nclx_color_profile_free(codes);
    return status;
}

static sfumo_status describe(sf_reader *reader) {
    heic_file *file = reader->state;
    sf_metadata *metadata = &reader->image.metadata;
    heif.heif_image_handle_release(file->handle);
    file->handle = NULL;
    if (reader->page)
        CHECK(
            heif_context_get_image_handle(file->context, file->pages[reader->page], &file->handle));
    else
        CHECK(heif_context_get_primary_image_handle(file->context, &file->handle));
    const struct heif_image_handle *handle = file->handle;
    sf_free_metadata(metadata);
    metadata->coding = SF_LOSSY;
    metadata->bits = heif.heif_image_handle_get_luma_bits_per_pixel(handle);
    SF_TRY(sf_store_as(reader, metadata->bits > 8 ? SFUMO_U16 : SFUMO_U8,
                       heif.heif_image_handle_get_width(handle),
                       heif.heif_image_handle_get_height(handle),
                       heif.heif_image_handle_has_alpha_channel(handle) ? 4 : 3));
    reader->stored.band_rows = sf_height(&reader->stored.samples);
    SF_TRY(read_colour(handle, &metadata->colour));
    sf_bytes exif = {0}, xmp = {0};
    sfumo_status status = load_block(handle, "Exif", &exif);
    if (!status && !(status = load_block(handle, "mime", &xmp)))
        status = sf_read_boxed_metadata(reader, exif, xmp, 1);
    free(exif.data);
    free(xmp.data);
    return status;
}

static sfumo_status copy_pixels(const struct heif_image *image, const sfumo_tensor *page) {
    const enum heif_channel all = heif_channel_interleaved;
    int stride, bits = heif.heif_image_get_bits_per_pixel_range(image, all);
    const uint8_t *in = heif.heif_image_get_plane_readonly(image, all, &stride);
    int64_t size = sf_row_bytes(page);
    if (!in || stride < size || heif.heif_image_get_width(image, all) != sf_width(page) ||
        heif.heif_image_get_height(image, all) != sf_height(page))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "damaged HEIC: its pixels are not of the size that it states");
    float scale = UINT16_MAX / (ldexpf(1, bits) - 1);
    for (int y = 0; y < sf_height(page); y++, in += stride) {
        uint16_t *out = memcpy(sf_sample_at(page, 0, y, 0), in, (size_t)size);
        for (int64_t i = 0; page->type == SFUMO_U16 && i < size / 2; i++)
            out[i] = (uint16_t)SF_MIN((int)((float)out[i] * scale + 0.5f), UINT16_MAX);
    }
    return SFUMO_OK;
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    (void)count;
    static const enum heif_chroma layouts[2][2] = {
        {heif_chroma_interleaved_RGB, heif_chroma_interleaved_RGBA},
        {heif_chroma_interleaved_RRGGBB_LE, heif_chroma_interleaved_RRGGBBAA_LE}};
    const heic_file *file = reader->state;
    sfumo_tensor page = reader->stored.samples;
    page.data = rows;
    SF_TRY(sf_check_memory(4.0 * (double)sf_packed_size(&page)));
    struct heif_image *image;
    CHECK(heif_decode_image(file->handle, &image, heif_colorspace_RGB,
                            layouts[page.type == SFUMO_U16][reader->stored.has_alpha], NULL));
    sfumo_status status = copy_pixels(image, &page);
    heif.heif_image_release(image);
    if (!status && reader->stored.has_alpha &&
        heif.heif_image_handle_is_premultiplied_alpha(file->handle))
        sf_unpremultiply(&page);
    return status;
}

static void close_heic(sf_reader *reader) {
    heic_file *file = reader->state;
    if (file->context) {
        heif.heif_image_handle_release(file->handle);
        heif.heif_context_free(file->context);
    }
    free(file->pages);
    free(file->bytes.data);
}

const sf_decoder sf_heic_decoder = {sizeof(heic_file), open_heic, describe, read_rows, close_heic};
