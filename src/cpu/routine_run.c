/* One band of an expression, a block of each row at a time. */
#include "cpu/block.h"

/* ---- What is the same for a whole picture ---- */

static uint32_t read_element(const sf_instruction *load, const sfumo_tensor *const *inputs,
                             int channel) {
    const sfumo_tensor *tensor = inputs[load->input];
    int64_t at =
        sf_element_offset(tensor, load->immediate == SF_EACH_CHANNEL ? channel : load->immediate);
    uint32_t bits;
    memcpy(&bits, &(float){(float)sf_load(tensor->type, sf_origin(tensor) + at)}, sizeof bits);
    return bits;
}

/* A uniform value in each lane of 32 bits. */
static uint32_t spread(const sf_occupant *occupant, uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    if (occupant->type == SFUMO_F32)
        return bits;
    bits = occupant->term->content == SF_HOLDS_WHOLE ? (uint32_t)(int32_t)number : bits;
    return occupant->type == SFUMO_U8 ? (bits & UINT8_MAX) * 0x01010101
                                      : (bits & UINT16_MAX) * 0x10001;
}

void sf_start_routine(const sf_routine *routine, const sfumo_tensor *const *inputs, char *memory) {
    uint32_t uniform[SF_MAX_INSTRUCTIONS];
    for (int i = 0; i < routine->terms.count; i++) {
        const sf_instruction *each = &routine->terms.all[i].instruction;
        uniform[i] = 0;
        if (routine->terms.all[i].is_uniform)
            uniform[i] =
                each->opcode == SF_OP_ELEMENT
                    ? read_element(each, inputs, 0)
                    : sf_evaluate(each, uniform[each->a], uniform[each->b], uniform[each->c]);
    }
    for (int i = 0; i < routine->count; i++) {
        const sf_occupant *occupant = &routine->occupants[i];
        const sf_term *term = occupant->term;
        uint32_t *bits = (uint32_t *)(memory + occupant->offset);
        ((sf_place *)memory)[i] = (sf_place){
            (char *)bits, (char *)bits, i < routine->moving_end ? sf_size_of(occupant->type) : 0};
        if (term && term->is_uniform) {
            const uint32_t same = spread(occupant, uniform[term - routine->terms.all]);
            for (int x = 0; x < routine->round_bytes / 4; x++)
                bits[x] = same;
        } else if (term && occupant->access == SF_REPEAT_ELEMENTS) {
            for (int x = 0, period = routine->repeats; x < routine->block + period; x++)
                bits[x] =
                    x < period ? read_element(&term->instruction, inputs, x) : bits[x - period];
        }
    }
}

/* ---- Blocks ---- */

static const sfumo_tensor *input_of(const sf_band *band, const sf_occupant *load) {
    return &band->link->node->inputs[load->term->instruction.input]->tensor;
}

/* For any type and any channels, sample by sample. */
static void gather(const sf_routine *routine, const sf_occupant *occupant,
                   const sfumo_tensor *input, const char *pixel, int pixels, char *out) {
    const int channel = occupant->term->instruction.immediate;
    ptrdiff_t size = sf_size_of(input->type), step = channel == SF_EACH_CHANNEL ? size : 0;
    pixel += step ? 0 : channel * size;
    for (; pixels--; pixel += size * sf_channels(input))
        for (int c = 0; c < routine->repeats; c++, out += sf_size_of(occupant->type))
            sf_store(occupant->type, out, sf_load(input->type, pixel + c * step));
}

/* For a load whose positions do not lie in a row as they are needed. */
static char *rearrange(const sf_band *band, const sf_occupant *occupant, const char *row, int x,
                       int count) {
    const sf_routine *routine = &band->link->routine;
    const sfumo_tensor *input = input_of(band, occupant);
    const int size = sf_size_of(occupant->type), channels = sf_channels(input),
              channel = occupant->term->instruction.immediate, repeats = routine->repeats;
    const int first = x / repeats, pixels = (x + count - 1) / repeats + 1 - first;
    char *buffer = band->line.data + occupant->offset;
    row += (ptrdiff_t)first * channels * sf_size_of(input->type);
    if (occupant->access == SF_SPLIT_THREE) {
        const int64_t pitch = sf_load_bytes(routine, occupant->type);
        band->kernels->machines->split((sf_rows){buffer - channel * pitch, pitch}, row, size,
                                       pixels);
    } else if (occupant->access == SF_PICK_CHANNEL) {
        band->kernels->pick_channel(buffer, row + (ptrdiff_t)channel * size, size, channels,
                                    repeats, pixels);
    } else {
        gather(routine, occupant, input, row, pixels, buffer);
    }
    return buffer + (ptrdiff_t)(x - first * repeats) * size;
}

