#include "stages/calc_shapes.h"

#include <math.h>

enum { MAX_ELEMENTS = 4096 };

#define REFUSE(job, term, ...) \
    SF_REFUSE_WORD((job)->calc, (term)->word, SFUMO_BAD_DATA, __VA_ARGS__)

static bool has_pixels(const sf_value *value) {
    const sfumo_tensor *tensor = &(value->picture ? value->picture : value)->tensor;
    return tensor->rank > 3 || (tensor->rank > 1 && tensor->shape[0] * tensor->shape[1] != 1);
}

static bool reads_pixels(const sf_calc_job *job, const sf_calc_term *term) {
    return term->op == SF_CALC_NAME && term->index_count < 2 &&
           has_pixels(sf_result_of(job->program, term->ref)->value);
}

sfumo_status sf_view_as(sf_program *program, int rank) {
    sf_value *parent = program->output, *view;
    sfumo_tensor shape = {.type = parent->tensor.type, .rank = rank};
    sf_slice slice = {0};
    for (int axis = 0; axis < rank; axis++) {
        int from = axis + parent->tensor.rank - rank;
        shape.shape[axis] = from < 0 ? 1 : parent->tensor.shape[from];
        slice.axis[axis] = SF_MAX(from, 0);
        slice.step[axis] = from >= 0;
    }
    if (rank == parent->tensor.rank)
        return SFUMO_OK;
    if (!(program->output = view = sf_new_value(program, &shape)))
        return SF_OUT_OF_MEMORY();
    view->parent = parent;
    view->slice = slice;
    return SFUMO_OK;
}

/* Makes the latest result one that `load` can read. */
static sfumo_status make_readable(sf_program *program, sf_opcode load) {
    const sfumo_tensor *given = &program->output->tensor;
    sfumo_type type = given->type;
    if (load == SF_OP_SAMPLE) {
        SF_TRY(sf_view_as(program, given->rank < 2 ? given->rank + 2 : given->rank));
        return sf_require_samples(program, SF_FURTHER_TYPES);
    }
    if (type > SFUMO_F64 && !(SF_FURTHER_TYPES >> type & 1))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "cannot take %s: values are u8, u16, s16, s32, f16, f32, f64 or bool",
                       sf_describe(given).text);
    if (!sf_elements(given) || sf_elements(given) > MAX_ELEMENTS)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "cannot take %s as a vector or matrix, which has 1 to %d values",
                       sf_describe(given).text, MAX_ELEMENTS);
    return SFUMO_OK;
}

static sfumo_status add_source(sf_calc_job *job, const sf_result *named, sf_opcode load,
                               const sf_calc_source **found) {
    for (*found = job->sources; *found < job->sources + job->source_count; ++*found)
        if ((*found)->named->value == named->value && (*found)->load == load)
            return SFUMO_OK;
    if (job->source_count == SF_MAX_PORTS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "an expression reads at most %d names", SF_MAX_PORTS);
    sf_resume_from(job->program, named);
    SF_TRY(make_readable(job->program, load));
    job->sources[job->source_count] = (sf_calc_source){named, load, sf_latest_result(job->program)};
    const sfumo_tensor *given = &job->program->output->tensor,
                       *first = &job->sources->result.value->tensor;
    if (load == SF_OP_SAMPLE &&
        (sf_width(given) != sf_width(first) || sf_height(given) != sf_height(first)))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "the sizes are unequal: this is %s, but the picture before it is %s",
                       sf_describe(given).text, sf_describe(first).text);
    job->source_count++;
    return SFUMO_OK;
}

/* The result has the size of the first picture that the expression reads, or else of x. */
static sfumo_status add_first_source(sf_calc_job *job) {
    const sf_calc *calc = job->calc;
    const sf_calc_source *first;
    for (const sf_calc_term *term = calc->terms; term < calc->terms + calc->count; term++) {
        if (reads_pixels(job, term)) {
            sfumo_status status =
                add_source(job, sf_result_of(job->program, term->ref), SF_OP_SAMPLE, &first);
            return status ? SF_BLAME_WORD(calc, term->word, status) : SFUMO_OK;
        }
    }
    return add_source(job, sf_result_of(job->program, calc->piped), SF_OP_SAMPLE, &first);
}

static sfumo_status pick(const sf_calc_job *job, const sf_calc_term *term, const int64_t *lengths,
                         sf_calc_facts *picked) {
    for (int i = 0; i < term->index_count; i++) {
        int index = term->indices[i], length = (int)lengths[i];
        if (index < -length || index >= length)
            return REFUSE(job, term, "the index %d is outside 0 to %d", index, length - 1);
        picked->first = picked->first * length + (int)sf_mod(index, length);
    }
    picked->channels = 1;
    picked->has_axis = false;
    picked->alpha = NULL;
    return SFUMO_OK;
}

static sf_numbers numbers_of(const sf_result *named, bool includes_alpha) {
    if (!sf_root(named->value)->holds_truths || includes_alpha)
        return sf_numbers_of_type(named->value->tensor.type);
    return (sf_numbers){SF_TRUTHS, named->meaning.has_no_data ? INFINITY : 1};
}

