#include "job/table_file.h"

#include <stdlib.h>
#include <string.h>

#include "io/writer.h"

/* The shape that a part has among others, which are joined along the first axis. A model's result
 * has that axis already, unless it has fewer than two. The table of a picture gets a new one. */
static sfumo_tensor as_joined(const sf_table *form, const sfumo_tensor *values) {
    sfumo_tensor shape = {.type = values->type, .rank = 2, .shape = {1, sf_elements(values)}};
    if (values->rank != 2 || form->kind == SF_TABLE_OF_VALUES)
        return values->rank < 2 ? shape : *values;
    return (sfumo_tensor){
        .type = values->type, .rank = 3, .shape = {1, values->shape[0], values->shape[1]}};
}

/* In CSV, other tables than a model's may differ, as those of grey and of colour pictures do. */
static sfumo_status check_part(const sf_table_file *file, const sf_table_part *first,
                               const sf_table_part *part) {
    if (!file->as_array && file->form.kind != SF_TABLE_OF_VALUES)
        return SFUMO_OK;
    sfumo_tensor before = as_joined(&file->form, &first->values),
                 next = as_joined(&file->form, &part->values);
    next.shape[0] = before.shape[0];
    if (!sf_same_shape(&before, &next))
        return SF_FAIL(SFUMO_BAD_DATA, "%s: its result, %s, has another shape than those before",
                       part->name, sf_describe(&part->values).text);
    return SFUMO_OK;
}

sfumo_status sf_add_table_parts(sf_table_file *file, const sf_table_part *parts, int count) {
    for (int i = 0; i < count; i++)
        SF_TRY(check_part(file, file->count ? file->parts : parts, &parts[i]));
    for (int i = 0; i < count; i++) {
        sf_table_part *all = sf_heap_grow(&file->heap, file->parts, file->count + i, sizeof *all);
        sf_table_part copy = {sf_heap_copy(&file->heap, parts[i].name, strlen(parts[i].name) + 1),
                              parts[i].frame, sf_packed(&parts[i].values)};
        copy.values.data = sf_heap_copy(&file->heap, sf_origin(&parts[i].values),
                                        (size_t)sf_packed_size(&copy.values));
        if (!all || !copy.name || !copy.values.data)
            return SF_OUT_OF_MEMORY();
        (file->parts = all)[file->count + i] = copy;
    }
    file->count += count;
    return SFUMO_OK;
}

static sfumo_status write_array(FILE *stream, const sf_table_file *file) {
    const sf_format_info *npy;
    SF_TRY(sf_format_for(".npy", &npy));
    sf_image all = {file->parts->values};
    bool may_be_several = file->names_rows || file->parts->frame;
    if (file->count > 1 || (may_be_several && file->form.kind == SF_TABLE_OF_ROWS)) {
        all.pixels = as_joined(&file->form, &all.pixels);
        for (int i = 1; i < file->count; i++)
            all.pixels.shape[0] += as_joined(&file->form, &file->parts[i].values).shape[0];
    }
    SF_TRY(sf_allocate_host(&all.pixels));
    char *end = all.pixels.data;
    for (const sf_table_part *part = file->parts; part < file->parts + file->count; part++) {
        size_t size = (size_t)sf_packed_size(&part->values);
        end = (char *)memcpy(end, part->values.data, size) + size;
    }
    sfumo_status status = sf_write_image(stream, npy, &all, &(sf_encoding){0});
    free(all.pixels.data);
    return status;
}

static sfumo_status write_csv(FILE *stream, const sf_table_file *file) {
    sf_csv csv = {&file->form, file->names_rows};
    for (int i = 0; i < file->count; i++)
        sf_widen_csv(&csv, &file->parts[i]);
    SF_TRY(sf_write_csv_header(stream, &csv));
    for (int i = 0; i < file->count && !ferror(stream); i++)
        SF_TRY(sf_write_csv_rows(stream, &csv, &file->parts[i]));
    return SFUMO_OK;
}

sfumo_status sf_write_table_file(FILE *stream, const sf_table_file *file) {
    return (file->as_array ? write_array : write_csv)(stream, file);
}

static sfumo_status save(const sf_table_file *file, const char *path) {
    sf_output output;
    SF_TRY(sf_output_open(&output, path));
    return sf_output_close(&output, sf_write_table_file(output.stream, file));
}

sfumo_status sf_save_table_files(const sf_table_file *files, const char *const *paths, int count) {
    for (int i = 0; i < count; i++) {
        sfumo_status status = files[i].count ? save(&files[i], paths[i]) : SFUMO_OK;
        for (int j = 0; status && j < i; j++)
            if (files[j].count && strcmp(paths[j], "-") != 0 &&
                sf_stat(paths[j]).kind == SF_REGULAR_FILE)
                sf_remove_file(paths[j]);
        if (status)
            return SF_BLAME(status, "%s", paths[i]);
    }
    return SFUMO_OK;
}
