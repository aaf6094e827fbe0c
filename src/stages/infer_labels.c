/* The names of a model's classes, as people and their tools save them. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "stages/infer_top.h"

enum { MAX_FILE_BYTES = 32 << 20, SYNSET_DIGITS = 8 };

#define REFUSE(...) SF_FAIL(SFUMO_BAD_DATA, __VA_ARGS__)

typedef struct labels {
    sf_heap *heap;
    const char **names;
    int count;
} labels;

static sfumo_status reserve(labels *all, size_t count) {
    all->count = (int)count;
    if (!count)
        return REFUSE("it holds no labels");
    return (all->names = sf_heap_new(all->heap, count + 1, sizeof *all->names))
               ? SFUMO_OK
               : SF_OUT_OF_MEMORY();
}

/* ImageNet's "n01440764 tench, Tinca tinca" loses its number. */
static sfumo_status set_label(labels *all, int64_t index, const char *name) {
    const char *words = *name == 'n' ? name + 1 + strspn(name + 1, "0123456789") : name;
    if (words - name == 1 + SYNSET_DIGITS && strspn(words, " \t,:") &&
        words[strspn(words, " \t,:")])
        name = words + strspn(words, " \t,:");
    if (index < 0 || index >= all->count || all->names[index])
        return REFUSE("its %d labels must be numbered from 0 to %d, each once", all->count,
                      all->count - 1);
    return (all->names[index] = sf_heap_copy(all->heap, name, strlen(name) + 1))
               ? SFUMO_OK
               : SF_OUT_OF_MEMORY();
}

/* Keras gives a synset and then its name. A map is from numbers to names, or the other way. */
static sfumo_status from_item(labels *all, const cJSON *item, int64_t index) {
    const cJSON *last = cJSON_IsArray(item) && item->child ? item->child->prev : item;
    const char *key = item->string, *name = cJSON_GetStringValue(last);
    if (key && cJSON_IsNumber(item) && item->valuedouble == item->valueint)
        return set_label(all, item->valueint, key);
    if (key && (!sf_scan_integer(&key, &index) || *key))
        return REFUSE("'%.40s' is no class's number: it must be a list of labels, a map from "
                      "numbers to labels, or have one as \"id2label\"",
                      item->string);
    return name ? set_label(all, index, name) : REFUSE("label %lld is not text", (long long)index);
}

static sfumo_status from_json(labels *all, const cJSON *root) {
    static const char *const keys[] = {"id2label", "label_names", "labels", "classes", "names"};
    for (int i = 0; i < SF_COUNT(keys); i++) {
        const cJSON *found = cJSON_GetObjectItemCaseSensitive(root, keys[i]);
        if (found && found->child) {
            root = found;
            break;
        }
    }
    SF_TRY(reserve(all, (size_t)cJSON_GetArraySize(root)));
    int index = 0;
    for (const cJSON *item = root->child; item; item = item->next)
        SF_TRY(from_item(all, item, index++));
    return SFUMO_OK;
}

/* Python prints its lists and dictionaries with either kind of quote, and with bare keys. */
static void python_to_json(const char *at, sf_text *json) {
    for (char quote = 0; *at; at++) {
        int digits = quote ? 0 : (int)strspn(at, "0123456789");
        const char *next = digits || *at == ',' ? sf_skip_space(at + SF_MAX(digits, 1)) : at;
        if (quote && *at == '\\' && at[1])
            at++, sf_append(json, *at == '\'' ? "%c" : "\\%c", *at);
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at), sf_append(json, "\"");
        else if (digits)
            sf_append(json, *next == ':' ? "\"%.*s\"" : "%.*s", digits, at), at += digits - 1;
        else if (quote || *at != ',' || (*next != ']' && *next != '}'))
            sf_append(json, *at == '"' ? "\\%c" : "%c", *at);
    }
}

