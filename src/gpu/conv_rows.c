/* The host's side of conv_rows.cu. */
#include "gpu/conv.h"
#include "gpu/formula.h"
#include "gpu/kernels/conv_arguments.h"

_Static_assert(SF_LONGEST_CASCADE == 1 + SF_COUNT((sf_rows_arguments){0}.links),
               "all but the last");

enum {
    WIDTH = 64,
    MAX_OUTPUTS = 64,
    AMPLE_WARPGROUPS = 4, /* keep the tensor cores busy */
    BARRIER_BYTES = 1 << 10,

    /* Registers of a thread. */
    MOST_REGISTERS = 248,
    INNER_REGISTERS = 28, /* beside the totals, terms and operands */
    LAST_REGISTERS = 36,
    BESIDE_A_PRODUCT = 32, /* the compiler refuses a block that starts with fewer */
};

static int link_count(const sf_conv_design *last) {
    return last->earlier_count + 1;
}

static const sf_conv_design *link_at(const sf_conv_design *last, int k) {
    return last - last->earlier_count + k;
}

static int kept_width(int links) {
    return WIDTH - 2 * (links - 1);
}

static int planes_of(const sf_conv_design *link) {
    return link->inputs / SF_PLANE;
}

static int slot_words(const sf_conv_design *link) {
    return (int)sf_round_up((int64_t)planes_of(link) * (WIDTH + 2), 8);
}

bool sf_is_plain_3x3(const sf_layer *layer) {
    bool is = layer->kind == SF_CONV && layer->weights.groups <= 1;
    for (int axis = SF_Y; axis <= SF_X; axis++)
        is &= layer->slide[axis].taps == 3 && layer->slide[axis].stride == 1 &&
              layer->slide[axis].dilation == 1;
    return is;
}

static int filler_registers(const sf_conv_design *first, int strips) {
    return first->layer->loads || strips > 1 ? 32 : 24;
}

/* Three rows of totals, and what the formula keeps at hand. Operands take halves, for two rows. */
static int least_registers(const sf_conv_design *link) {
    const sf_layer *layer = link->layer;
    const bool scatters = layer->stores && !sf_stores_pixels(layer, link->method);
    const int row = link->outputs / 2, operands = sf_further_operands(layer);
    const int others = link->is_inner ? sf_term_rows(&layer->formula) * row / 2 + INNER_REGISTERS
                                      : operands * row * (1 + scatters) + LAST_REGISTERS;
    return (int)sf_round_up(3 * row + row / 2 + others, 8);
}

/* The block starts with an equal share for each thread. The links divide what is left over. */
static bool deal_registers(sf_conv_design *links, int count, int strips) {
    const int groups = count * strips + 1, share = (64 << 10) / (groups * SF_WARPGROUP) / 8 * 8;
    int spare = share * groups - filler_registers(links, strips);
    for (sf_conv_design *link = links; link < links + count; link++) {
        link->registers = least_registers(link);
        spare -= strips * link->registers;
        if (spare < 0 || link->registers > MOST_REGISTERS ||
            3 * link->outputs / 2 + BESIDE_A_PRODUCT > share)
            return false;
    }
    for (int k = count - 1; spare >= 8 * strips; k = (k + count - 1) % count, spare -= 8 * strips)
        links[k].registers = SF_MIN(links[k].registers + 8, MOST_REGISTERS);

    /* With only two warpgroups, the tensor cores would idle while wide links finish their rows. */
    for (sf_conv_design *link = links; link < links + count; link++)
        link->lags = count == 2 && strips == 1 && link->outputs > MAX_OUTPUTS / 2 &&
                     link->registers >= least_registers(link) + link->outputs;
    return true;
}

