/* EXIF as libexif holds it, for TIFF, whose own directories have the same tags. */
#pragma once

#include <libexif/exif-data.h>

#include "io/metadata/metadata.h"

/* Gives the metadata an empty `exif`. */
sfumo_status sf_start_exif(sf_metadata *metadata, ExifByteOrder order);

/* `values` are in that order. */
sfumo_status sf_set_exif_tag(ExifContent *directory, int id, int type, sf_bytes values);

/* Takes the orientation, the resolution and the colour space from `exif`, and then drops the tags
 * that `privacy` does not allow. */
sfumo_status sf_digest_exif(sf_metadata *metadata, sf_privacy privacy, int colours);

/* Whether a tag of a TIFF's own directory tells of the picture, and not of how it is stored. */
bool sf_is_descriptive_tag(int id);

/* A copy of the tags that are true of `picture`, or NULL without memory. Unref it. */
ExifData *sf_exif_for(const sf_metadata *metadata, const sfumo_tensor *picture,
                      bool states_density);

/* Blanks each JPEG that lies within the bytes. */
void sf_blank_previews(sf_bytes bytes);
