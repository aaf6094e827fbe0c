#include "io/metadata/metadata.h"

#include <libexif/exif-data.h>
#include <math.h>

void sf_free_metadata(sf_metadata *metadata) {
    sf_free_colour(&metadata->colour);
    exif_data_unref(metadata->exif);
    const sf_bytes blocks[] = {metadata->whole_exif, metadata->xmp,   metadata->iptc,
                               metadata->photoshop,  metadata->notes, metadata->stack};
    for (int i = 0; i < SF_COUNT(blocks); i++)
        free(blocks[i].data);
    for (int i = 0; i < SF_GEO_TAGS; i++)
        free(metadata->geo.tags[i].data);
    *metadata = (sf_metadata){0};
}

void sf_leave_out(sf_metadata *metadata, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!*metadata->left_out)
        sf_vformat(metadata->left_out, sizeof metadata->left_out, format, arguments);
    va_end(arguments);
}

double sf_per_inch(double per_metre) {
    double exact = per_metre / SF_INCHES_PER_METRE;
    return rint(rint(exact) * SF_INCHES_PER_METRE) == per_metre ? rint(exact) : exact;
}

void sf_turn_metadata(sf_metadata *metadata, const sfumo_tensor *stored) {
    bool transposed = metadata->orientation > 4;
    int turn = SF_MAX(metadata->orientation - 1, 0) % 4;
    const bool flipped[] = {turn == 1 || turn == 2, turn >= 2}; /* the upright x and y */
    double down = metadata->density[transposed], across = metadata->density[!transposed];
    metadata->density[0] = down, metadata->density[1] = across;
    for (int axis = 0; axis < 2; axis++) {
        double *row = metadata->geo.to_stored[axis ^ transposed];
        row[axis] = flipped[axis] ? -1 : 1;
        row[!axis] = 0;
        row[2] = flipped[axis] ? (double)stored->shape[!(axis ^ transposed)] : 0;
    }
}

void sf_place_metadata(sf_metadata *metadata, const sf_placement *placement) {
    if (placement->lost) {
        metadata->density[0] = metadata->density[1] = 0;
        metadata->geo = (sf_geo){0};
        return;
    }
    for (int axis = 0; axis < 2; axis++) {
        metadata->density[axis] /= fabs(placement->step[axis]);
        for (int i = 0; i < 2; i++) {
            double *row = metadata->geo.to_stored[i];
            row[2] += row[!axis] * placement->origin[axis];
            row[!axis] *= placement->step[axis];
        }
    }
    if (placement->turned) {
        metadata->geo = (sf_geo){0};
        if (metadata->density[0] != metadata->density[1])
            metadata->density[0] = metadata->density[1] = 0;
    }
    double larger = fmax(metadata->density[0], metadata->density[1]);
    for (int axis = 0; axis < 2 && metadata->only_aspect && larger > 0; axis++)
        metadata->density[axis] *= 10000 / larger; /* some formats hold only whole numbers */
}

sfumo_status sf_write_blocks(const sf_metadata *metadata, const sfumo_tensor *picture,
                             int additions, sf_blocks *blocks) {
    *blocks = (sf_blocks){0};
    SF_TRY(sf_write_exif(metadata, picture, additions & SF_ADD_DENSITY, &blocks->exif));
    SF_TRY(sf_write_xmp(metadata, additions, &blocks->xmp));
    return sf_write_photoshop(metadata, &blocks->photoshop);
}

void sf_free_blocks(sf_blocks *blocks) {
    sf_free_bytes(&blocks->exif);
    sf_free_bytes(&blocks->xmp);
    sf_free_bytes(&blocks->photoshop);
}