/* The first ring has to cover the latency of memory, so it gets more slots than the others. */
static bool deal_slots(const sf_gpu *gpu, sf_conv_design *links, int count, int strips) {
    enum { LEAST = 2, LEAST_LOADED = 4, AMPLE = 3, AMPLE_FIRST = 6 };
    int64_t bytes = BARRIER_BYTES;
    for (int k = 0; k < count; k++) {
        links[k].stages = links[k].layer->loads ? LEAST_LOADED : LEAST;
        bytes += sf_group_bytes(&links[k]) +
                 INT64_C(16) * strips * links[k].stages * slot_words(&links[k]);
    }
    for (int slots = LEAST + 1; slots <= AMPLE_FIRST; slots++) {
        for (int k = 0; k < (slots <= AMPLE ? count : 1); k++) {
            int64_t more = INT64_C(16) * strips * slot_words(&links[k]);
            if (links[k].stages < slots && bytes + more <= gpu->max_dynamic_bytes)
                links[k].stages++, bytes += more;
        }
    }
    links[count - 1].dynamic_bytes = (int)SF_MIN(bytes, INT32_MAX);
    return bytes <= gpu->max_dynamic_bytes;
}

static int64_t all_rows(int links, const int count[SF_AXES]) {
    return count[SF_N] * sf_ceil_div(count[SF_X], kept_width(links)) * (count[SF_Y] + 2 * links);
}

/* Strips waste the columns beyond a map, and each share of them starts with a halo. */
static bool wastes_little(const sf_gpu *gpu, const sf_conv_design *last) {
    enum { MOST_PERCENT = 150, MOST_PERCENT_ALONE = 115 }; /* beyond which tiles are as fast */
    const sf_layer *layer = last->layer;
    const int links = link_count(last), groups = last->sums / last->outputs;
    int count[SF_AXES] = {layer->size[SF_N], 1};
    for (int axis = SF_Y; axis <= SF_X; axis++)
        count[axis] = (int)sf_ceil_div(layer->size[axis], layer->shuffle.factor[axis]);
    int64_t shares = (int64_t)gpu->multiprocessors / groups * last->strips;
    double work = (double)(all_rows(links, count) + shares * 2 * links) * kept_width(links);
    return shares &&
           work * 100 <= (links > 1 ? MOST_PERCENT : MOST_PERCENT_ALONE) * (double)sf_volume(count);
}

static bool arrange(const sf_gpu *gpu, sf_conv_design *links, int count) {
    sf_conv_design *last = &links[count - 1];
    for (int strips = SF_MAX(AMPLE_WARPGROUPS / count, 1); strips * count > 1; strips--) {
        last->strips = strips;
        last->threads = SF_WARPGROUP * (count * strips + 1);
        if (deal_registers(links, count, strips) && deal_slots(gpu, links, count, strips))
            return wastes_little(gpu, last);
    }
    return false;
}

/* A first layer alone has too little to multiply, and is faster with mma. */
bool sf_design_rows(const sf_gpu *gpu, const sf_layer *layers, int count, sf_conv_design *links) {
    for (int k = 0; k < count; k++) {
        const sf_layer *layer = &layers[k];
        const bool is_inner = k < count - 1;
        const int pitch = sf_pitch_in(layer, SF_CONV_ROWS, is_inner ? SF_PLANE : SF_CHUNK);
        if (!gpu->has_warpgroups || !sf_is_plain_3x3(layer) || (layer->loads && !is_inner) ||
            (is_inner && (pitch > MAX_OUTPUTS || !sf_is_tame(&layer->formula))))
            return false;
        links[k] = (sf_conv_design){layer,
                                    SF_CONV_ROWS,
                                    pitch,
                                    sf_phases(layer) * pitch,
                                    pitch,
                                    (int)sf_round_up(sf_inputs(layer), SF_PLANE),
                                    .own_inputs = sf_inputs(layer),
                                    .width = WIDTH,
                                    .height = 1,
                                    .rows = 1,
                                    .stack = 1,
                                    .is_inner = is_inner,
                                    .earlier_count = k};
    }
    sf_conv_design *last = &links[count - 1];
    last->outputs = sf_share_of_sums(last, MAX_OUTPUTS, SF_CHUNK);
    last->sums = (int)sf_round_up(last->sums, last->outputs);
    last->fetched = sf_fetched_pieces(last, INT32_MAX);
    return (count == 1 || last->sums == last->outputs) && arrange(gpu, links, count);
}