static sfumo_status study_name(sf_calc_job *job, const sf_calc_term *term, bool parts_alpha,
                               sf_calc_facts *name) {
    const sf_result *named = sf_result_of(job->program, term->ref);
    bool is_picture = reads_pixels(job, term) ||
                      (named->value == job->sources->named->value && term->index_count < 2);
    sfumo_status status =
        add_source(job, named, is_picture ? SF_OP_SAMPLE : SF_OP_ELEMENT, &name->source);
    if (status)
        return SF_BLAME_WORD(job->calc, term->word, status);
    const sfumo_tensor *tensor = &name->source->result.value->tensor;
    int64_t channels = is_picture ? sf_channels(tensor) : sf_elements(tensor);
    if (term->index_count > 1 && term->index_count != tensor->rank)
        return REFUSE(job, term, "%s takes one index for a channel, or one for each axis",
                      sf_describe(tensor).text);
    bool has_alpha = name->source->result.meaning.opaque && term->index_count < 2;
    name->channels = (int)channels - (has_alpha && parts_alpha);
    name->alpha = has_alpha && parts_alpha && is_picture ? name->source : NULL;
    name->has_axis = channels > 1 || tensor->rank > 2;
    if (term->index_count)
        SF_TRY(pick(job, term, term->index_count > 1 ? tensor->shape : &channels, name));
    name->numbers = numbers_of(named, has_alpha && name->first + name->channels == channels);
    return SFUMO_OK;
}

static sfumo_status study_operator(sf_calc_job *job, const sf_calc_term *term,
                                   sf_calc_facts *result) {
    sf_numbers numbers[3] = {0};
    bool joins = term->op == SF_CALC_JOIN;
    result->channels = !joins;
    for (int i = 0; i < term->operand_count; i++) {
        const sf_calc_facts *operand = &job->facts[term->operands[i]];
        int before = result->channels, channels = operand->channels;
        if (!joins && before > 1 && channels > 1 && before != channels)
            return REFUSE(job, term,
                          "the channels are unequal, %d and %d: pick them with NAME[i], or build "
                          "them with [a, b, c]",
                          before, channels);
        result->channels = joins ? before + channels : SF_MAX(before, channels);
        result->has_axis |= joins || operand->has_axis;
        if (!joins && operand->alpha && (!result->alpha || sf_is_piped(job, operand->alpha)))
            result->alpha = operand->alpha;
        numbers[i] = operand->numbers;
    }
    result->numbers = sf_numbers_after(term->op, numbers, term->operand_count);
    job->builds_channels |= joins && result->channels > 1;
    return term->index_count ? pick(job, term, &(int64_t){result->channels}, result) : SFUMO_OK;
}

/* With `parts_alpha`, a picture that has alpha stands for its colours. */
static sfumo_status study(sf_calc_job *job, bool parts_alpha) {
    for (int i = 0; i < job->calc->count; i++) {
        const sf_calc_term *term = &job->calc->terms[i];
        sf_calc_facts *each = &job->facts[i];
        *each = (sf_calc_facts){1, .numbers = sf_numbers_of_literal(term->number)};
        if (term->op != SF_CALC_NUMBER)
            SF_TRY(term->op == SF_CALC_NAME ? study_name(job, term, parts_alpha, each)
                                            : study_operator(job, term, each));
        if (each->channels + (each->alpha != NULL) > SF_MAX_CHANNELS)
            return REFUSE(job, term, "this has %d channels, and a picture at most %d",
                          each->channels, SF_MAX_CHANNELS);
    }
    return SFUMO_OK;
}

/* A single value goes along with the pictures, whatever its type. */
static sfumo_type type_of_samples(const sf_calc_job *job, int term) {
    const sf_calc_source *source = job->facts[term].source;
    return source && source->load == SF_OP_SAMPLE && source->named->value->tensor.rank
               ? source->result.value->tensor.type
               : SFUMO_F32;
}

/* Rounding an s32 to f32 cannot take it to or past such a number. */
static bool is_small_number(const sf_calc_term *term) {
    return term->op == SF_CALC_NUMBER && fabs(term->number) < 0x1p24 &&
           (float)term->number == term->number;
}

bool sf_reads_wide_samples(const sf_calc_job *job) {
    const sf_calc_term *terms = job->calc->terms;
    bool reads = sf_is_wide(type_of_samples(job, job->calc->count - 1));
    for (const sf_calc_term *term = terms; term < terms + job->calc->count; term++) {
        for (int k = 0; term->op > SF_CALC_NAME && k < term->operand_count; k++) {
            sfumo_type type = type_of_samples(job, term->operands[k]);
            bool is_tested =
                term->op >= SF_CALC_LESS && is_small_number(&terms[term->operands[!k]]);
            reads |= type == SFUMO_F64 || (type == SFUMO_S32 && !is_tested);
        }
    }
    return reads;
}

sfumo_status sf_study_calc(sf_calc_job *job) {
    if (!(job->facts =
              sf_heap_new(job->program->heap, (size_t)job->calc->count, sizeof *job->facts)))
        return SF_OUT_OF_MEMORY();
    SF_TRY(add_first_source(job));
    /* An expression that fits only with alpha as a channel, such as x * [1, 1, 1, 0.5], means it.
     */
    sfumo_status status = study(job, true);
    return status == SFUMO_BAD_DATA ? study(job, false) : status;
}
