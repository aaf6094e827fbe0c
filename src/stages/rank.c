#include "stages/rank.h"

#include <math.h>

#include "stages/hidden_parts.h"

float sf_neutral_value(sfumo_type type, sf_order order) {
    return sf_is_float(type)
               ? NAN
               : (float)(order == SF_LEAST ? sf_types[type].high : sf_types[type].low);
}

/* Puts what the ranks pass over in the place of each hidden sample. For a median, only NaN does. */
static sfumo_status hide(job *job, sf_order order) {
    sfumo_type type = order == SF_MEDIAN ? SFUMO_F32 : job->picture->tensor.type;
    for (int c = 0; c < job->count; c++)
        job->results[c] = SELECT(is_hidden(job, 0, c), NUMBER(sf_neutral_value(type, order)),
                                 colour_of(job, 0, c));
    return join(job, alpha_of(job, 0), &job->picture, 1, type);
}

/* The result is missing where the picture is, and has no colour where it is transparent. */
static sfumo_status restore(job *job) {
    enum { RANKED, PICTURE };
    sfumo_type type = job->picture->tensor.type;
    int alpha = alpha_of(job, RANKED);
    for (int c = 0; c < job->count; c++) {
        int colour = SELECT(OP(LESS_EQUAL, alpha, NUMBER(0)), NUMBER(0), colour_of(job, RANKED, c));
        job->results[c] = job->meaning.has_no_data
                              ? sf_mark_missing(&job->code, &job->meaning, type,
                                                is_missing(job, PICTURE, c), colour)
                              : colour;
    }
    return join(job, alpha, (sf_value *[]){job->program->output, job->picture},
                1 + job->meaning.has_no_data, type);
}

sfumo_status sf_emit_ranks(sf_program *program, const sf_node *nodes, int count) {
    sf_meaning *meaning = &program->meaning;
    const sf_window *window = &nodes->window;
    sf_order order = nodes->rank->order;
    bool hides = sf_hides_samples(meaning);
    bool is_mask = program->output->tensor.type == SFUMO_BOOL;
    SF_TRY(is_mask ? sf_emit_convert_to(program, 1, 0, SFUMO_U8) : SFUMO_OK);
    job job = start(program, program->output);
    SF_TRY(hides ? hide(&job, order) : SFUMO_OK);
    for (int i = 0; i < count; i++)
        SF_TRY(sf_emit(program, nodes[i], SFUMO_SAME_TYPE));
    bool may_show = order == SF_GREATEST ? window->outside > meaning->opaque
                                         : window->outside < meaning->opaque;
    if (window->border == SFUMO_BORDER_CONSTANT && may_show)
        meaning->all_opaque = false;
    SF_TRY(hides ? restore(&job) : SFUMO_OK);
    return is_mask ? sf_emit_convert_to(program, 1, 0, SFUMO_BOOL) : SFUMO_OK;
}

sfumo_status sf_emit_difference(sf_program *program, sf_value *larger, sf_value *smaller,
                                sf_value *original) {
    enum { LARGER, SMALLER };
    sfumo_type type = original->tensor.type;
    sf_meaning *after = &program->meaning;
    job made = start(program, original), *job = &made;
    bool hides = sf_hides_samples(after);
    if (after->has_no_data && after->no_data == 0) /* the difference in every flat area */
        after->no_data = sf_hides_white(type) ? NAN : sf_types[type].high;
    sf_fit_no_data(after, type);
    for (int c = 0; c < job->count; c++) {
        int difference = OP(SUBTRACT, colour_of(job, LARGER, c), colour_of(job, SMALLER, c));
        if (type == SFUMO_BOOL)
            difference = OP(MAX, difference, NUMBER(0));
        if (hides && after->opaque) {
            int least = OP(MIN, alpha_of(job, LARGER), alpha_of(job, ORIGINAL));
            difference = SELECT(OP(LESS_EQUAL, least, NUMBER(0)), NUMBER(0), difference);
        }
        job->results[c] =
            after->has_no_data
                ? sf_mark_missing(&job->code, after, type, is_missing(job, ORIGINAL, c), difference)
                : difference;
    }
    return join(job, alpha_of(job, ORIGINAL), (sf_value *[]){larger, smaller, original},
                2 + (hides || after->opaque), type);
}
