/* What infer and corners give, as CSV or as one array. The first axis of what infer gives counts
 * its inputs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "os/terminal.h"
#include "stages/stages.h"

bool infers(const sfumo_graph *graph) {
    return sf_op_of(graph, graph->latest) == &sf_op_infer;
}

table start_table(const sfumo_graph *graph, int output, bool as_array, bool several) {
    table all = {.as_array = as_array, .names_rows = several, .values.rank = -1};
    sf_ref ref = output ? graph->further[output - 1].ref : graph->latest;
    if (sf_op_of(graph, ref) == &sf_op_infer) {
        const sf_model *model = &((const sf_infer_stage *)graph->stages[ref.stage].options)->model;
        const char *name =
            model->wires[ref.port ? model->further[ref.port - 1] : model->output].name;
        all.output_name = name ? name : "output";
    }
    return all;
}

/* A spreadsheet would run a cell that starts like a formula, so such a one gets an apostrophe. Some
 * also split at semicolons and tabs, and trim spaces. */
static void append_cell(sf_text *text, const char *name, const char *suffix) {
    bool quoted = name[strcspn(name, ",;\t\"\r\n")];
    const char *start = sf_skip_space(name);
    bool formula = *start && strchr("=+-@", *start) && (start[1] || *suffix);
    sf_append(text, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *name; name++)
        sf_append(text, *name == '"' ? "\"%c" : "%c", *name);
    sf_append(text, "%s%s", suffix, quoted ? "\"" : "");
}

static int64_t rows_of(const sfumo_tensor *result) {
    return result->rank > 1 ? result->shape[0] : 1;
}

static void append_predictions(table *all, const char *input, const sfumo_tensor *result) {
    int64_t rows = rows_of(result), columns = sf_elements(result) / SF_MAX(rows, 1);
    char suffix[32];
    bool first = !all->rows.length;
    for (int64_t column = -1; first && column < columns; column++) {
        sf_format(suffix, sizeof suffix, "_%lld", (long long)column);
        append_cell(&all->rows, column < 0 ? "name" : all->output_name,
                    column < 0 || columns == 1 ? "" : suffix);
        sf_append(&all->rows, column + 1 < columns ? "," : "\n");
    }
    for (int64_t row = 0; row < rows; row++) {
        sf_format(suffix, sizeof suffix, "[%lld]", (long long)row);
        append_cell(&all->rows, input, rows > 1 ? suffix : "");
        for (int64_t column = 0; column < columns; column++)
            sf_append(&all->rows, ",%.9g", ((const float *)result->data)[row * columns + column]);
        sf_append(&all->rows, "\n");
    }
}

/* A batch has a table for each item, which NaN fills up. */
static void append_corners(table *all, const char *input, const sfumo_tensor *result) {
    bool is_batch = result->rank == 3, names_rows = all->names_rows || is_batch;
    if (!all->rows.length)
        sf_append(&all->rows, "%sx,y,score\n", names_rows ? "name," : "");
    const float *corner = result->data;
    for (int64_t row = 0; row < sf_elements(result) / 3; row++, corner += 3) {
        char item[32] = "";
        if (isnan(*corner))
            continue;
        if (is_batch)
            sf_format(item, sizeof item, "[%lld]", (long long)(row / result->shape[1]));
        if (names_rows) {
            append_cell(&all->rows, input, item);
            sf_append(&all->rows, ",");
        }
        sf_append(&all->rows, "%d,%d,%.9g\n", (int)corner[0], (int)corner[1], corner[2]);
    }
}

/* Results of fewer than two axes are stacked on a new one, once there is a second. */
sfumo_status add_to_table(table *all, const char *name, const sfumo_tensor *result) {
    sfumo_tensor *values = &all->values, next = *result;
    size_t held = values->rank < 0 ? 0 : (size_t)sf_packed_size(values),
           size = (size_t)sf_packed_size(result);
    if (values->rank >= 0 && (all->as_array || all->output_name)) {
        for (sfumo_tensor *each = values; each; each = each == values ? &next : NULL)
            if (each->rank < 2)
                *each = (sfumo_tensor){each->data, .type = SFUMO_F32, .rank = 2,
                                       .shape = {1, sf_elements(each)}};
        next.shape[0] = values->shape[0];
        if (!sf_same_shape(values, &next))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "%s: its result, %s, has another shape than those before", name,
                           sf_describe(result).text);
        next.shape[0] += rows_of(result);
    }
    next.data = NULL;
    if (!all->as_array)
        (all->output_name ? append_predictions : append_corners)(all, name, result);
    else if ((next.data = realloc(values->data, held + size + 1)))
        memcpy((char *)next.data + held, result->data, size);
    else
        return SF_OUT_OF_MEMORY();
    *values = sf_packed(&next);
    values->data = next.data;
    return all->rows.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

static void show_lines(FILE *terminal, char *text) {
    for (char *line; (line = strsep(&text, "\n")) && text;) {
        sf_make_printable(line);
        fprintf(terminal, "%s\n", line);
    }
}

static sfumo_status write_all(const table *all, const char *path) {
    sf_output output;
    SF_TRY(sf_output_open(&output, path));
    const sf_format_info *npy;
    if (all->as_array && !sf_format_for(".npy", &npy))
        return sf_output_close(&output, sf_write_image(output.stream, npy, &(sf_image){all->values},
                                                       &(sf_encoding){0}));
    if (sf_is_terminal(output.stream))
        show_lines(output.stream, all->rows.data);
    else
        fwrite(all->rows.data, 1, all->rows.length, output.stream);
    return sf_output_close(&output, SFUMO_OK);
}

sfumo_status write_table(table *all, const char *path) {
    sfumo_status status =
        all->values.rank < 0 || all->rows.failed ? SFUMO_OK : write_all(all, path);
    free(all->values.data);
    free(all->rows.data);
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}
