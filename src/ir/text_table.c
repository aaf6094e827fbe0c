#include "ir/text_table.h"

#include "base/text.h"

#define DIGITS "0123456789"

/* One line's fields. Something that only stands for a number, such as NA or 1/0, counts as both a
 * number and a word, so that it is never taken for a title. */
typedef struct row {
    int line, indent; /* `indent` counts the empty cells before the first field */
    int numbers, words, decimals, quoted;
    bool has_gap;
    const char *word; /* the first */
} row;

static bool stands_for_number(const char *word, size_t length) {
    char key[16];
    sf_format(key, sizeof key, " %.*s ", (int)length, word);
    return strcasestr(" nan -nan inf -inf +inf na <na> n/a null none ", key) ||
           (strspn(word, "./eE+-()%'") < length && strspn(word, DIGITS "./eE+-()%'") >= length);
}

static row read_row(const char *at, int line, double *values) {
    row read = {line};
    for (int cells = 0; *at && *at != '\n';) {
        size_t length = strcspn(at, SF_GAPS "\n");
        if (!length) {
            cells += *at == ',' || *at == ';'; /* tabs also align columns */
            at++;
            continue;
        }
        read.indent = read.numbers || read.words ? read.indent : cells;
        read.has_gap |= read.numbers && cells > 1;
        read.decimals += memchr(at, '.', length) != NULL;
        read.quoted += at[length] == '"';
        const char *end = at;
        bool is_number = sf_scan_number(&end, &values[read.numbers]) && end == at + length;
        read.numbers += is_number || stands_for_number(at, length);
        read.word = is_number || read.words++ ? read.word : at;
        at += length, cells = 0;
    }
    return read;
}

/* Whether to skip this line could lose a mistyped row, or a factor as in "1/16 *". */
static bool may_be_data(const row *title, int width) {
    size_t length = strcspn(title->word, SF_GAPS "\n");
    if (width == 1 && title->words == 1)
        return title->numbers ||
               (strcspn(title->word, "./") + 1 < length && strcspn(title->word, DIGITS) < length);
    return width > 1 && title->numbers &&
           (title->numbers >= width || title->numbers + title->words == width ||
            (length == 1 && strchr("*x", *title->word)));
}

static bool counts_from(int from, const double *taps, int count, ptrdiff_t stride) {
    while (count && taps[(count - 1) * stride] == from + count - 1)
        count--;
    return !count;
}

/* pandas numbers rows and columns from 0, and R its rows from 1. A square kernel, or a column of
 * odd length, may well count like that too, so there it takes more evidence. */
static sfumo_status check_labels(const sfumo_kernel *kernel, row title, row first, row last) {
    int width = kernel->width, height = kernel->height;
    bool oblong = width == 1 ? height % 2 == 0 : width != height;
    if (height > 1 && !first.decimals && counts_from(0, kernel->taps, width, 1) &&
        (oblong || last.numbers == width + 1 || (width > 1 && last.decimals == width)))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "line %d looks like a header that numbers the columns: save without it "
                       "(pandas: header=False, index=False), or write its taps as 0.0 and so on",
                       first.line);
    bool marked = title.indent > first.indent || (first.quoted == 1 && first.numbers > 1) ||
                  (height > 2 && (title.words == width - 1 || last.decimals == width - 1));
    for (int from = 0; from < 2 && width > 1 && last.decimals < width; from++)
        if (counts_from(from, kernel->taps, height, width) &&
            (marked || (oblong && height > 1 + from)))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "the first column looks like an index or row names: save without it "
                           "(pandas: index=False; R: row.names=FALSE), or use brackets for rows");
    return SFUMO_OK;
}

