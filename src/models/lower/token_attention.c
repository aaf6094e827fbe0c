/* ONNX's Attention, as products and a softmax. */
#include <math.h>

#include "models/lower/rules.h"

enum { QUERIES, KEYS, VALUES, MASK };
enum { HEADS = 1, TOKENS, DEPTH };

/* With three axes, the heads lie side by side in the last. */
static sfumo_status read_heads(sf_net_builder *builder, int input, sf_net_tensor *x) {
    *x = *sf_input(builder, input);
    const int64_t heads = sf_integer(builder, input ? "kv_num_heads" : "q_num_heads", 0);
    if (x->rank != sf_input(builder, QUERIES)->rank || !sf_term_count(x) ||
        (x->rank != SF_AXES && (x->rank != 3 || heads < 1)))
        return SF_REFUSE("cannot find the heads of %s", sf_describe_net_tensor(x).text);
    if (x->rank == SF_AXES)
        return SFUMO_OK;
    SF_TRY(sf_reshape(builder, SF_AXES,
                      (int64_t[]){x->shape[0], x->shape[1], heads, x->shape[2] / heads}, x));
    sf_swap_axes(x, HEADS, TOKENS);
    return SFUMO_OK;
}

/* Several heads of queries may share one of keys and values. */
static sfumo_status share_heads(sf_net_builder *builder, int64_t heads, sf_net_tensor *x) {
    sf_net_tensor shared = *x;
    shared.shape[HEADS] = heads;
    sf_insert_axis(x, TOKENS);
    x->shape[TOKENS] = heads / x->shape[HEADS];
    return sf_reshape(builder, SF_AXES, shared.shape, x);
}

static sfumo_status keep_where(sf_net_builder *builder, sf_net_tensor allowed, float otherwise,
                               sf_net_tensor *x) {
    sf_net_tensor arguments[] = {allowed, *x, {0}};
    SF_TRY(sf_net_number(builder, otherwise, &arguments[2]));
    SF_TRY(sf_net_call(builder, SF_SELECT, arguments));
    *x = *arguments;
    return SFUMO_OK;
}

static sfumo_status hide_later_keys(sf_net_builder *builder, sf_net_tensor *scores) {
    const int64_t keys = scores->shape[DEPTH];
    sf_net_tensor allowed = {2, {scores->shape[TOKENS], keys}};
    sf_array *array;
    SF_TRY(sf_new_constant(builder, SF_BOOL, &allowed, &array));
    for (int64_t i = 0; i < array->count; i++)
        array->integers[i] = i % keys <= i / keys;
    return keep_where(builder, allowed, -INFINITY, scores);
}

/* Turns scores into weights. A query that may see no key gives none of them any. */
static sfumo_status weigh(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *mask = sf_input(builder, MASK);
    const float cap = sf_real(builder, "softcap", 0);
    if (cap > 0) {
        SF_TRY(sf_net_with_number(builder, SF_DIVIDE, x, cap));
        SF_TRY(sf_net_apply(builder, SF_TANH, x));
        SF_TRY(sf_net_with_number(builder, SF_MULTIPLY, x, cap));
    }
    if (mask && mask->rank > SF_AXES)
        return SF_REFUSE("its mask has more than 4 axes");
    if (mask)
        SF_TRY(mask->type == SF_BOOL ? keep_where(builder, *mask, -INFINITY, x)
                                     : sf_net_combination(builder, SF_ADD, x, *mask));
    SF_TRY(sf_integer(builder, "is_causal", 0) ? hide_later_keys(builder, x) : SFUMO_OK);
    sf_net_tensor sees = *x;
    SF_TRY(sf_net_reduce(builder, SF_AXIS_SOFTMAX, DEPTH, x));
    if (!mask)
        return SFUMO_OK;
    SF_TRY(sf_net_reduce(builder, SF_AXIS_MAX, DEPTH, &sees));
    SF_TRY(sf_net_with_number(builder, SF_EQUAL, &sees, -INFINITY));
    SF_TRY(sf_net_with_number(builder, SF_EQUAL, &sees, 0));
    return keep_where(builder, sees, 0, x);
}

sfumo_status sf_rule_token_attention(sf_net_builder *builder, sf_net_tensor *x) {
    sf_net_tensor keys, values;
    SF_TRY(read_heads(builder, QUERIES, x));
    SF_TRY(read_heads(builder, KEYS, &keys));
    SF_TRY(read_heads(builder, VALUES, &values));
    SF_TRY(share_heads(builder, x->shape[HEADS], &keys));
    SF_TRY(share_heads(builder, x->shape[HEADS], &values));
    SF_TRY(sf_net_with_number(builder, SF_MULTIPLY, x,
                              sf_real(builder, "scale", 1 / sqrtf((float)x->shape[DEPTH]))));
    sf_swap_axes(&keys, TOKENS, DEPTH);
    SF_TRY(sf_net_matmul(builder, x, keys));
    SF_TRY(weigh(builder, x));
    SF_TRY(sf_net_matmul(builder, x, values));
    if (sf_input(builder, QUERIES)->rank == SF_AXES)
        return SFUMO_OK;
    sf_swap_axes(x, HEADS, TOKENS);
    return sf_reshape(builder, 3, (int64_t[]){x->shape[0], x->shape[1], x->shape[2] * x->shape[3]},
                      x);
}