int sf_longest_cascade(const sfumo_device *device, const sf_layer *layers, int count) {
    sf_conv_design links[SF_LONGEST_CASCADE];
    while (count > 1 && !sf_design_rows((const sf_gpu *)device, layers, count, links))
        count--;
    return count;
}

static void define_link_table(sf_recipe *recipe, const sf_conv_design *last) {
    int ring = 0, weights = 0;
    int64_t constants = sf_constant_bytes(last);
    sf_append(&recipe->definitions, "#define LINK_TABLE");
    for (const sf_conv_design *link = link_at(last, 0); link <= last; link++) {
        const sf_formula *formula = &link->layer->formula;
        sf_append(&recipe->definitions, " {%d, %d, %d, %d, %d, %d, %d, %d, %d, %d}%c",
                  planes_of(link), link->outputs, sf_term_rows(formula),
                  sf_hidden_operands(formula), link->registers, link->lags, link->stages, ring,
                  weights, (int)constants, link < last ? ',' : '\n');
        ring += link->stages * slot_words(link);
        weights += (int)(sf_group_bytes(link) / 16);
        constants += sf_constant_bytes(link);
    }
    sf_define(recipe, "RING_WORDS", ring);
    sf_define(recipe, "WEIGHT_WORDS", weights);
}

void sf_define_rows(sf_recipe *recipe, const sf_conv_design *last) {
    sf_text *text = &recipe->definitions;
    recipe->argument_bytes = sizeof(sf_rows_arguments);
    recipe->starts_early = true;
    sf_define(recipe, "MIN_BLOCKS", 1);
    sf_define(recipe, "SHARED_BYTES", last->dynamic_bytes);
    sf_define(recipe, "FILLER_REGISTERS", filler_registers(link_at(last, 0), last->strips));
    sf_define(recipe, "LINKS", link_count(last));
    sf_define(recipe, "STRIPS", last->strips);
    sf_define(recipe, "KEPT_WIDTH", kept_width(link_count(last)));
    define_link_table(recipe, last);
    sf_append(text, "#define LINK_PRODUCTS");
    for (int k = 0; k < link_count(last); k++) {
        sf_append(text, " if constexpr (K == %d) ", k);
        sf_write_product(text, 3 * link_at(last, k)->outputs, false);
    }
    sf_append(text, "\n#define LINK_FORMULAS");
    for (int k = 0; k < last->earlier_count; k++) {
        sf_append(text, " if constexpr (K == %d) {", k);
        sf_write_formula(text, &link_at(last, k)->layer->formula);
        sf_append(text, "}");
    }
    sf_append(text, "\n");
}

sfumo_status sf_launch_rows(sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch,
                            const sf_layer_arguments *arguments, void *const *buffers) {
    const sf_gpu_layer_step *state = step->state;
    const sf_conv_design *last = state->design, *first = link_at(last, 0);
    const int groups = last->sums / last->outputs;
    const int64_t rows = all_rows(link_count(last), arguments->layer.count),
                  share = sf_ceil_div(rows, (int64_t)gpu->multiprocessors / groups * last->strips);
    sf_rows_arguments all = {.layer = arguments->layer, (unsigned)rows, (unsigned)share};
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int at = launch->in->from[axis] + all.layer.first_input[axis];
        for (int k = 0; k < last->earlier_count; k++) {
            all.links[k].first[axis] = at += first[k].layer->slide[axis].pad;
            all.links[k].size[axis] = first[k].layer->size[axis];
        }
    }
    for (int k = 0; k < last->earlier_count; k++)
        sf_set_numbers(&first[k].layer->formula, all.links[k].numbers);
    if (!first->layer->loads)
        SF_TRY(sf_map_input(gpu, launch->in, WIDTH + 2, 1, planes_of(first), all.input_map));
    return sf_gpu_launch(gpu, state->kernels[0],
                         groups * (int)sf_ceil_div(rows, share * last->strips), 1, buffers, &all,
                         launch->seconds);
}
