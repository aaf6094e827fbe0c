/* Pipeline text: statements of stages joined by '|', with words quoted as in a shell. */
#include <string.h>

#include "base/float_mode.h"
#include "stages/stages.h"

const sf_op *const sf_ops[] = {
    /* Linear filters. */
    &sf_op_blur,
    &sf_op_box,
    &sf_op_filter,
    &sf_op_sepfilter,
    &sf_op_sobel,
    &sf_op_scharr,
    &sf_op_laplacian,
    &sf_op_unsharp,
    /* Other filters. */
    &sf_op_erode,
    &sf_op_dilate,
    &sf_op_morph,
    &sf_op_median,
    &sf_op_bilateral,

    /* Values and colours. */
    &sf_op_gray,
    &sf_op_convert,
    &sf_op_calc,
    &sf_op_color,
    &sf_op_inrange,
    &sf_op_normalize,
    /* Thresholds and histograms. */
    &sf_op_threshold,
    &sf_op_lut,
    &sf_op_equalize,
    &sf_op_clahe,
    &sf_op_histogram,
    &sf_op_stats,

    /* Geometry. */
    &sf_op_resize,
    &sf_op_slice,
    &sf_op_crop,
    &sf_op_pad,
    &sf_op_warp,
    &sf_op_rotate,
    &sf_op_remap,
    /* Features. */
    &sf_op_canny,
    &sf_op_components,
    &sf_op_corners,
    /* Networks. */
    &sf_op_upscale,
    &sf_op_infer,
    NULL,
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

static bool ends_statement(const char *at) {
    return *at == ';' && (!at[1] || sf_is_space(at[1]));
}

static bool ends_stage(const char *at) {
    return !*at || *at == '|' || ends_statement(at);
}

/* As in a shell. But where a backslash belongs in paths, it escapes only what ends a word,
 * and quotes. */
static bool is_escape(const char *at, char quote) {
    if (*at != '\\' || !at[1] || quote == '\'')
        return false;
    if (sf_is_separator(*at))
        return strchr(quote ? "\"" : "\"' ;|", at[1]);
    return !quote || strchr("\"\\$`", at[1]);
}

/* Copies one word to `*out` without its quotes, and moves both cursors past it. */
static sfumo_status unquote(const char **text, char **out) {
    const char *at = *text;
    char quote = 0;
    for (; *at && (quote || (!ends_stage(at) && !sf_is_space(*at))); at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        if (is_escape(at, quote))
            at++;
        *(*out)++ = *at;
    }
    if (quote)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the pipeline has an unclosed %c in: %s", quote, *text);
    *(*out)++ = 0;
    *text = at;
    return SFUMO_OK;
}

typedef struct parser {
    sfumo_graph *graph;
    const char *text, *at;
    char *letters, **words;
} parser;

static int column_of(const parser *parser, const char *at) {
    return (int)(at - parser->text) + 1;
}

/* A lone statement that started from a further input would never read "in", so it is a mistake. */
static bool has_statements(const parser *parser) {
    const char *at = parser->text;
    while (*at && !ends_statement(at))
        at++;
    return *at && *sf_skip_space(at + 1);
}

/* Only a statement's first stage may be a name instead. */
static sfumo_status read_stage(parser *parser, bool is_first) {
    int count = 0, column = column_of(parser, sf_skip_space(parser->at));
    while (!ends_stage(parser->at = sf_skip_space(parser->at))) {
        parser->words[count++] = parser->letters;
        SF_TRY(unquote(&parser->at, &parser->letters));
    }
    if (!count)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the pipeline has an empty stage at character %d",
                       column);
    const char *word = *parser->words;
    const sf_op *op = sf_find_op(word);
    bool is_name = sf_find_name(parser->graph, word, strlen(word));
    if (!is_name && !op && is_first && count == 1 && has_statements(parser))
        is_name = sf_imply_input(parser->graph, word, strlen(word));
    if (is_name && is_first && count == 1)
        return sfumo_graph_from(parser->graph, word);
    if (op)
        return sf_add_words(parser->graph, op, parser->words + 1, count - 1);
    if (is_name)
        return SF_FAIL(
            SFUMO_BAD_ARGUMENT,
            "'%s' at character %d is a name, which can only start a statement, before a '|'", word,
            column);
    return SF_FAIL(SFUMO_BAD_ARGUMENT, "unknown stage '%s'%s at character %d (%s)", word,
                   is_first && count == 1 ? " or name" : "", column,
                   strchr(word, ';') ? "a ';' that ends a statement needs a space after it"
                                     : "see 'sfumo --help'");
}

static sfumo_status read_statement(parser *parser) {
    const char *start = sf_skip_space(parser->at), *name = NULL;
    size_t length = sf_name_length(start);
    if (length && *sf_skip_space(start + length) == '=') {
        name = memcpy(parser->letters, start, length);
        parser->letters += length + 1;
        parser->at = sf_skip_space(start + length) + 1;
        if (sf_find_op(name))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "the name '%s' at character %d is a stage's: give another", name,
                           column_of(parser, start));
    }
    SF_TRY(read_stage(parser, true));
    while (sf_scan_word(&parser->at, "|"))
        SF_TRY(read_stage(parser, false));
    return name ? sfumo_graph_name(parser->graph, name) : SFUMO_OK;
}

static sfumo_status add_pipeline(sfumo_graph *graph, const char *text, sf_heap *heap) {
    if (!text)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the pipeline is NULL");
    parser parser = {graph, text, text, sf_heap_new(heap, strlen(text) + 1, 1),
                     sf_heap_new(heap, strlen(text) / 2 + 1, sizeof(char *))};
    if (!parser.letters || !parser.words)
        return SF_OUT_OF_MEMORY();
    SF_TRY(read_statement(&parser));
    while (sf_scan_word(&parser.at, ";") && *sf_skip_space(parser.at)) {
        SF_TRY(sfumo_graph_from(graph, SF_FIRST_INPUT));
        SF_TRY(read_statement(&parser));
    }
    return SFUMO_OK;
}

sfumo_status sfumo_add_pipeline(sfumo_graph *graph, const char *text) {
    SF_TRY(sf_graph_status(graph));
    sf_heap heap = {0};
    sfumo_status status = add_pipeline(graph, text, &heap);
    sf_heap_free(&heap);
    return sf_graph_record(graph, status);
}
