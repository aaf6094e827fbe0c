/* ESRGAN (Wang et al., 2018): residual blocks of dense blocks. ESRGAN+ adds two short cuts to each
 * dense block, and Real-ESRGAN reaches scales below 4 by folding pixels into channels first. */
#include "models/architectures/assembly.h"

#define SLOPE 0.2f
#define BRANCH_WEIGHT 0.2f

/* Three generations of code name the same layers differently. The first only numbers them. */
typedef struct naming {
    const char *blocks, *dense, *suffix, *trunk, *up, *sharpen;
} naming;

static const naming namings[] = {
    {"model.1.sub", "RDB", ".0"},
    {"RRDB_trunk", "RDB", "", "trunk_conv", "upconv", "HRconv"},
    {"body", "rdb", "", "conv_body", "conv_up", "conv_hr"},
};

static bool has_block(sf_assembly *net, const naming *names, int block) {
    return sf_has(net, "%s.%d.%s1.conv1%s.weight", names->blocks, block, names->dense,
                  names->suffix);
}

static const char *name_doubling(sf_assembly *net, const naming *names, int number) {
    return names->up ? sf_name(net, "%s%d", names->up, number)
                     : sf_name(net, "model.%d", 3 * number);
}

static sf_features add_branch(sf_features branch, sf_features x) {
    return sf_plus(sf_with_number(branch, "Mul", BRANCH_WEIGHT), x);
}

static sf_features dense_block(sf_features x, const char *name, const char *suffix, bool plus) {
    sf_features all = x, second = x;
    for (int i = 1; i <= 4; i++) {
        sf_features grown = sf_leaky(sf_conv(all, "%s.conv%d%s", name, i, suffix), SLOPE);
        if (plus && i == 2)
            second = sf_conv_as(x, (sf_conv_form){1, .unbiased = true}, "%s.conv1x1", name);
        if (plus && i % 2 == 0)
            grown = second = sf_plus(grown, second);
        all = sf_joined(all, grown);
    }
    return add_branch(sf_conv(all, "%s.conv5%s", name, suffix), x);
}

sf_features sf_esrgan(sf_assembly *net) {
    const naming *names = namings;
    while (names < namings + SF_COUNT(namings) - 1 && !has_block(net, names, 0))
        names++;
    int blocks = 0, doublings = 0;
    while (has_block(net, names, blocks))
        blocks++;
    while (sf_has(net, "%s.weight", name_doubling(net, names, doublings + 1)))
        doublings++;
    bool is_numbered = !names->trunk;
    bool plus = sf_has(net, "%s.0.%s1.conv1x1.weight", names->blocks, names->dense);
    const char *first = is_numbered ? "model.0" : "conv_first";
    const char *trunk = is_numbered ? sf_name(net, "model.1.sub.%d", blocks) : names->trunk;
    const char *sharpen =
        is_numbered ? sf_name(net, "model.%d", 3 * doublings + 2) : names->sharpen;
    const char *last = is_numbered ? sf_name(net, "model.%d", 3 * doublings + 4) : "conv_last";

    int inputs = sf_length_of(net, 1, "%s.weight", first);
    int64_t outputs = sf_length_of(net, 0, "%s.weight", last);
    int fold = inputs == 16 * outputs ? 4 : inputs == 4 * outputs ? 2 : 1;
    sf_features x = sf_picture(net, inputs / (fold * fold));
    x = sf_unshuffle(sf_grow_picture(x, 2, fold > 1 ? 4 : 1), fold);

    const sf_features shallow = x = sf_conv(x, "%s", first);
    for (int block = 0; block < blocks; block++) {
        sf_features branch = x;
        for (int i = 1; i <= 3; i++)
            branch = dense_block(branch,
                                 sf_name(net, "%s.%d.%s%d", names->blocks, block, names->dense, i),
                                 names->suffix, plus);
        x = add_branch(branch, x);
    }
    x = sf_plus(sf_conv(x, "%s", trunk), shallow);
    for (int i = 1; i <= doublings; i++)
        x = sf_leaky(sf_conv(sf_repeat_pixels(x, 2), "%s", name_doubling(net, names, i)), SLOPE);
    sf_describe_trunk(shallow, plus ? "ESRGAN+" : "ESRGAN", blocks, "block");
    return sf_conv(sf_leaky(sf_conv(x, "%s", sharpen), SLOPE), "%s", last);
}
