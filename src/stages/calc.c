/* calc: an expression's code for each channel, and its node. */
#include "ir/functions.h"
#include "stages/calc_shapes.h"
#include "stages/no_data.h"

enum { UNWANTED = SF_EACH_CHANNEL - 1 };

/* Tells each term's operands which of their channels it needs, from the result down. */
static void want_channel(sf_calc_job *job, int channel) {
    for (int i = 0; i < job->calc->count; i++)
        job->facts[i].wanted = i + 1 == job->calc->count ? channel : UNWANTED;
    for (int i = job->calc->count; i--;) {
        const sf_calc_term *term = &job->calc->terms[i];
        sf_calc_facts *each = &job->facts[i];
        if (each->wanted == UNWANTED)
            continue;
        int wanted = each->wanted = each->channels == 1 ? each->first : each->wanted;
        for (int k = 0; k < term->operand_count; k++) {
            sf_calc_facts *operand = &job->facts[term->operands[k]];
            if (term->op != SF_CALC_JOIN || (wanted >= 0 && wanted < operand->channels))
                operand->wanted = wanted;
            wanted -= term->op == SF_CALC_JOIN ? operand->channels : 0;
        }
    }
}

static int load(const sf_calc_job *job, sf_assembler *code, const sf_calc_source *source,
                int index) {
    return sf_assemble(code, (sf_instruction){source->load, .input = (int)(source - job->sources),
                                              .immediate = index});
}

static int assemble_term(const sf_calc_job *job, sf_assembler *code, const sf_calc_term *term,
                         const sf_calc_facts *own) {
    int values[3] = {0};
    sf_numbers numbers[3] = {0};
    if (term->op == SF_CALC_NUMBER)
        return sf_literal(code, term->number);
    if (term->op == SF_CALC_NAME)
        return load(job, code, own->source, own->wanted);
    for (int i = 0; i < term->operand_count; i++) {
        const sf_calc_facts *operand = &job->facts[term->operands[i]];
        if (term->op <= SF_CALC_JOIN && operand->wanted != UNWANTED)
            return operand->value;
        values[i] = operand->value;
        numbers[i] = operand->numbers;
    }
    return sf_assemble_operator(code, term->op, values, numbers);
}

static sfumo_status assemble_channel(sf_calc_job *job, sf_assembler *code, int channel,
                                     int *result) {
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

static int assemble_alpha(sf_calc_job *job, sf_assembler *code, const sf_calc_source *alpha) {
    const sfumo_tensor *tensor = &alpha->result.value->tensor;
    double opaque = job->program->meaning.opaque = alpha->result.meaning.opaque;
    job->program->meaning.opaque = sf_opaque_after(job->program, tensor->type);
    int value = load(job, code, alpha, sf_channels(tensor) - 1);
    double scale = job->program->meaning.opaque / opaque;
    return scale == 1 ? value : SF_DO(MULTIPLY, value, sf_literal(code, scale));
}

static sfumo_status emit(sf_calc_job *job, const sf_calc_facts *root) {
    sf_program *program = job->program;
    sfumo_tensor shape = job->sources->result.value->tensor;
    bool is_wide = sf_reads_wide_samples(job);
    shape.type = job->calc->type ? job->calc->type : is_wide ? SFUMO_F64 : SFUMO_F32;
    shape.rank = root->has_axis ? 3 : 2;
    shape.shape[2] = root->has_axis ? root->channels + (root->alpha != NULL) : 0;
    sf_resume_from(program, &job->sources->result);
    program->meaning.opaque = 0;
    program->meaning.all_opaque = root->alpha && root->alpha->result.meaning.all_opaque;
    if (!(program->output = sf_new_value(program, &shape)))
        return SF_OUT_OF_MEMORY();
    program->output->holds_truths = root->numbers.kind == SF_TRUTHS && !job->calc->type;

    sf_assembler code = {program->heap, is_wide || sf_is_wide(shape.type)};
    int results[SF_MAX_CHANNELS], count = 0;
    bool repeats = !job->builds_channels && !root->alpha;
    for (; count < (repeats ? 1 : root->channels); count++)
        SF_TRY(assemble_channel(job, &code, repeats ? SF_EACH_CHANNEL : count, &results[count]));
    sf_result inputs[SF_MAX_PORTS];
    for (int i = 0; i < job->source_count; i++) {
        inputs[i] = job->sources[i].result;
        if (job->sources[i].load == SF_OP_SAMPLE) /* a mask that selects colours gives colours */
            program->meaning.is_coded &= inputs[i].meaning.is_coded;
    }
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
static const sf_result *model_of(const sf_calc_job *job) {
    for (const sf_calc_source *each = job->sources; each < job->sources + job->source_count; each++)
        if (sf_is_piped(job, each) && each->load == SF_OP_SAMPLE)
            return &each->result;
    return &job->sources->result;
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sf_calc *calc = options;
    sf_calc_job job = {program, calc};
    SF_TRY(sf_study_calc(&job));
    SF_TRY(emit(&job, &job.facts[calc->count - 1]));
    for (int i = 0; i < job.source_count && program->placement.lost; i++)
        if (job.sources[i].load == SF_OP_SAMPLE)
            program->placement = job.sources[i].result.placement;
    SF_TRY(sf_set_calc_levels(program, calc, model_of(&job)));
    if (job.sources->named->value->tensor.rank > 1)
        return SFUMO_OK;
    return sf_view_as(program, program->output->tensor.rank - 2);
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
    SF_ANY_TYPE_OPTION(sf_calc, "f32, or f64 from f64 or s32"),
    {0},
};

const sf_op sf_op_calc = {
    .name = "calc",
    .summary = "arithmetic on each sample of one or more pictures",
    .options = options,
    .size = sizeof(sf_calc),
    .takes_any_tensor = true,
    .further_types = SF_FURTHER_TYPES,
    .bind = bind,
    .lower = lower,
};