static sfumo_status parse_literal(const char *text, cJSON **root) {
    sfumo_status status = sf_parse_json(text, strlen(text), root);
    if (status != SFUMO_BAD_DATA)
        return status;
    sf_text json = {0};
    python_to_json(text, &json);
    status = json.failed ? SF_OUT_OF_MEMORY() : sf_parse_json(json.data, json.length, root);
    free(json.data);
    return status;
}

/* The next line that is not blank, without the spaces around it; or NULL. */
static char *next_line(char **rest) {
    for (char *line; (line = strsep(rest, "\r\n"));) {
        line += sf_skip_space(line) - line;
        for (char *end = line + strlen(line); end > line && sf_is_space(end[-1]);)
            *--end = 0;
        if (*line)
            return line;
    }
    return NULL;
}

/* The text after the number of a line such as "0 cat" or "0: cat", or NULL. */
static char *after_number(char *line, int64_t *number) {
    const char *at = line;
    if (!sf_is_digit(*at) || !sf_scan_integer(&at, number))
        return NULL;
    size_t gap = strspn(at, " \t:,;");
    return gap && at[gap] ? line + (at - line) + gap : NULL;
}

/* A spreadsheet quotes a cell that has a comma. */
static const char *unquoted(char *name) {
    char *last = name + strlen(name) - 1;
    if (last == name || !strchr("\"'", *name) || strchr(name + 1, *name) != last)
        return name;
    *last = 0;
    return name + 1;
}

/* Numbers at the start of the lines belong to the labels, as in "30 km/h", unless every line has
 * one that could be a class's. */
static sfumo_status from_lines(labels *all, char *text) {
    char **lines = NULL;
    int count = 0;
    for (char *line; (line = next_line(&text)); lines[count++] = line)
        if (!(lines = sf_heap_grow(all->heap, lines, count, sizeof *lines)))
            return SF_OUT_OF_MEMORY();
    SF_TRY(reserve(all, (size_t)count));
    int64_t number = 0;
    bool is_numbered = true;
    for (int i = 0; i < count; i++)
        is_numbered = is_numbered && after_number(lines[i], &number) && number < count;
    for (int i = 0; i < count; i++) {
        char *name = is_numbered ? after_number(lines[i], &number) : lines[i];
        SF_TRY(set_label(all, is_numbered ? number : i, unquoted(name)));
    }
    return SFUMO_OK;
}

static sfumo_status decode(sf_bytes *file) {
    const char *at = (const char *)file->data;
    if (sf_scan_word(&at, "\xff\xfe") || sf_scan_word(&at, "\xfe\xff"))
        SF_TRY(sf_decode_text("UTF-16", file));
    if (strlen((char *)file->data) != file->size)
        return REFUSE("it is not text");
    for (const char *start = at = (const char *)file->data; *at; start = at)
        if (sf_scan_character(&at) == SF_MALFORMED && at == start + 1)
            return sf_decode_text("WINDOWS-1252", file);
    return SFUMO_OK;
}

static sfumo_status parse(labels *all, sf_bytes *file) {
    SF_TRY(decode(file));
    const char *start = (const char *)file->data;
    sf_scan_word(&start, "\ufeff");
    start = sf_skip_space(start);
    char *text = (char *)file->data + (start - (const char *)file->data);
    const char *second = *text ? sf_skip_space(text + 1) : text;
    if (*text != '{' && (*text != '[' || !strchr("\"'[]{", *second))) /* a label may be [PAD] */
        return from_lines(all, text);
    cJSON *root;
    SF_TRY(parse_literal(text, &root));
    sfumo_status status = from_json(all, root);
    cJSON_Delete(root);
    return status;
}

sfumo_status sf_read_labels(const char *path, sf_heap *heap, const char *const **names,
                            int *count) {
    sf_bytes file;
    labels all = {heap};
    SF_TRY(sf_read_file(path, MAX_FILE_BYTES, &file));
    sfumo_status status = parse(&all, &file);
    free(file.data);
    *names = all.names;
    *count = all.count;
    return status;
}
