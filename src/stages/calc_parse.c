/* calc's text, which has Python's grammar and precedence. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stages/calc.h"

enum { MAX_NESTING = 256, MAX_TERMS = 65536, MAX_LENGTH = 1 << 20, LONGEST_QUOTE = 64 };

enum { COMPARISON = 1, OR, XOR, AND, SUM, PRODUCT, UNARY, POWER };

/* A spelling comes before those that it starts with. */
static const struct infix {
    const char *spelling;
    sf_calc_op op;
    int precedence;
} infixes[] = {
    {"**", SF_CALC_POW, POWER},
    {"*", SF_CALC_MULTIPLY, PRODUCT},
    {"//", SF_CALC_FLOOR_DIVIDE, PRODUCT},
    {"/", SF_CALC_DIVIDE, PRODUCT},
    {"%", SF_CALC_MODULO, PRODUCT},
    {"+", SF_CALC_ADD, SUM},
    {"-", SF_CALC_SUBTRACT, SUM},
    {"&", SF_CALC_AND, AND},
    {"^", SF_CALC_XOR, XOR},
    {"|", SF_CALC_OR, OR},
    {"<=", SF_CALC_LESS_EQUAL, COMPARISON},
    {"<", SF_CALC_LESS, COMPARISON},
    {">=", SF_CALC_GREATER_EQUAL, COMPARISON},
    {">", SF_CALC_GREATER, COMPARISON},
    {"==", SF_CALC_EQUAL, COMPARISON},
    {"!=", SF_CALC_NOT_EQUAL, COMPARISON},
};

static const struct function {
    const char *name;
    int least, most; /* arguments */
    sf_calc_op op;
    sf_calc_op then; /* if set, takes in each argument after the second */
} functions[] = {
    {"where", 3, 3, SF_CALC_WHERE},
    {"min", 2, INT_MAX, SF_CALC_MIN, SF_CALC_MIN},
    {"max", 2, INT_MAX, SF_CALC_MAX, SF_CALC_MAX},
    {"clip", 3, 3, SF_CALC_MAX, SF_CALC_MIN},
    {"abs", 1, 1, SF_CALC_ABS},
    {"floor", 1, 1, SF_CALC_FLOOR},
    {"round", 1, 1, SF_CALC_ROUND},
    {"sqrt", 1, 1, SF_CALC_SQRT},
    {"exp", 1, 1, SF_CALC_EXP},
    {"log", 1, 1, SF_CALC_LOG},
    {"pow", 2, 2, SF_CALC_POW},
    {"atan2", 2, 2, SF_CALC_ATAN2},
};

static const struct constant {
    const char *name;
    double value;
} constants[] = {{"pi", M_PI}, {"inf", INFINITY}, {"nan", NAN}};

typedef struct parser {
    sf_calc *calc;
    sfumo_graph *graph;
    const char *at;
    int depth;
} parser;

void sf_point_at_word(const sf_calc *calc, sf_word word) {
    int skipped = SF_MAX(word.at - LONGEST_QUOTE + 16, 0);
    const char *quote = calc->text + skipped, *before = skipped ? "..." : "",
               *after = strlen(quote) > LONGEST_QUOTE ? "..." : "";
    if (!word.length)
        sf_prefix_error("at the end of \"%s%s\"", before, quote);
    else
        sf_prefix_error("'%.*s' at character %d of \"%s%.*s%s\"",
                        SF_MIN(word.length, LONGEST_QUOTE), calc->text + word.at, word.at + 1,
                        before, LONGEST_QUOTE, quote, after);
}

#define REFUSE(parser, word, ...) \
    SF_REFUSE_WORD((parser)->calc, word, SFUMO_BAD_ARGUMENT, __VA_ARGS__)

static const struct infix *find_infix(const char *at) {
    for (const struct infix *each = infixes; each < infixes + SF_COUNT(infixes); each++)
        if (!strncmp(at, each->spelling, strlen(each->spelling)))
            return each;
    return NULL;
}

/* The name, number, operator or other character that comes next. */
static sf_word peek(parser *parser) {
    const char *start = parser->at = sf_skip_space(parser->at), *end = start;
    const struct infix *infix = find_infix(start);
    while (sf_is_digit(*end) || *end == '.')
        end++;
    end += infix ? strlen(infix->spelling) : sf_name_length(end);
    if (end == start && *end)
        sf_scan_character(&end);
    return (sf_word){(int)(start - parser->calc->text), (int)(end - start)};
}

static bool take(parser *parser, const char *spelling) {
    parser->at = sf_skip_space(parser->at);
    return sf_scan_word(&parser->at, spelling);
}

