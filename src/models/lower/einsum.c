/* Einsum, as sums and matrix products of one pair of terms after another. */
#include <string.h>

#include "models/lower/rules.h"

/* Labels are letters, in their order as characters, after those of the axes that "..." stands for.
 * Those count from the last. */
typedef uint64_t label_set;
#define LABEL(letter) (SFUMO_MAX_RANK + (letter) - 'A' - ((letter) >= 'a' ? 'a' - 'Z' - 1 : 0))
#define ONLY(label) ((label_set)1 << (label))
#define ELLIPSIS (ONLY(SFUMO_MAX_RANK) - 1)

typedef struct labelled {
    sf_net_tensor term;
    int labels[SFUMO_MAX_RANK];
} labelled;

static label_set labels_of(const labelled *x) {
    label_set set = 0;
    for (int axis = 0; axis < x->term.rank; axis++)
        set |= ONLY(x->labels[axis]);
    return set;
}

static int axis_of(const labelled *x, int label) {
    int axis = 0;
    while (x->labels[axis] != label)
        axis++;
    return axis;
}

/* Reads one term of the equation, in which "..." stands for `unnamed` axes. Returns its rank, or
 * -1.
 */
static int read_labels(const char **at, int unnamed, int labels[SFUMO_MAX_RANK]) {
    int rank = 0;
    for (; **at && !strchr(",-", **at); ++*at) {
        const char c = **at;
        if (!strncmp(*at, "...", 3) && unnamed >= 0 && rank + unnamed <= SFUMO_MAX_RANK) {
            while (unnamed--)
                labels[rank++] = unnamed;
            *at += 2;
        } else if (((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) && rank < SFUMO_MAX_RANK) {
            labels[rank++] = LABEL(c);
        } else if (c != ' ') {
            return -1;
        }
    }
    return rank;
}

static bool read_input(const char **at, const sf_net_tensor *term, labelled *x) {
    const int named = read_labels(&(const char *){*at}, 0, x->labels);
    x->term = *term;
    return named >= 0 && read_labels(at, term->rank - named, x->labels) == term->rank;
}

static void drop_axis(labelled *x, int axis) {
    sf_remove_axis(&x->term, axis);
    memmove(x->labels + axis, x->labels + axis + 1, (size_t)(x->term.rank - axis) * sizeof(int));
}

/* Takes the diagonal where a label repeats, and sums the axes whose labels are not `kept`. */
static sfumo_status simplify(sf_net_builder *builder, label_set kept, labelled *x) {
    sf_net_tensor *term = &x->term;
    for (int axis = term->rank - 1; axis >= 0; axis--) {
        const int first = axis_of(x, x->labels[axis]);
        if (term->shape[first] != term->shape[axis])
            return SF_REFUSE("%s has no such diagonal", sf_describe_net_tensor(term).text);
        if (first != axis) {
            term->strides[first] += term->strides[axis];
            drop_axis(x, axis);
            SF_TRY(term->constant ? SFUMO_OK
                                  : sf_slice_view(builder, first, 0, 1, term->shape[first], term));
        } else if (!(kept & ONLY(x->labels[axis]))) {
            SF_TRY(sf_net_reduce(builder, SF_AXIS_SUM, axis, term));
            drop_axis(x, axis);
        }
    }
    return SFUMO_OK;
}

/* Appends the axes of `x` that have these labels to `to`. Returns how many elements they span. */
static int64_t append(const labelled *x, label_set labels, labelled *to) {
    int64_t count = 1;
    for (; labels; labels &= labels - 1) {
        const int axis = axis_of(x, __builtin_ctzll(labels)), at = to->term.rank++;
        to->labels[at] = x->labels[axis];
        to->term.strides[at] = x->term.strides[axis];
        count *= to->term.shape[at] = x->term.shape[axis];
    }
    return count;
}

static sfumo_status as_matrices(sf_net_builder *builder, const labelled *x, label_set batch,
                                label_set rows, label_set columns, sf_net_tensor *matrices) {
    labelled ordered = {x->term};
    int64_t shape[SFUMO_MAX_RANK];
    ordered.term.rank = 0;
    append(x, batch, &ordered);
    const int rank = ordered.term.rank;
    memcpy(shape, ordered.term.shape, sizeof shape);
    shape[rank] = append(x, rows, &ordered);
    shape[rank + 1] = append(x, columns, &ordered);
    *matrices = ordered.term;
    return sf_reshape(builder, rank + 2, shape, matrices);
}

static sfumo_status contract(sf_net_builder *builder, label_set kept, labelled *a, labelled b) {
    SF_TRY(simplify(builder, kept | labels_of(&b), a));
    SF_TRY(simplify(builder, kept | labels_of(a), &b));
    const label_set both = labels_of(a) & labels_of(&b), batch = both & kept;
    const label_set rows = labels_of(a) & ~both, columns = labels_of(&b) & ~both;
    if (__builtin_popcountll(batch) + SF_MAX(__builtin_popcountll(rows | columns), 2) >
        SFUMO_MAX_RANK)
        return SF_REFUSE("its result has too many axes");
    sf_net_tensor first, second;
    SF_TRY(as_matrices(builder, a, batch, rows, both & ~kept, &first));
    SF_TRY(as_matrices(builder, &b, batch, both & ~kept, columns, &second));
    SF_TRY(sf_net_matmul(builder, &first, second));
    labelled result = {0};
    append(a, batch, &result);
    memcpy(result.term.shape, first.shape, sizeof first.shape);
    append(a, rows, &result);
    append(&b, columns, &result);
    *a = result;
    a->term = first;
    return sf_reshape(builder, result.term.rank, result.term.shape, &a->term);
}

/* The labels of the inputs from `first` on, at which the equation is. False if it is malformed. */
static bool survey(const sf_net_builder *builder, int first, const char **at, label_set *seen,
                   label_set *repeated) {
    for (int i = first; sf_input(builder, i); i++) {
        labelled x;
        if ((i && *(*at)++ != ',') || !read_input(at, sf_input(builder, i), &x))
            return false;
        for (int axis = 0; axis < x.term.rank; axis++)
            *repeated |= *seen & ONLY(x.labels[axis]), *seen |= ONLY(x.labels[axis]);
    }
    return true;
}

/* Without an arrow, it has the unnamed axes and then those that are named only once. */
static bool read_output(const sf_net_builder *builder, const char *at, labelled *result) {
    label_set seen = 0, repeated = 0;
    if (!survey(builder, 0, &at, &seen, &repeated) || (*at && strncmp(at, "->", 2) != 0))
        return false;
    int *rank = &result->term.rank, unnamed = __builtin_popcountll(seen & ELLIPSIS);
    if (*at) {
        at += 2;
        *rank = read_labels(&at, unnamed, result->labels);
        return *rank >= 0 && !*at && __builtin_popcountll(labels_of(result) & seen) == *rank;
    }
    *rank = read_labels(&(const char *){"..."}, unnamed, result->labels);
    for (seen &= ~repeated & ~ELLIPSIS; seen && *rank < SFUMO_MAX_RANK; seen &= seen - 1)
        result->labels[(*rank)++] = __builtin_ctzll(seen);
    return !seen;
}

sfumo_status sf_rule_einsum(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_attribute *equation = sf_attribute_named(builder, "equation");
    const char *at = equation && equation->text ? equation->text : "";
    labelled result = {0}, so_far, next;
    if (!read_output(builder, at, &result))
        return SF_REFUSE("the equation '%s' does not fit its inputs", at);
    read_input(&at, x, &so_far);
    for (int i = 1; sf_input(builder, i); i++) {
        label_set kept = labels_of(&result);
        at++;
        read_input(&at, sf_input(builder, i), &next);
        survey(builder, i + 1, &(const char *){at}, &kept, &(label_set){0});
        SF_TRY(contract(builder, kept, &so_far, next));
    }
    SF_TRY(simplify(builder, labels_of(&result), &so_far));
    labelled ordered = {so_far.term};
    ordered.term.rank = 0;
    for (int axis = 0; axis < result.term.rank; axis++)
        append(&so_far, ONLY(result.labels[axis]), &ordered);
    *x = ordered.term;
    return SFUMO_OK;
}
