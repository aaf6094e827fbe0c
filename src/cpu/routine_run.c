/* One band of an expression, a block of each row at a time. */
#include "cpu/block.h"

static bool is_each_channel(const sf_instruction *load) {
    return load->opcode != SF_OP_CONSTANT && load->immediate == SF_EACH_CHANNEL;
}

/* Of a constant or an element, for a position of that channel. */
static int32_t bits_of(const sf_instruction *load, const sfumo_tensor *const *inputs, int channel) {
    int32_t bits = load->immediate;
    if (load->opcode == SF_OP_ELEMENT) {
        const sfumo_tensor *tensor = inputs[load->input];
        int64_t at = sf_element_offset(tensor, is_each_channel(load) ? channel : load->immediate);
        memcpy(&bits, &(float){(float)sf_load(tensor->type, sf_origin(tensor) + at)}, sizeof bits);
    }
    return bits;
}

void sf_start_routine(const sf_routine *routine, const sfumo_tensor *const *inputs, char *memory) {
    for (int i = 0; i < routine->count; i++) {
        const sf_occupant *occupant = &routine->occupants[i];
        bool moves = i < routine->moving_count;
        ((sf_place *)memory)[i] =
            (sf_place){memory + occupant->offset, moves ? sf_size_of(occupant->type) : 0};
        if (!occupant->load || occupant->load->opcode == SF_OP_SAMPLE)
            continue;
        int32_t *bits = (int32_t *)(memory + occupant->offset);
        int period = moves ? routine->repeats : 1;
        for (int x = 0; x < period; x++)
            bits[x] = bits_of(occupant->load, inputs, x);
        for (int x = period, end = moves ? routine->block + period : routine->round; x < end; x++)
            bits[x] = bits[x - period];
    }
}

/* For any type and any channels, sample by sample. */
static void gather(const sf_routine *routine, const sf_occupant *occupant,
                   const sfumo_tensor *input, const char *pixel, int pixels, char *out) {
    ptrdiff_t size = sf_size_of(input->type), step = is_each_channel(occupant->load) ? size : 0;
    pixel += step ? 0 : occupant->load->immediate * size;
    for (; pixels--; pixel += size * sf_channels(input))
        for (int c = 0; c < routine->repeats; c++, out += sf_size_of(occupant->type))
            sf_store(occupant->type, out, sf_load(input->type, pixel + c * step));
}

/* Where the machine finds `count` positions of a load, from `x` on in row `r`. */
static char *find_load(const sf_band *band, const sf_occupant *occupant, int r, int x, int count) {
    const sf_routine *routine = &band->link->routine;
    const sf_instruction *load = occupant->load;
    const ptrdiff_t size = sf_size_of(occupant->type), repeats = routine->repeats;
    char *buffer = band->line.data + occupant->offset;
    if (load->opcode == SF_OP_ELEMENT)
        return buffer + x % repeats * size;
    const sfumo_tensor *input = &band->link->node->inputs[load->input]->tensor;
    const int channels = sf_channels(input);
    char *row = sf_row(band->sources[load->input], r);
    bool is_native = input->type == occupant->type;
    if (is_native && channels == repeats && (is_each_channel(load) || channels == 1))
        return count >= routine->round ? row + x * size
                                       : memcpy(buffer, row + x * size, (size_t)(count * size));
    int first = x / routine->repeats, pixels = (x + count - 1) / routine->repeats + 1 - first;
    row += (ptrdiff_t)first * channels * sf_size_of(input->type);
    if (is_native && !is_each_channel(load))
        band->kernels->pick_channel(buffer, row + load->immediate * size, (int)size, channels,
                                    routine->repeats, pixels);
    else
        gather(routine, occupant, input, row, pixels, buffer);
    return buffer + (x - first * repeats) * size;
}

/* Takes results from their buffers to the output. */
static void hand_over(const sf_band *band, char *to, int count) {
    const sf_routine *routine = &band->link->routine;
    const sfumo_type type = type_out(band), stored = routine->occupants->type;
    const ptrdiff_t size = sf_size_of(type), samples = (ptrdiff_t)count * routine->result_count;
    char *from = band->line.data + routine->occupants->offset;
    if (routine->result_count > 1) {
        sf_rows planes = {from, routine->pitch};
        from =
            type == stored && band->sink != SF_PAST_CACHE ? to : band->line.data + routine->merged;
        band->kernels->interleave(from, planes, sf_size_of(stored), routine->result_count, count);
    }
    if (type != stored)
        for (ptrdiff_t i = 0; i < samples; i++)
            sf_store(type, to + i * size, ((const float *)from)[i]);
    else if (band->sink == SF_PAST_CACHE)
        band->kernels->stream(to, from, (size_t)(samples * size));
    else if (from != to)
        memcpy(to, from, (size_t)(samples * size));
}

/* Does some of the `left` positions from `x` on, and returns how many. */
static int run_block(const sf_band *band, int r, int x, int left) {
    const sf_routine *routine = &band->link->routine;
    const ptrdiff_t size = band->link->size;
    char *to = (char *)sf_row(band->out, r) + x * size * routine->result_count;
    int count = SF_MIN(left, routine->block);
    bool delivers = routine->result_count == 1 && routine->occupants->type == type_out(band) &&
                    count >= routine->round;
    if (delivers && band->sink == SF_PAST_CACHE) { /* which takes whole cache lines */
        int gap = (int)(-(uintptr_t)to % SF_CACHE_LINE), whole = count;
        while ((whole = whole / routine->round * routine->round) * size % SF_CACHE_LINE)
            whole--;
        delivers = !gap && whole;
        count = delivers ? whole : gap && gap % size == 0 ? SF_MIN(gap / (int)size, count) : count;
    }
    sf_place *places = (sf_place *)band->line.data;
    places->data = delivers ? to : band->line.data + routine->occupants->offset;
    for (int i = routine->result_count; i < routine->moving_count; i++)
        places[i].data = find_load(band, &routine->occupants[i], r, x, count);
    band->kernels->evaluate(delivers && band->sink == SF_PAST_CACHE ? routine->streaming_code
                                                                    : routine->code,
                            places, count);
    if (!delivers)
        hand_over(band, to, count);
    prefetch(band->prefetch, count * routine->result_count);
    return count;
}

void sf_run_routine(const sf_band *band) {
    int total = band->columns->count * band->link->routine.repeats;
    for (int r = 0; r < band->rows; r++)
        for (int x = 0; x < total;)
            x += run_block(band, r, x, total - x);
}