static bool spells(const parser *parser, sf_word word, const char *name) {
    return !strncmp(parser->calc->text + word.at, name, (size_t)word.length) && !name[word.length];
}

static sfumo_status close_bracket(parser *parser, const char *bracket, sf_word opening) {
    if (take(parser, bracket))
        return SFUMO_OK;
    return REFUSE(parser, peek(parser), "expected an operator, or the '%s' for character %d",
                  bracket, opening.at + 1);
}

/* Each read_ function leaves its result as the latest term. */
static int latest(const parser *parser) {
    return parser->calc->count - 1;
}

static sfumo_status add(parser *parser, sf_calc_term term) {
    sf_calc *calc = parser->calc;
    double numbers[3] = {0};
    bool folds = term.op > SF_CALC_JOIN && term.op < SF_CALC_LESS;
    for (int i = 0; i < term.operand_count; i++) {
        folds &= calc->terms[term.operands[i]].op == SF_CALC_NUMBER;
        numbers[i] = calc->terms[term.operands[i]].number;
    }
    if (folds) {
        calc->count -= term.operand_count - 1;
        calc->terms[latest(parser)].number = sf_calculate(term.op, numbers);
        return SFUMO_OK;
    }
    if (calc->count == MAX_TERMS)
        return REFUSE(parser, term.word, "an expression has at most %d terms", MAX_TERMS);
    calc->terms[calc->count++] = term;
    return SFUMO_OK;
}

static sfumo_status add_unary(parser *parser, sf_calc_op op, sf_word word) {
    return add(parser, (sf_calc_term){op, word, {latest(parser)}, 1});
}

static sfumo_status add_binary(parser *parser, sf_calc_op op, sf_word word, int left) {
    return add(parser, (sf_calc_term){op, word, {left, latest(parser)}, 2});
}

static sfumo_status read_expression(parser *parser, int precedence);

static sfumo_status read_number(parser *parser, sf_word word) {
    char *end;
    void *locale = sf_enter_c_locale();
    double number = strtod(parser->at, &end);
    sf_restore_locale(locale);
    if (end < parser->at + word.length || *end == '.' || sf_name_length(end))
        return REFUSE(parser, word, "this is no number");
    word.length = (int)(end - parser->at);
    parser->at = end;
    return add(parser, (sf_calc_term){SF_CALC_NUMBER, word, .number = number});
}

static sfumo_status refuse_arguments(const parser *parser, sf_word word,
                                     const struct function *function) {
    return REFUSE(parser, word, "this function takes %d%s argument%s", function->least,
                  function->most > function->least ? " or more" : "",
                  function->least > 1 ? "s" : "");
}

static sfumo_status read_call(parser *parser, sf_word word) {
    const struct function *function = functions;
    while (!spells(parser, word, function->name))
        if (++function == functions + SF_COUNT(functions))
            return REFUSE(parser, word,
                          "unknown function (there are where, min, max, clip, abs, floor, round, "
                          "sqrt, exp, log, pow and atan2)");
    sf_calc_term call = {function->op, word};
    int count = 0;
    do {
        if (++count > function->most || take(parser, ")"))
            return refuse_arguments(parser, word, function);
        SF_TRY(read_expression(parser, COMPARISON));
        call.operands[call.operand_count++] = latest(parser);
        if (function->then ? count > 1 : count == function->most) {
            SF_TRY(add(parser, call));
            call = (sf_calc_term){function->then, word, {latest(parser)}, 1};
        }
    } while (take(parser, ","));
    SF_TRY(close_bracket(parser, ")", (sf_word){word.at + word.length}));
    return count < function->least ? refuse_arguments(parser, word, function) : SFUMO_OK;
}

/* Both [i, j] and [i][j]. */
static sfumo_status read_indices(parser *parser, sf_calc_term *term, int most) {
    while (take(parser, "[")) {
        do {
            sf_word word = peek(parser);
            int64_t index;
            if (!sf_scan_integer(&parser->at, &index) || *parser->at == '.')
                return REFUSE(parser, word, "an index is a whole number, as in x[0] or x[-1]");
            if (term->index_count == most)
                return REFUSE(parser, word, "there are too many indices");
            term->indices[term->index_count++] = (int)sf_clamp(index, -INT_MAX, INT_MAX);
        } while (take(parser, ","));
        if (!take(parser, "]"))
            return REFUSE(parser, peek(parser), "expected ']' after an index");
    }
    return SFUMO_OK;
}

