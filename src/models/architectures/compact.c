/* Real-ESRGAN's Compact, or SRVGGNetCompact: a plain chain that finds what to add to the picture.
 */
#include "models/architectures/assembly.h"

sf_features sf_compact(sf_assembly *net) {
    const sf_features picture = sf_picture(net, sf_length_of(net, 1, "body.0.weight"));
    sf_features x = picture;
    int layer = 0;
    for (; sf_has(net, "body.%d.weight", layer + 1); layer += 2) {
        x = sf_conv(x, "body.%d", layer);
        const sf_array *slopes =
            SF_TAKE(net, sf_name(net, "body.%d", layer + 1), "weight", x.channels);
        if (slopes)
            x = sf_with_terms(x, "PRelu", slopes->reals);
    }
    sf_describe_trunk(x, "Compact", layer / 2 - 1, "inner layer");
    x = sf_shuffle_to(sf_conv(x, "body.%d", layer), picture.channels);
    return sf_plus(x, sf_repeat_pixels(picture, (int)x.scale));
}
