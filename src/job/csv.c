/* Tables as CSV. Every number reads back exactly, and every name stays text. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "job/table_file.h"
#include "os/terminal.h"

enum { BUFFER_BYTES = 1 << 16 };

const sf_format_info sf_csv_format = {"CSV", ".csv ", .holds = SF_HOLDS_ANY_ARRAY};

/* A spreadsheet would run a cell that starts like a formula, so such a one gets an apostrophe. Some
 * also split at semicolons and tabs, and trim spaces. */
static void append_name(sf_text *text, const char *name, const char *suffix) {
    const char *quote = name[strcspn(name, ",;\t\"\r\n")] ? "\"" : "";
    const char *start = sf_skip_space(name);
    bool formula = *start && strchr("=+-@", *start) && (start[1] || *suffix);
    sf_append(text, "%s%s", quote, formula ? "'" : "");
    for (const char *mark; (mark = strchr(name, '"')); name = mark + 1)
        sf_append(text, "%.*s\"\"", (int)(mark - name), name);
    sf_append(text, "%s%s%s,", name, suffix, quote);
}

static void append_double(sf_text *text, double number) {
    char digits[32];
    double read = NAN;
    for (int precision = 15; precision <= 17 && read != number; precision++) {
        sf_format(digits, sizeof digits, "%.*g", precision, number);
        sf_scan_number(&(const char *){digits}, &read);
    }
    sf_append(text, "%s,", digits);
}

static void append_number(sf_text *text, sfumo_type type, const void *element) {
    double number = sf_load(type, element);
    if (type == SFUMO_S64 || type == SFUMO_U64)
        type == SFUMO_S64 ? sf_append(text, "%" PRId64 ",", *(const int64_t *)element)
                          : sf_append(text, "%" PRIu64 ",", *(const uint64_t *)element);
    else if (isnan(number)) /* whose sign differs between devices */
        sf_append(text, "nan,");
    else if (number == rint(number) && fabs(number) < (type == SFUMO_F32 ? 1e9 : 0x1p63) &&
             (number || !signbit(number)))
        sf_append(text, "%" PRId64 ",", (int64_t)number);
    else if (type == SFUMO_F64)
        append_double(text, number);
    else
        sf_append(text, "%.9g,", number);
}

/* Each cell ends with a comma, and the last one becomes the end of the line. */
static void end_line(sf_text *text) {
    if (text->length)
        text->data[text->length - 1] = '\n';
}

static void flush(sf_text *text, FILE *stream) {
    if (text->failed || !text->length)
        return;
    if (sf_is_terminal(stream))
        for (char *rest = text->data, *line; (line = strsep(&rest, "\n")) && rest;) {
            sf_make_printable(line);
            fprintf(stream, "%s\n", line);
        }
    else
        fwrite(text->data, 1, text->length, stream);
    text->length = 0;
}

static sfumo_status finish(sf_text *text, FILE *stream) {
    flush(text, stream);
    free(text->data);
    return text->failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

/* A part as a stack of tables. A model's values are a table of one row for each item. */
typedef struct stack {
    int64_t items, rows, columns;
    bool numbers_items;
} stack;

static stack stack_of(const sf_table *form, const sfumo_tensor *values) {
    if (form->kind == SF_TABLE_OF_VALUES) {
        int64_t items = sf_rows_of_values(values);
        return (stack){items, 1, sf_elements(values) / SF_MAX(items, 1), items > 1};
    }
    bool is_batch = values->rank > 2;
    return (stack){is_batch ? values->shape[0] : 1, values->shape[is_batch],
                   values->shape[is_batch + 1], is_batch};
}

void sf_widen_csv(sf_csv *csv, const sf_table_part *part) {
    stack stack = stack_of(csv->form, &part->values);
    csv->columns = SF_MAX(csv->columns, stack.columns);
    csv->numbers_frames |= part->frame > 0;
    csv->names_rows |= stack.numbers_items || (csv->form->names_inputs && !part->frame);
}

sfumo_status sf_write_csv_header(FILE *stream, const sf_csv *csv) {
    const sf_table *form = csv->form;
    sf_text text = {0};
    sf_append(&text, "%s%s", csv->names_rows ? "name," : "", csv->numbers_frames ? "frame," : "");
    if (form->row_name)
        append_name(&text, form->row_name, "");
    int64_t named = 0;
    for (const char *name = form->columns; name && *name; name += *name == ',') {
        int length = (int)strcspn(name, ",");
        sf_append(&text, "%.*s,%s", length, name, !named++ && form->labels ? "label," : "");
        name += length;
    }
    for (int64_t i = 0; i < csv->columns - named; i++) {
        char suffix[32];
        sf_format(suffix, sizeof suffix, "_%" PRId64, i);
        append_name(&text, form->rest, csv->columns - named > 1 ? suffix : "");
    }
    end_line(&text);
    return finish(&text, stream);
}

static void append_values(sf_text *text, const sf_csv *csv, sfumo_type type, const char *values,
                          int64_t count) {
    for (int64_t column = 0; column < csv->columns; column++) {
        if (column < count)
            append_number(text, type, values + column * sf_size_of(type));
        else
            sf_append(text, ",");
        if (!column && csv->form->labels)
            append_name(text, csv->form->labels[(int64_t)sf_load(type, values)], "");
    }
    end_line(text);
}

sfumo_status sf_write_csv_rows(FILE *stream, const sf_csv *csv, const sf_table_part *part) {
    const sf_table *form = csv->form;
    const sfumo_type type = part->values.type;
    const stack stack = stack_of(form, &part->values);
    sf_text text = {0};
    for (int64_t row = 0; row < stack.items * stack.rows; row++) {
        const char *values = sf_origin(&part->values) + row * stack.columns * sf_size_of(type);
        if (form->kind == SF_TABLE_OF_FINDS && !(sf_load(type, values) >= 0))
            continue;
        char item[32] = "";
        if (stack.numbers_items)
            sf_format(item, sizeof item, "[%" PRId64 "]", row / stack.rows);
        if (csv->names_rows)
            append_name(&text, part->name, item);
        if (csv->numbers_frames)
            sf_append(&text, "%.0" PRId64 ",", part->frame); /* which leaves 0 out */
        if (form->row_name)
            sf_append(&text, "%" PRId64 ",", form->first_row + row % stack.rows);
        append_values(&text, csv, type, values, stack.columns);
        if (text.length > BUFFER_BYTES)
            flush(&text, stream);
    }
    return finish(&text, stream);
}
