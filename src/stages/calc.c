/* calc: the shapes of its terms, the inputs of its node, and their code for each channel. */
#include "stages/calc.h"

#include "ir/functions.h"
#include "stages/no_data.h"

enum { MAX_ELEMENTS = 4096, UNWANTED = SF_EACH_CHANNEL - 1 };

#define REFUSE(job, term, ...) \
    SF_REFUSE_WORD((job)->calc, (term)->word, SFUMO_BAD_DATA, __VA_ARGS__)

/* What lowering learns of a term. */
typedef struct facts {
    int channels;
    bool has_axis; /* of channels, even if there is only one */
    sf_numbers numbers;
    const struct source *alpha; /* the picture whose alpha goes along with these colours */

    const struct source *source; /* of a name, */
    int first;                   /* and the channel or element where it starts */

    int wanted, value; /* while assembling: the channel, and its instruction */
} facts;

/* An input of the node. */
typedef struct source {
    const sf_result *named;
    sf_opcode load;
    sf_result result; /* as the node reads it */
} source;

typedef struct job {
    sf_program *program;
    const sf_calc *calc;
    facts *facts;
    source sources[SF_MAX_PORTS]; /* the first gives the result its size */
    int source_count;
    bool builds_channels;
} job;

static bool has_pixels(const sf_value *value) {
    const sfumo_tensor *tensor = &(value->picture ? value->picture : value)->tensor;
    return tensor->rank > 3 || (tensor->rank > 1 && tensor->shape[0] * tensor->shape[1] != 1);
}

static bool reads_pixels(const job *job, const sf_calc_term *term) {
    return term->op == SF_CALC_NAME && term->index_count < 2 &&
           has_pixels(sf_result_of(job->program, term->ref)->value);
}

/* The same bytes as another type, or with another rank: axes of length 1 come or go in front. */
static sfumo_status view_as(sf_program *program, sfumo_type type, int rank) {
    sf_value *parent = program->output, *view;
    sfumo_tensor shape = {.type = type, .rank = rank};
    sf_slice slice = {0};
    for (int axis = 0; axis < rank; axis++) {
        int from = axis + parent->tensor.rank - rank;
        shape.shape[axis] = from < 0 ? 1 : parent->tensor.shape[from];
        slice.axis[axis] = SF_MAX(from, 0);
        slice.step[axis] = from >= 0;
    }
    if (type == parent->tensor.type && rank == parent->tensor.rank)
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
    sfumo_type type = given->type == SFUMO_BOOL ? SFUMO_U8 : given->type;
    if (load == SF_OP_SAMPLE) {
        SF_TRY(view_as(program, type, given->rank < 2 ? given->rank + 2 : given->rank));
        return sf_require_picture(program);
    }
    if (type > SFUMO_F64 && type != SFUMO_S32)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "cannot take %s: values are u8, u16, s16, s32, f32, f64 or bool",
                       sf_describe(given).text);
    if (!sf_elements(given) || sf_elements(given) > MAX_ELEMENTS)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "cannot take %s as a vector or matrix, which has 1 to %d values",
                       sf_describe(given).text, MAX_ELEMENTS);
    return view_as(program, type, given->rank);
}

