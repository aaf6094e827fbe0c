#include "ir/taps.h"

#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/npy.h"
#include "base/text.h"
#include "ir/text_table.h"

enum { MAX_FILE_BYTES = 2 << 20, NUMPY_COLUMNS = 75, WIDEST_NUMBER = 18 };

/* A spreadsheet's error values, such as #N/A, #DIV/0! and the German #NV, start no comment. */
static bool starts_comment(const char *at) {
    if (*at != '#')
        return false;
    size_t length = strcspn(at, " \",;\t\r\nabcdefghijklmnopqrstuvwxyz");
    bool is_marked = memchr(at, '/', length) || strchr("!?", at[length - 1]);
    return (uint8_t)at[1] < 'A' || !(is_marked || (length == 3 && !strncmp(at, "#NV", 3)));
}

/* Leaves plain signs, spaces and line ends, and no comments. */
static void simplify(char *text) {
    static const char *const swaps[][2] = {{"\ufeff", ""},  {"\u2212", "-"}, {"\u2013", "-"},
                                           {"\u00a0", " "}, {"\r\n", "\n"},  {"\r", "\n"},
                                           {"\x1a", ""}};
    char *out = text;
    for (const char *at = text; *(at += starts_comment(at) ? strcspn(at, "\r\n") : 0);) {
        int swap = 0;
        while (swap < SF_COUNT(swaps) && !sf_scan_word(&at, swaps[swap][0]))
            swap++;
        if (swap == SF_COUNT(swaps))
            *out++ = *at++;
        else if (*swaps[swap][1])
            *out++ = *swaps[swap][1];
    }
    *out = 0;
}

/* Rewrites the brackets at `text` as lines. In a single pair, a line end starts a row, as in
 * MATLAB, unless the list belongs to a call, has commas there, or is as wide as NumPy wraps its
 * prints. */
static sfumo_status remove_brackets(char *text, bool is_call) {
    int levels = 0, depth = 0;
    for (const char *at = text; *at == '['; at = sf_skip_space(at + 1))
        levels++;
    if (levels > 2 || strstr(text, "..."))
        return SF_FAIL(SFUMO_BAD_DATA,
                       levels > 2 ? "its brackets nest three deep, but a kernel has 1 or 2 axes"
                                  : "'...' stands for values that were left out: use numpy.save");
    size_t columns = strcspn(text, "\n");
    bool is_full = columns <= NUMPY_COLUMNS && columns > NUMPY_COLUMNS - WIDEST_NUMBER;
    if (levels == 2 || (!strchr(text, ';') && (is_call || is_full || strstr(text, ",\n"))))
        sf_replace(text, '\n', ' ');
    for (char *at = text; *at; at++) {
        if (*at == '[' || *at == ']') {
            if ((depth += *at == '[' ? 1 : -1) < 0 || depth > levels)
                return SF_FAIL(SFUMO_BAD_DATA, "its brackets are ragged or do not pair up");
            *at = *at == ']' ? '\n' : ' ';
        } else if (!depth && is_call && strchr(at, ')')) { /* skips the dtype */
            memset(at, ' ', strcspn(at, ")") + 1), is_call = false;
        } else if (depth < levels && !strchr(SF_GAPS "\n", *at)) {
            return SF_FAIL(SFUMO_BAD_DATA,
                           "'%.*s' lies outside a row's brackets: leave out factors, and row names "
                           "such as R's [1,]",
                           SF_FIELD(at));
        } else if (depth < levels) {
            *at = ' ';
        }
    }
    return depth ? SF_FAIL(SFUMO_BAD_DATA, "a bracket is never closed") : SFUMO_OK;
}

static sfumo_status from_json(const cJSON *root, double *taps, sfumo_kernel *kernel) {
    if (!cJSON_IsArray(root) || !root->child)
        return SF_FAIL(SFUMO_BAD_DATA, "JSON must be an array of taps, or of rows of them");
    const cJSON *row = cJSON_IsArray(root->child) ? root->child : root;
    for (*kernel = (sfumo_kernel){taps, cJSON_GetArraySize(row)}; row; row = row->next) {
        int number = ++kernel->height;
        if (!cJSON_IsArray(row) || !row->child || cJSON_GetArraySize(row) != kernel->width)
            return SF_FAIL(SFUMO_BAD_DATA, "it is ragged: row %d has %d values, but row 1 has %d",
                           number, cJSON_GetArraySize(row), kernel->width);
        for (const cJSON *item = row->child; item; item = item->next, taps++) {
            const char *quoted = cJSON_GetStringValue(item);
            *taps = cJSON_GetNumberValue(item);
            if (quoted ? !sf_scan_number(&quoted, taps) || *quoted : !isfinite(*taps))
                return SF_FAIL(SFUMO_BAD_DATA, "row %d holds %s", number,
                               cJSON_IsArray(item) ? "brackets, but a kernel has 1 or 2 axes"
                                                   : "a value that is not a finite number");
        }
    }
    return SFUMO_OK;
}

