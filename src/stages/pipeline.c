/* Pipeline text: stages joined by '|', with words quoted as in a shell. */
#include <string.h>

#include "base/float_mode.h"
#include "stages/stages.h"

const sf_op *const sf_ops[] = {
    &sf_op_blur,    &sf_op_box,     &sf_op_filter,    &sf_op_sepfilter,
    &sf_op_sobel,   &sf_op_scharr,  &sf_op_laplacian, &sf_op_unsharp,
    &sf_op_gray,    &sf_op_convert, &sf_op_resize,    &sf_op_slice,
    &sf_op_corners, &sf_op_upscale, &sf_op_infer,     NULL,
};

const sf_op *sf_find_op(const char *name) {
    const sf_op *const *op = sf_ops;
    while (*op && strcmp((*op)->name, name) != 0)
        op++;
    return *op;
}

static sfumo_status read_options(const sf_op *op, char *const *words, int count, void *options,
                                 sf_heap *heap) {
    if (!options)
        return SF_OUT_OF_MEMORY();
    uint64_t given = 0;
    for (int at = 0; at < count;) {
        const sf_option *option = sf_find_option(op->options, words[at]);
        if (!option)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s '%s' (see 'sfumo %s --help')",
                           *words[at] == '-' ? "unknown option" : "unexpected word", words[at],
                           op->name);
        uint64_t bit = UINT64_C(1) << (option - op->options);
        uint64_t before = given & bit ? sf_hash_options(0, op->options, options) : 0;
        SF_TRY(sf_read_option(option, words, count, &at, options, heap));
        if (given & bit && before != sf_hash_options(0, op->options, options))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s is given twice", option->name);
        given |= bit;
    }
    return SFUMO_OK;
}

sfumo_status sf_add_words(sfumo_graph *graph, const sf_op *op, char *const *words, int count) {
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(sf_graph_status(graph));
    sf_heap heap = {0};
    void *options = sf_heap_new(&heap, 1, op->size);
    sf_collect_dependencies(&graph->dependencies);
    sfumo_status status = read_options(op, words, count, options, &heap);
    sf_collect_dependencies(NULL);
    status = status ? sf_graph_record(graph, SF_BLAME(status, "%s", op->name))
                    : sf_graph_add(graph, op, options, op->size);
    sf_heap_free(&heap);
    return status;
}

/* Copies one word to `*out` without its quotes, and moves both cursors past it. */
static sfumo_status unquote(const char **text, char **out) {
    const char *at = *text;
    char quote = 0;
    for (; *at && (quote || (*at != '|' && !sf_is_space(*at))); at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            at++;
        *(*out)++ = *at;
    }
    if (quote)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the pipeline has an unclosed %c in: %s", quote, *text);
    *(*out)++ = 0;
    *text = at;
    return SFUMO_OK;
}

static sfumo_status add_pipeline(sfumo_graph *graph, const char *text, sf_heap *heap) {
    if (!text)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the pipeline is NULL");
    char *letters = sf_heap_new(heap, strlen(text) + 1, 1);
    char **words = sf_heap_new(heap, strlen(text) / 2 + 1, sizeof *words);
    if (!letters || !words)
        return SF_OUT_OF_MEMORY();
    do {
        int count = 0;
        while (*(text = sf_skip_space(text)) && *text != '|') {
            words[count++] = letters;
            SF_TRY(unquote(&text, &letters));
        }
        if (!count)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "the pipeline has an empty stage");
        const sf_op *op = sf_find_op(words[0]);
        if (!op)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "unknown stage '%s' (see 'sfumo --help')", words[0]);
        SF_TRY(sf_add_words(graph, op, words + 1, count - 1));
    } while (*text++);
    return SFUMO_OK;
}

sfumo_status sfumo_add_pipeline(sfumo_graph *graph, const char *text) {
    SF_TRY(sf_graph_status(graph));
    sf_heap heap = {0};
    sfumo_status status = add_pipeline(graph, text, &heap);
    sf_heap_free(&heap);
    return sf_graph_record(graph, status);
}