static sfumo_status read_name(parser *parser, sf_word word) {
    const sf_ref *ref = spells(parser, word, "x")
                            ? &parser->calc->piped
                            : sf_find_name(parser->graph, parser->at, (size_t)word.length);
    parser->at += word.length;
    if (take(parser, "("))
        return read_call(parser, word);
    for (int i = 0; !ref && i < SF_COUNT(constants); i++)
        if (spells(parser, word, constants[i].name))
            return add(parser, (sf_calc_term){SF_CALC_NUMBER, word, .number = constants[i].value});
    if (!ref)
        ref = sf_imply_input(parser->graph, parser->calc->text + word.at, (size_t)word.length);
    if (!ref)
        return REFUSE(parser, word,
                      "unknown name (x is the piped value; any other is a further input, or comes "
                      "from an earlier 'NAME = ...')");
    if (sf_has_counted_rows(parser->graph, *ref))
        return REFUSE(parser, word, "this is a table of %s, which no stage can read",
                      sf_op_of(parser->graph, *ref)->name);
    sf_calc_term term = {SF_CALC_NAME, word, .ref = *ref};
    SF_TRY(read_indices(parser, &term, SF_CALC_MAX_INDICES));
    return add(parser, term);
}

static sfumo_status read_list(parser *parser, sf_word opening) {
    SF_TRY(read_expression(parser, COMPARISON));
    SF_TRY(add_unary(parser, SF_CALC_JOIN, opening));
    while (take(parser, ",")) {
        int left = latest(parser);
        SF_TRY(read_expression(parser, COMPARISON));
        SF_TRY(add_binary(parser, SF_CALC_JOIN, opening, left));
    }
    return close_bracket(parser, "]", opening);
}

static sfumo_status read_atom(parser *parser, sf_word word) {
    if (sf_is_digit(*parser->at) || *parser->at == '.')
        return read_number(parser, word);
    if (sf_name_length(parser->at))
        return read_name(parser, word);
    if (take(parser, "["))
        return read_list(parser, word);
    if (!take(parser, "("))
        return REFUSE(parser, word, "expected a number, a name, '(' or '['");
    SF_TRY(read_expression(parser, COMPARISON));
    return close_bracket(parser, ")", word);
}

static sfumo_status read_operand(parser *parser) {
    sf_word word = peek(parser);
    char sign = *parser->at;
    if (take(parser, "-") || take(parser, "~") || take(parser, "+")) {
        SF_TRY(read_expression(parser, UNARY));
        return sign == '+' ? SFUMO_OK
                           : add_unary(parser, sign == '-' ? SF_CALC_NEGATE : SF_CALC_INVERT, word);
    }
    SF_TRY(read_atom(parser, word));
    sf_calc_term channel = {SF_CALC_CHANNEL, peek(parser), {latest(parser)}, 1};
    SF_TRY(read_indices(parser, &channel, 1));
    return channel.index_count ? add(parser, channel) : SFUMO_OK;
}

/* Reads on while the operators bind at least as tightly as `precedence`. */
static sfumo_status read_expression(parser *parser, int precedence) {
    if (parser->depth++ > MAX_NESTING)
        return REFUSE(parser, peek(parser), "an expression nests at most %d deep", MAX_NESTING);
    SF_TRY(read_operand(parser));
    for (bool has_compared = false;;) {
        sf_word word = peek(parser);
        const struct infix *infix = find_infix(parser->at);
        if (!infix || infix->precedence < precedence)
            break;
        if (has_compared)
            return REFUSE(parser, word,
                          "comparisons do not chain, and & and | bind more tightly than they do: "
                          "write (a < b) & (b < c)");
        has_compared = infix->precedence == COMPARISON;
        int left = latest(parser);
        parser->at += word.length;
        SF_TRY(read_expression(parser, SF_MIN(infix->precedence + 1, UNARY)));
        SF_TRY(add_binary(parser, infix->op, word, left));
    }
    parser->depth--;
    return SFUMO_OK;
}

sfumo_status sf_parse_calc(sf_calc *calc, sfumo_graph *graph) {
    size_t length = strlen(calc->text);
    if (length > MAX_LENGTH)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "an expression has at most %d characters", MAX_LENGTH);
    /* Each term takes a character or more. */
    if (!(calc->terms = sf_heap_new(&graph->heap, SF_MIN(length, MAX_TERMS), sizeof *calc->terms)))
        return SF_OUT_OF_MEMORY();
    parser parser = {calc, graph, calc->text};
    SF_TRY(read_expression(&parser, COMPARISON));
    sf_word rest = peek(&parser);
    return rest.length ? REFUSE(&parser, rest, "expected an operator, or the end") : SFUMO_OK;
}