/* Where the machines find `count` positions of a load, from `x` on in row `r`. */
static char *find_load(const sf_band *band, const sf_occupant *occupant, int r, int x, int count) {
    const sf_routine *routine = &band->link->routine;
    const ptrdiff_t size = sf_size_of(occupant->type);
    char *buffer = band->line.data + occupant->offset;
    if (occupant->access == SF_SPLIT_ALREADY)
        return buffer;
    if (occupant->access == SF_REPEAT_ELEMENTS)
        return buffer + x % routine->repeats * size;
    char *row = sf_row(band->sources[occupant->term->instruction.input], r);
    if (occupant->access == SF_READ_IN_PLACE)
        return count >= routine->round ? row + x * size
                                       : memcpy(buffer, row + x * size, (size_t)(count * size));
    if (occupant->access != SF_CONVERT_ROW)
        return rearrange(band, occupant, row, x, count);
    const sfumo_type type = input_of(band, occupant)->type;
    band->kernels->to_f32((float *)buffer, type, row + (ptrdiff_t)x * sf_size_of(type), count,
                          NULL);
    return buffer;
}

/* Takes results from their buffers to the output, of which they may fill `whole_lines`. */
static void hand_over(const sf_band *band, char *to, int count, bool whole_lines) {
    const sf_routine *routine = &band->link->routine;
    const sf_place *places = (const sf_place *)band->line.data;
    const sfumo_type type = type_out(band), stored = routine->occupants->type;
    const int samples = count * routine->result_count;
    const bool streams = band->sink == SF_PAST_CACHE;
    char *from = places->start, *merged = band->line.data + routine->merged;
    if (routine->result_count == 3) {
        const int *at = routine->planes;
        from = type == stored && (!streams || whole_lines) ? to : merged;
        band->kernels->machines->merge(
            from, (const char *[]){places[at[0]].start, places[at[1]].start, places[at[2]].start},
            sf_size_of(stored), count, streams && from == to);
    } else if (routine->result_count > 1) {
        from = type == stored && !streams ? to : merged;
        band->kernels->interleave(from, (sf_rows){places->start, routine->pitch},
                                  sf_size_of(stored), routine->result_count, count);
    }
    if (type != stored) {
        char *converted = streams ? band->line.data + routine->converted : to;
        band->kernels->from_f32(type, converted, (const float *)from, samples);
        from = converted;
    }
    if (from != to && streams)
        band->kernels->stream(to, from, (size_t)samples * (size_t)band->link->size);
    else if (from != to)
        memcpy(to, from, (size_t)samples * (size_t)band->link->size);
}

/* Whether the machine's own stores can put a block in the output. */
static bool can_deliver(const sf_band *band) {
    const sf_routine *routine = &band->link->routine;
    return routine->result_count == 1 && routine->occupants->type == type_out(band);
}

static void run_machines(const sf_band *band, int r, int x, int count, char *to, bool whole_lines) {
    const sf_routine *routine = &band->link->routine;
    const bool streams = band->sink == SF_PAST_CACHE,
               delivers = can_deliver(band) && count >= routine->round && (!streams || whole_lines);
    sf_place *places = (sf_place *)band->line.data;
    places->start = delivers ? to : band->line.data + routine->occupants->offset;
    for (int i = routine->result_count; i < routine->loads_end; i++)
        places[i].start = find_load(band, &routine->occupants[i], r, x, count);
    for (sf_lanes each = SF_BYTE_LANES; each < SF_MACHINES; each++) {
        const sf_operation *code = delivers && streams && each == routine->last
                                       ? routine->streaming_code
                                       : routine->code[each];
        if (code)
            band->kernels->machines->evaluate[each](code, places, routine->moving_end, count);
    }
    if (!delivers)
        hand_over(band, to, count, whole_lines);
}

