/* The metadata in a JPEG's markers. */
#include "io/formats/jpeg_parts.h"
#include "io/reader.h"

enum { PER_CENTIMETRE = 2 };

#define SKIPS(data, prefix) sf_skip_prefix(data, prefix, sizeof(prefix))

static void take_density(sf_metadata *metadata, j_decompress_ptr jpeg) {
    double unit = jpeg->density_unit == PER_CENTIMETRE ? 2.54 : 1;
    if (jpeg->X_density && jpeg->Y_density &&
        (jpeg->density_unit || jpeg->X_density != jpeg->Y_density)) {
        metadata->only_aspect = !jpeg->density_unit;
        metadata->density[0] = jpeg->Y_density * unit;
        metadata->density[1] = jpeg->X_density * unit;
    }
}

/* Photoshop's export for the web notes its quality, which is true only of the old pixels. */
static bool tells_only_quality(sf_bytes data) {
    static const char prefix[] = "Ducky\0\1\0\4";
    return sf_skip_prefix(&data, prefix, sizeof prefix - 1) && data.size <= 6;
}

/* What libjpeg or the decoder has read, and previews. */
static bool is_dealt_with(sf_bytes data) {
    return SKIPS(&data, "JFIF") || SKIPS(&data, "JFXX") || SKIPS(&data, "ICC_PROFILE") ||
           SKIPS(&data, "MPF") || SKIPS(&data, SF_JPEG_EXIF) ||
           sf_skip_prefix(&data, "Adobe", strlen("Adobe"));
}

static sfumo_status take_marker(sf_reader *reader, jpeg_saved_marker_ptr marker,
                                sf_bytes *photoshop) {
    sf_metadata *metadata = &reader->image.metadata;
    sf_bytes data = {marker->data, marker->data_length};
    if (marker->marker == JPEG_COM)
        return sf_add_note(metadata, "Comment", data, reader->options.privacy);
    if (SKIPS(&data, SF_JPEG_XMP))
        return sf_read_xmp(metadata, data, reader->options.privacy);
    if (SKIPS(&data, SF_JPEG_PHOTOSHOP))
        return sf_append_bytes(photoshop, data.data, data.size);
    if (!is_dealt_with(data) && !tells_only_quality(data))
        sf_leave_out(metadata, "an APP%d marker", marker->marker - JPEG_APP0);
    return SFUMO_OK;
}

sfumo_status sf_read_jpeg_markers(sf_reader *reader, j_decompress_ptr jpeg) {
    sf_metadata *metadata = &reader->image.metadata;
    sf_free_metadata(metadata);
    metadata->coding = SF_LOSSY;
    take_density(metadata, jpeg);
    unsigned size = 0;
    sf_bytes profile = {0}, photoshop = {0};
    jpeg_read_icc_profile(jpeg, &profile.data, &size);
    profile.size = size;
    sfumo_status status = sf_set_profile(&metadata->colour, profile, jpeg->num_components);
    free(profile.data);
    for (jpeg_saved_marker_ptr at = jpeg->marker_list; at && !status; at = at->next) {
        sf_bytes data = {at->data, at->data_length};
        if (SKIPS(&data, SF_JPEG_EXIF))
            status = sf_read_exif(metadata, data, reader->options.privacy, jpeg->num_components);
    }
    for (jpeg_saved_marker_ptr at = jpeg->marker_list; at && !status; at = at->next)
        status = take_marker(reader, at, &photoshop);
    if (!status)
        status = sf_read_photoshop(metadata, photoshop, reader->options.privacy);
    free(photoshop.data);
    return status;
}