static sfumo_status add_source(job *job, const sf_result *named, sf_opcode load,
                               const source **found) {
    for (*found = job->sources; *found < job->sources + job->source_count; ++*found)
        if ((*found)->named->value == named->value && (*found)->load == load)
            return SFUMO_OK;
    if (job->source_count == SF_MAX_PORTS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "an expression reads at most %d names", SF_MAX_PORTS);
    sf_resume_from(job->program, named);
    SF_TRY(make_readable(job->program, load));
    job->sources[job->source_count] = (source){named, load, sf_latest_result(job->program)};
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
static sfumo_status add_first_source(job *job) {
    const sf_calc *calc = job->calc;
    const source *first;
    for (const sf_calc_term *term = calc->terms; term < calc->terms + calc->count; term++) {
        if (reads_pixels(job, term)) {
            sfumo_status status =
                add_source(job, sf_result_of(job->program, term->ref), SF_OP_SAMPLE, &first);
            return status ? SF_BLAME_WORD(calc, term->word, status) : SFUMO_OK;
        }
    }
    return add_source(job, sf_result_of(job->program, calc->piped), SF_OP_SAMPLE, &first);
}

static sfumo_status pick(const job *job, const sf_calc_term *term, const int64_t *lengths,
                         facts *picked) {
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

static sfumo_status study_name(job *job, const sf_calc_term *term, bool parts_alpha, facts *name) {
    const sf_result *named = sf_result_of(job->program, term->ref);
    bool is_picture = reads_pixels(job, term) ||
                      (named->value == job->sources->named->value && term->index_count < 2);
    sfumo_status status =
        add_source(job, named, is_picture ? SF_OP_SAMPLE : SF_OP_ELEMENT, &name->source);
    if (status)
        return SF_BLAME_WORD(job->calc, term->word, status);
    const sfumo_tensor *tensor = &name->source->result.value->tensor;
    int64_t channels = is_picture ? sf_channels(tensor) : sf_elements(tensor);
    name->numbers = sf_numbers_of_type(
        sf_root(named->value)->holds_truths ? SFUMO_BOOL : named->value->tensor.type);
    if (term->index_count > 1 && term->index_count != tensor->rank)
        return REFUSE(job, term, "%s takes one index for a channel, or one for each axis",
                      sf_describe(tensor).text);
    if (term->index_count)
        return pick(job, term, term->index_count > 1 ? tensor->shape : &channels, name);
    if (parts_alpha && name->source->result.meaning.opaque)
        name->alpha = name->source;
    name->channels = (int)channels - (name->alpha != NULL);
    name->has_axis = channels > 1 || tensor->rank > 2;
    return SFUMO_OK;
}

static sfumo_status study_operator(job *job, const sf_calc_term *term, facts *result) {
    sf_numbers numbers[3] = {0};
    bool joins = term->op == SF_CALC_JOIN;
    result->channels = !joins;
    for (int i = 0; i < term->operand_count; i++) {
        const facts *operand = &job->facts[term->operands[i]];
        int before = result->channels, channels = operand->channels;
        if (!joins && before > 1 && channels > 1 && before != channels)
            return REFUSE(job, term,
                          "the channels are unequal, %d and %d: pick them with NAME[i], or build "
                          "them with [a, b, c]",
                          before, channels);
        result->channels = joins ? before + channels : SF_MAX(before, channels);
        result->has_axis |= joins || operand->has_axis;
        if (!joins && operand->alpha && (!result->alpha || channels > before))
            result->alpha = operand->alpha;
        numbers[i] = operand->numbers;
    }
    result->numbers = sf_numbers_after(term->op, numbers, term->operand_count);
    job->builds_channels |= joins && result->channels > 1;
    return term->index_count ? pick(job, term, &(int64_t){result->channels}, result) : SFUMO_OK;
}

/* With `parts_alpha`, a picture that has alpha stands for its colours. */
static sfumo_status study(job *job, bool parts_alpha) {
    for (int i = 0; i < job->calc->count; i++) {
        const sf_calc_term *term = &job->calc->terms[i];
        facts *each = &job->facts[i];
        *each = (facts){1, .numbers = sf_numbers_of_literal(term->number)};
        if (term->op != SF_CALC_NUMBER)
            SF_TRY(term->op == SF_CALC_NAME ? study_name(job, term, parts_alpha, each)
                                            : study_operator(job, term, each));
        if (each->channels + (each->alpha != NULL) > SF_MAX_CHANNELS)
            return REFUSE(job, term, "this has %d channels, and a picture at most %d",
                          each->channels, SF_MAX_CHANNELS);
    }
    return SFUMO_OK;
}

/* Tells each term's operands which of their channels it needs, from the result down. */
static void want_channel(job *job, int channel) {
    for (int i = 0; i < job->calc->count; i++)
        job->facts[i].wanted = i + 1 == job->calc->count ? channel : UNWANTED;
    for (int i = job->calc->count; i--;) {
        const sf_calc_term *term = &job->calc->terms[i];
        facts *each = &job->facts[i];
        if (each->wanted == UNWANTED)
            continue;
        int wanted = each->wanted = each->channels == 1 ? each->first : each->wanted;
        for (int k = 0; k < term->operand_count; k++) {
            facts *operand = &job->facts[term->operands[k]];
            if (term->op != SF_CALC_JOIN || (wanted >= 0 && wanted < operand->channels))
                operand->wanted = wanted;
            wanted -= term->op == SF_CALC_JOIN ? operand->channels : 0;
        }
    }
}

static int load(const job *job, sf_assembler *code, const source *source, int index) {
    return sf_assemble(code, (sf_instruction){source->load, .input = (int)(source - job->sources),
                                              .immediate = index});
}

static int assemble_term(const job *job, sf_assembler *code, const sf_calc_term *term,
                         const facts *own) {
    int values[3] = {0};
    sf_numbers numbers[3] = {0};
    if (term->op == SF_CALC_NUMBER)
        return sf_literal(code, (float)term->number);
    if (term->op == SF_CALC_NAME)
        return load(job, code, own->source, own->wanted);
    for (int i = 0; i < term->operand_count; i++) {
        const facts *operand = &job->facts[term->operands[i]];
        if (term->op <= SF_CALC_JOIN && operand->wanted != UNWANTED)
            return operand->value;
        values[i] = operand->value;
        numbers[i] = operand->numbers;
    }
    return sf_assemble_operator(code, term->op, values, numbers);
}

static sfumo_status assemble_channel(job *job, sf_assembler *code, int channel, int *result) {
    want_channel(job, channel);
    for (int i = 0; i < job->calc->count; i++) {
        const sf_calc_term *term = &job->calc->terms[i];
        if (job->facts[i].wanted != UNWANTED)
            *result = job->facts[i].value = assemble_term(job, code, term, &job->facts[i]);
        if (code->status)
            return SF_BLAME_WORD(job->calc, term->word, code->status);
    }
    return SFUMO_OK;
}

static int assemble_alpha(job *job, sf_assembler *code, const source *alpha) {
    const sfumo_tensor *tensor = &alpha->result.value->tensor;
    double opaque = job->program->meaning.opaque = alpha->result.meaning.opaque;
    job->program->meaning.opaque = sf_opaque_after(job->program, tensor->type);
    int value = load(job, code, alpha, sf_channels(tensor) - 1);
    float scale = (float)(job->program->meaning.opaque / opaque);
    return scale == 1 ? value : SF_DO(MULTIPLY, value, sf_literal(code, scale));
}

static sfumo_status emit(job *job, const facts *root) {
    sf_program *program = job->program;
    sfumo_tensor shape = job->sources->result.value->tensor;
    shape.type = job->calc->type ? job->calc->type : SFUMO_F32;
    shape.rank = root->has_axis ? 3 : 2;
    shape.shape[2] = root->has_axis ? root->channels + (root->alpha != NULL) : 0;
    sf_resume_from(program, &job->sources->result);
    program->meaning.opaque = 0;
    program->meaning.all_opaque = root->alpha && root->alpha->result.meaning.all_opaque;
    if (!(program->output = sf_new_value(program, &shape)))
        return SF_OUT_OF_MEMORY();
    program->output->holds_truths =
        root->numbers.kind == SF_TRUTHS && !job->calc->type && !root->alpha;

    sf_assembler code = {program->heap};
    int results[SF_MAX_CHANNELS], count = 0;
    bool repeats = !job->builds_channels && !root->alpha;
    for (; count < (repeats ? 1 : root->channels); count++)
        SF_TRY(assemble_channel(job, &code, repeats ? SF_EACH_CHANNEL : count, &results[count]));
    sf_result inputs[SF_MAX_PORTS];
    for (int i = 0; i < job->source_count; i++)
        inputs[i] = job->sources[i].result;
    SF_TRY(sf_spread_no_data(program, &code, inputs, job->source_count, results, count));
    if (root->alpha)
        results[count++] = assemble_alpha(job, &code, root->alpha);
    sf_node node = {SF_EXPRESSION, .input_count = job->source_count};
    for (int i = 0; i < job->source_count; i++)
        node.inputs[i] = job->sources[i].result.value;
    SF_TRY(sf_finish_expression(&code, results, count, &node.expression));
    return sf_emit_to(program, node, program->output);
}

/* The picture whose look the result most likely keeps: x if it is read, or else the first. */
static const sf_result *model_of(const job *job) {
    const sf_result *piped = sf_result_of(job->program, job->calc->piped);
    for (const source *each = job->sources; each < job->sources + job->source_count; each++)
        if (each->named->value == piped->value && each->load == SF_OP_SAMPLE)
            return &each->result;
    return &job->sources->result;
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sf_calc *calc = options;
    job job = {program, calc, sf_heap_new(program->heap, (size_t)calc->count, sizeof(facts))};
    if (!job.facts)
        return SF_OUT_OF_MEMORY();
    SF_TRY(add_first_source(&job));
    /* An expression that fits only with alpha as a channel, such as x * [1, 1, 1, 0.5], means it.
     */
    sfumo_status status = study(&job, true);
    SF_TRY(status == SFUMO_BAD_DATA ? study(&job, false) : status);
    SF_TRY(emit(&job, &job.facts[calc->count - 1]));
    const sf_result *model = model_of(&job);
    program->placement = model->placement;
    SF_TRY(sf_set_calc_levels(program, calc, model));
    if (job.sources->named->value->tensor.rank > 1)
        return SFUMO_OK;
    return view_as(program, program->output->tensor.type, program->output->tensor.rank - 2);
}

static sfumo_status bind(void *options, sfumo_graph *graph, sf_stage *stage) {
    sf_calc *calc = options;
    if (!calc->text || !*sf_skip_space(calc->text))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --expr, such as --expr '255 - x'");
    calc->piped = stage->from;
    SF_TRY(sf_parse_calc(calc, graph));
    for (const sf_calc_term *term = calc->terms; term < calc->terms + calc->count; term++)
        stage->reads_names |= term->op == SF_CALC_NAME && (term->ref.stage != stage->from.stage ||
                                                           term->ref.port != stage->from.port);
    return SFUMO_OK;
}

static const sf_option options[] = {
    {"expr", "E", "such as 'sqrt(x*x + dy*dy)', where x is the piped value", SF_OPTION_TEXT,
     offsetof(sf_calc, text)},
    SF_TYPE_OPTION(sf_calc, "f32"),
    {0},
};

const sf_op sf_op_calc = {
    .name = "calc",
    .summary = "arithmetic on each sample of one or more pictures",
    .options = options,
    .size = sizeof(sf_calc),
    .takes_any_tensor = true,
    .bind = bind,
    .lower = lower,
};
