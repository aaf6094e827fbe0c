/* A graph's names: for its inputs, for results, and for its further outputs. */
#include <string.h>

#include "ir/graph.h"

enum { LONGEST_NAME = 63, MAX_NAMES = 8192 };

static bool is_first_input(const char *name, size_t length) {
    return length == strlen(SF_FIRST_INPUT) && !strncmp(name, SF_FIRST_INPUT, length);
}

/* The latest, as the user's name hides one that a stage offered. */
static sf_name *find(const sfumo_graph *graph, const char *name, size_t length) {
    for (int i = graph->name_count; i--;)
        if (!strncmp(graph->names[i].name, name, length) && !graph->names[i].name[length])
            return &graph->names[i];
    return NULL;
}

const sf_ref *sf_find_name(const sfumo_graph *graph, const char *name, size_t length) {
    sf_name *found = find(graph, name, length);
    if (!found)
        return is_first_input(name, length) ? &graph->start : NULL;
    found->is_read = true;
    return &found->ref;
}

static sfumo_status add_name(sfumo_graph *graph, const char *name, sf_ref ref, bool is_offered) {
    const sf_name *same = find(graph, name, strlen(name));
    if (is_first_input(name, strlen(name)) || (same && !same->is_offered))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the name '%s' is taken: give each result its own",
                       name);
    if (graph->name_count == MAX_NAMES)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "a pipeline has at most %d names", MAX_NAMES);
    sf_name *names = sf_heap_grow(&graph->heap, graph->names, graph->name_count, sizeof *names);
    const char *copy = sf_heap_copy(&graph->heap, name, strlen(name) + 1);
    if (!names || !copy)
        return SF_OUT_OF_MEMORY();
    graph->names = names;
    names[graph->name_count++] = (sf_name){copy, ref, is_offered};
    return SFUMO_OK;
}

sfumo_status sf_offer_name(sfumo_graph *graph, const char *name, sf_ref ref) {
    char unique[4 * LONGEST_NAME];
    int length = SF_MIN(sf_format(unique, sizeof unique, "%s", name), 3 * LONGEST_NAME);
    for (int n = 2; find(graph, unique, strlen(unique)) || is_first_input(unique, strlen(unique));
         n++)
        sf_format(unique + length, sizeof unique - (size_t)length, "_%d", n);
    return add_name(graph, unique, ref, true);
}

static sfumo_status add_users_name(sfumo_graph *graph, const char *name, sf_ref ref) {
    if (!name || !*name || name[sf_name_length(name)] || strlen(name) > LONGEST_NAME)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "'%s' is no name, which has up to %d letters, digits and '_', and starts "
                       "with no digit",
                       name ? name : "", LONGEST_NAME);
    if (!strcmp(name, "x"))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the name 'x' is taken: in calc it is the piped value");
    return add_name(graph, name, ref, false);
}

static sfumo_status add_input(sfumo_graph *graph, const char *name) {
    if (name && !strcmp(name, SF_FIRST_INPUT))
        return SFUMO_OK;
    if (graph->input_count == SF_MAX_PORTS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "a graph has at most %d inputs", SF_MAX_PORTS);
    SF_TRY(add_users_name(graph, name, (sf_ref){SF_FROM_INPUT, graph->input_count}));
    graph->input_names[graph->input_count++] = graph->names[graph->name_count - 1].name;
    return SFUMO_OK;
}

const sf_ref *sf_imply_input(sfumo_graph *graph, const char *name, size_t length) {
    char copy[LONGEST_NAME + 1] = {0};
    if (!graph->implies_inputs || length > LONGEST_NAME)
        return NULL;
    return add_input(graph, memcpy(copy, name, length)) ? NULL : sf_find_name(graph, name, length);
}

static sfumo_status look_up(const sfumo_graph *graph, const char *name, sf_ref *ref) {
    const sf_ref *found = name ? sf_find_name(graph, name, strlen(name)) : NULL;
    if (!found)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "unknown name '%s'", name ? name : "");
    *ref = *found;
    return SFUMO_OK;
}

static sfumo_status add_output(sfumo_graph *graph, const char *name) {
    sf_name output;
    SF_TRY(look_up(graph, name, &output.ref));
    for (int i = 0; i < graph->further_count; i++)
        if (!strcmp(graph->further[i].name, name))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "'%s' is an output already", name);
    if (graph->further_count + 1 == SF_MAX_PORTS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "a graph has at most %d outputs", SF_MAX_PORTS);
    if (sf_has_counted_rows(graph, output.ref))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "'%s' is a table of %s, which can only be the last result", name,
                       sf_op_of(graph, output.ref)->name);
    if (!(output.name = sf_heap_copy(&graph->heap, name, strlen(name) + 1)))
        return SF_OUT_OF_MEMORY();
    graph->further[graph->further_count++] = output;
    return SFUMO_OK;
}

sfumo_status sfumo_graph_input(sfumo_graph *graph, const char *name) {
    SF_TRY(sf_graph_status(graph));
    return sf_graph_record(graph, add_input(graph, name));
}

sfumo_status sfumo_graph_name(sfumo_graph *graph, const char *name) {
    SF_TRY(sf_graph_status(graph));
    return sf_graph_record(graph, add_users_name(graph, name, graph->latest));
}

sfumo_status sfumo_graph_from(sfumo_graph *graph, const char *name) {
    SF_TRY(sf_graph_status(graph));
    return sf_graph_record(graph, look_up(graph, name, &graph->latest));
}

sfumo_status sfumo_graph_output(sfumo_graph *graph, const char *name) {
    SF_TRY(sf_graph_status(graph));
    return sf_graph_record(graph, add_output(graph, name));
}