/* Finds the bracket that opens the taps, perhaps after titles, `k =` or `array(`; or gives NULL. */
static sfumo_status find_bracket(char *text, char **bracket) {
    const char *lost = NULL;
    for (char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        size_t length = strcspn(line, "[\n"), end = length;
        while (end && sf_is_space(line[end - 1]))
            end--;
        bool opens = line[length] == '[' && (!end || strchr("=(*", line[end - 1]));
        if (opens ? strcspn(line, "*/-") < end
                  : end && strspn(line, SF_GAPS "0123456789./*x+-") >= end)
            lost = line;
        if (opens && lost)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "'%.*s' before the brackets looks like a row or a factor",
                           SF_FIELD(sf_skip_space(lost)));
        if ((*bracket = opens ? line + length : NULL))
            break;
    }
    return SFUMO_OK;
}

/* Whether a single list is typed in short lines that hold equally many values, and more than one.
 */
static bool looks_like_rows(const char *list) {
    int commas = 0, lines = 1, first = 0;
    for (const char *at = list; *at && *at != ']'; at++) {
        commas += *at == ',';
        if (*at == ',' && at[1] == '\n' && lines++ == 1)
            first = at - list < NUMPY_COLUMNS / 2 ? commas : 0;
    }
    return first > 1 && commas + 1 == first * lines && *sf_skip_space(list + 1) != '[';
}

static sfumo_status parse(char *text, bool is_file, sf_heap *heap, sfumo_kernel *kernel) {
    simplify(text);
    double *taps = sf_heap_new(heap, strlen(text) / 2 + 2, sizeof *taps);
    if (!taps)
        return SF_OUT_OF_MEMORY();
    char *bracket = NULL;
    SF_TRY(find_bracket(text, &bracket));
    if (bracket && looks_like_rows(bracket))
        return SF_FAIL(SFUMO_BAD_DATA, "it is one list, but its lines look like rows: give each "
                                       "row its own brackets, or put the list on one line");
    cJSON *root = NULL;
    sfumo_status status = bracket || *sf_skip_space(text) == '{'
                              ? sf_parse_json(text, strlen(text), &root)
                              : SFUMO_BAD_DATA;
    if (status != SFUMO_BAD_DATA) {
        status = status ? status : from_json(root, taps, kernel);
        cJSON_Delete(root);
        return status;
    }
    SF_TRY(bracket ? remove_brackets(bracket, memchr(text, '(', (size_t)(bracket - text)))
                   : SFUMO_OK);
    return sf_read_text_table(bracket ? bracket : text, is_file && !bracket, taps, kernel);
}

sfumo_status sf_parse_taps(const char *text, sf_heap *heap, sfumo_kernel *kernel) {
    char *copy = sf_heap_copy(heap, text, strlen(text) + 1);
    sfumo_status status = copy ? parse(copy, false, heap, kernel) : SF_OUT_OF_MEMORY();
    return status == SFUMO_BAD_DATA ? SFUMO_BAD_ARGUMENT : status;
}

static double number_at(sfumo_type type, const char *element) {
    if (type <= SFUMO_F64)
        return sf_load(type, element);
    uint64_t bits = 0;
    int unused = 64 - 8 * sf_size_of(type);
    memcpy(&bits, element, (size_t)sf_size_of(type));
    return sf_types[type].kind == 'i' ? (double)((int64_t)(bits << unused) >> unused)
                                      : (double)bits;
}

static sfumo_status from_array(const sfumo_tensor *array, sf_heap *heap, sfumo_kernel *kernel) {
    if (array->rank < 1 || array->rank > 2 || !sf_elements(array) || array->type == SFUMO_F16 ||
        array->type == SFUMO_C64)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "it is %s, but a kernel has 1 or 2 axes of integers, f32 or f64",
                       sf_describe(array).text);
    int last = array->rank - 1, width = (int)array->shape[last], count = (int)sf_elements(array);
    double *taps = sf_heap_new(heap, (size_t)count, sizeof *taps);
    if (!taps)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < count; i++)
        taps[i] = number_at(array->type, sf_origin(array) + i / width * array->strides[0] +
                                             i % width * array->strides[last]);
    *kernel = (sfumo_kernel){taps, width, count / width};
    return SFUMO_OK;
}

static sfumo_status from_file(sf_bytes *file, sf_heap *heap, sfumo_kernel *kernel) {
    const char *text = (const char *)file->data;
    if (sf_scan_word(&text, SF_NPY_MAGIC)) {
        sfumo_tensor array;
        SF_TRY(sf_view_npy(file, &array));
        return from_array(&array, heap, kernel);
    }
    if (sf_scan_word(&text, "\xff\xfe") || sf_scan_word(&text, "\xfe\xff"))
        SF_TRY(sf_decode_text("UTF-16", file));
    if (strlen((char *)file->data) != file->size)
        return SF_FAIL(SFUMO_BAD_DATA, "it is neither text nor NPY");
    return parse((char *)file->data, true, heap, kernel);
}

sfumo_status sf_read_taps(const char *path, sf_heap *heap, sfumo_kernel *kernel) {
    sf_bytes file;
    SF_TRY(sf_read_file(path, MAX_FILE_BYTES, &file));
    sfumo_status status = from_file(&file, heap, kernel);
    free(file.data);
    return status;
}