static void run_block(const sf_band *band, int r, int x, int count, bool prefetches) {
    const sf_machine_kernels *kernels = band->kernels->machines;
    const sf_shortcut shortcut = band->link->node->expression.shortcut;
    const int results = band->link->routine.result_count;
    char *to = (char *)sf_row(band->out, r) + (ptrdiff_t)x * band->link->size * results;
    const bool whole_lines = ((uintptr_t)to | (unsigned)count) % SF_CACHE_LINE == 0;
    if (shortcut.kind && count >= SF_SHORTEST_SHORTCUT && kernels->convert_colours) {
        kernels->convert_colours(to, (char *)sf_row(*band->sources, r) + 3 * (ptrdiff_t)x, count,
                                 shortcut, band->sink == SF_PAST_CACHE && whole_lines);
    } else {
        if (prefetches)
            prefetch(band->prefetch, count * results);
        run_machines(band, r, x, count, to, whole_lines);
    }
}

/* The positions of a row before one that begins a cache line, or 0 if none does. */
static int find_head(const sf_band *band, int r) {
    const uintptr_t start = (uintptr_t)sf_row(band->out, r),
                    size =
                        (uintptr_t)band->link->size * (uintptr_t)band->link->routine.result_count;
    const uintptr_t even = SF_MIN(size & -size, SF_CACHE_LINE), odd = size / even;
    const uintptr_t inverse = odd * (2 - odd * odd); /* modulo 64 */
    return start % even ? 0 : (int)(-start * inverse % SF_CACHE_LINE / even);
}

/* Streaming takes whole cache lines, and other stores are quicker within one. So a long row has a
 * head and a tail around blocks that are aligned. Unless they are streamed, those two are a whole
 * round, which can go straight to the output. */
static void run_row(const sf_band *band, int r, int total, bool is_one_run) {
    const sf_routine *routine = &band->link->routine;
    const bool streams = band->sink == SF_PAST_CACHE;
    const int round = SF_MAX(routine->round, 3 * SF_CACHE_LINE), least = streams ? 0 : round;
    int head = 0, tail = 0;
    if (streams || (can_deliver(band) && total > 4 * round)) {
        head = find_head(band, r);
        head = SF_MIN(head, total);
        tail = is_one_run && !streams
                   ? 0
                   : (total - head) % (can_deliver(band) ? round : SF_CACHE_LINE);
    }
    if (head)
        run_block(band, r, 0, SF_MAX(head, least), !is_one_run);
    /* A stream that is not aligned passes through a buffer. */
    const bool is_long =
        is_one_run && (!streams || (uintptr_t)band->out.data % (uintptr_t)band->link->size == 0);
    const int step = is_long ? total : routine->block;
    for (int x = head, end = total - tail; x < end; x += step)
        run_block(band, r, x, SF_MIN(step, end - x), !is_one_run);
    if (tail)
        run_block(band, r, total - SF_MAX(tail, least), SF_MAX(tail, least), !is_one_run);
}

/* Whether each row of the output, and of all that it reads, goes on where the last one ends. */
static bool has_joined_rows(const sf_band *band) {
    const sf_link *link = band->link;
    const int64_t pixels = band->columns->count;
    bool joined = band->out.stride == pixels * link->out_channels * link->size &&
                  band->out.stride < INT32_MAX / SF_BAND;
    for (const sf_source *each = link->sources; joined && each < link->sources + link->source_count;
         each++) {
        const sfumo_tensor *input = &link->node->inputs[each->input]->tensor;
        joined = band->sources[each->input].stride ==
                 pixels * sf_channels(input) * sf_size_of(input->type);
    }
    return joined;
}

/* Joined rows are then one run, which the processor's own prefetching serves best. */
static bool needs_no_buffers(const sf_band *band) {
    const sf_routine *routine = &band->link->routine;
    bool is_direct = can_deliver(band) && routine->moving_end == routine->loads_end;
    for (int i = routine->result_count; i < routine->loads_end; i++)
        is_direct &= routine->occupants[i].access == SF_READ_IN_PLACE;
    return is_direct;
}

void sf_run_routine(const sf_band *band) {
    if (band->link->node->expression.shortcut.kind == SF_BYTES_TO_MASK) {
        sf_mask_bytes(band);
        return;
    }
    const int total = band->columns->count * band->link->routine.repeats;
    if (has_joined_rows(band))
        run_row(band, 0, total * band->rows, needs_no_buffers(band));
    else
        for (int r = 0; r < band->rows; r++)
            run_row(band, r, total, false);
}