/* In a saved table, lines with words may come first, as titles. */
static sfumo_status read_rows(const char *text, bool is_saved, double *taps, sfumo_kernel *kernel) {
    const char *unit = is_saved ? "line" : "row";
    row first = {0}, last = {0}, title = {0};
    *kernel = (sfumo_kernel){taps};
    for (int line = 1; *text; line++, text += strcspn(text, "\n"), text += *text == '\n') {
        row next = read_row(text, line, taps + (ptrdiff_t)kernel->width * kernel->height);
        if (next.words && (!is_saved || kernel->height || *next.word == '#'))
            return SF_FAIL(SFUMO_BAD_DATA, "%s %d: '%.*s' is not a finite number%s", unit, line,
                           SF_FIELD(next.word),
                           is_saved || next.numbers || line > 1 ? ""
                                                                : "; a file is given as @FILE");
        title = next.words && next.numbers >= title.numbers ? next : title;
        if (next.words || !next.numbers)
            continue;
        last = next, first = kernel->height++ ? first : next;
        kernel->width = first.numbers;
        if (is_saved && kernel->height == 2 && next.numbers == first.numbers + 1)
            SF_TRY(check_labels(kernel, title, first, last));
        if (next.has_gap || next.indent != first.indent)
            return SF_FAIL(SFUMO_BAD_DATA, "%s %d has an empty cell; write 0 if that is meant",
                           unit, line);
        if (next.numbers != first.numbers)
            return SF_FAIL(SFUMO_BAD_DATA, "%s %d has %d values, but %s %d has %d", unit, line,
                           next.numbers, unit, first.line, first.numbers);
    }
    if (title.words && (!kernel->height || may_be_data(&title, kernel->width)))
        return SF_FAIL(SFUMO_BAD_DATA, "line %d: '%.*s' is not a finite number%s", title.line,
                       SF_FIELD(title.word),
                       kernel->height
                           ? ", and the line looks too much like a row or a factor to be "
                             "a title; mend it, or start it with '# '"
                           : "; a row holds only taps, without a name");
    if (!kernel->height)
        return SF_FAIL(SFUMO_BAD_DATA, "it holds no numbers");
    return is_saved ? check_labels(kernel, title, first, last) : SFUMO_OK;
}

/* How a table uses its punctuation. */
typedef struct style {
    int lines;
    bool commas, semicolons, blanks; /* plainly separate values */
    const char *pair;                /* such as 1,5, which may be one value or two */
    bool is_odd;                     /* it is such as 0,25 or 1,05, which two would hardly be */
    bool has_decimals;               /* some pair cannot be grouping thousands */
    const char *grouped;             /* such as "1,000", in its quotes */
} style;

/* A pair in quotes is one cell, so it gets its decimal point at once. */
static style study(char *text) {
    style style = {0};
    bool follows_comma = false;
    for (char *at = text, *next; *(at += strspn(at, SF_GAPS "\n")); at = next) {
        char *gap = at + strcspn(at, SF_GAPS "\n"), *whole = at + (*at == '-' || *at == '+');
        size_t span = strspn(gap, SF_GAPS), before = strspn(whole, DIGITS);
        size_t after = strspn(next = gap + span, DIGITS);
        bool is_last = !*next || *next == '\n', is_comma = span == 1 && *gap == ',' && !is_last;
        bool is_pair = is_comma && !follows_comma && before && whole + before == gap && after &&
                       next[after] != '.' && next[after] != '/';
        bool may_group = after == 3 && before <= 3 && *whole != '0';
        bool is_cell = is_pair && at > text && at[-1] == '"' && next[after] == '"';
        style.grouped = is_cell && may_group ? at : style.grouped;
        if (is_cell && !may_group) {
            *gap = '.';
        } else if (is_pair) {
            style.pair = style.is_odd ? style.pair : at;
            style.is_odd |= after > 1 && (*whole == '0' || *next == '0');
            style.has_decimals |= !may_group;
        } else if (!is_last) {
            style.commas |= memchr(gap, ',', span) != NULL;
            *(memchr(gap, ';', span) ? &style.semicolons : &style.blanks) = true;
        }
        style.lines += is_last;
        follows_comma = is_comma;
    }
    return style;
}

sfumo_status sf_read_text_table(char *text, bool is_saved, double *taps, sfumo_kernel *kernel) {
    char *body = text;
    while (is_saved && strspn(body, DIGITS SF_GAPS "./eE+-") < strcspn(body, "\n"))
        body += strcspn(body, "\n"), body += *body == '\n';
    style style = study(body);
    const char *pair = style.commas ? style.grouped : style.pair;
    bool has_cells = is_saved && style.semicolons;
    bool is_decimal =
        style.commas || style.blanks || (has_cells && (style.lines > 1 || style.is_odd));
    if (pair && (is_decimal ? style.commas || !style.has_decimals : style.is_odd || has_cells))
        return SF_FAIL(
            SFUMO_BAD_DATA,
            "the comma in '%.*s' could be a decimal mark or %s; use points for decimals, "
            "and a space after a comma between values",
            (int)strcspn(pair, " \"\t;\n"), pair,
            is_decimal ? "group thousands" : "separate two values");
    if (pair && is_decimal)
        sf_replace(body, ',', '.');
    if (!is_saved || style.commas || (style.blanks && !pair))
        sf_replace(body, ';', '\n');
    return read_rows(text, is_saved, taps, kernel);
}
