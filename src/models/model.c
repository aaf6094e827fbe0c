/* Telling the formats apart, and putting a model's operators in order. */
#include "models/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "models/state_dict.h"

/* Protocol buffers count in 31 bits, and the formats of text are far smaller. */
#define MOST_BYTES ((size_t)2 << 30)

static const char *name_of(const sf_model *model, int wire) {
    return model->wires[wire].name ? model->wires[wire].name : "a result";
}

static sfumo_status find_writers(sf_model *model) {
    for (int i = 0; i < model->operator_count; i++) {
        const sf_operator *op = &model->operators[i];
        for (const int *output = op->outputs; output < op->outputs + op->output_count; output++) {
            if (*output == SF_ABSENT)
                continue;
            sf_wire *wire = &model->wires[*output];
            if (wire->writer != SF_ABSENT || wire->constant || wire->is_further_input ||
                *output == model->input)
                return SF_FAIL(SFUMO_BAD_DATA, "%s: writes '%s', which already has a value",
                               op->name, name_of(model, *output));
            wire->writer = i;
        }
    }
    return SFUMO_OK;
}

static void forget_writers(sf_model *model) {
    for (int wire = 0; wire < model->wire_count; wire++)
        model->wires[wire].writer = SF_ABSENT;
}

typedef struct visit {
    int next_input, caller;
    enum { UNSEEN, OPEN, DONE } state;
} visit;

/* Depth first from each output, so that a result is used soon after it is made. */
static sfumo_status sort_operators(sf_model *model) {
    visit *visits = sf_heap_new(model->heap, (size_t)model->operator_count, sizeof *visits);
    sf_operator *sorted = sf_heap_new(model->heap, (size_t)model->operator_count, sizeof *sorted);
    if (!visits || !sorted)
        return SF_OUT_OF_MEMORY();
    int count = 0, at = SF_ABSENT, further = 0;
    for (int wire = model->output;;) {
        const char *reader = at == SF_ABSENT ? "the output" : model->operators[at].name;
        int writer = wire == SF_ABSENT ? SF_ABSENT : model->wires[wire].writer;
        if (wire != SF_ABSENT && writer == SF_ABSENT && wire != model->input &&
            !model->wires[wire].constant && !model->wires[wire].is_further_input)
            return SF_FAIL(SFUMO_BAD_DATA, "%s: needs '%s', which nothing provides", reader,
                           name_of(model, wire));
        if (writer != SF_ABSENT && visits[writer].state == OPEN)
            return SF_FAIL(SFUMO_BAD_DATA, "%s: is part of a cycle, through '%s'", reader,
                           name_of(model, wire));
        if (writer != SF_ABSENT && visits[writer].state == UNSEEN) {
            visits[writer] = (visit){0, at, OPEN};
            at = writer;
        }
        for (; at != SF_ABSENT && visits[at].next_input == model->operators[at].input_count;
             at = visits[at].caller) {
            visits[at].state = DONE;
            sorted[count++] = model->operators[at];
        }
        if (at == SF_ABSENT && further == sf_further_given(model))
            break;
        wire = at == SF_ABSENT ? model->further[further++]
                               : model->operators[at].inputs[visits[at].next_input++];
    }
    model->operators = sorted;
    model->operator_count = count;
    forget_writers(model);
    return find_writers(model);
}

sfumo_status sf_extend_model(const sf_model *model, const bool *wanted, sf_heap *heap,
                             sf_model *extended) {
    *extended = *model;
    extended->heap = heap;
    extended->operators = model->all_operators;
    extended->operator_count = model->all_operator_count;
    extended->wires = sf_heap_copy(heap, model->wires, (size_t)model->wire_count * sizeof(sf_wire));
    extended->further = sf_heap_new(heap, (size_t)model->further_count, sizeof(int));
    if (!extended->wires || !extended->further)
        return SF_OUT_OF_MEMORY();
    extended->gives_further = true;
    extended->further_count = 0;
    for (int i = 0; i < model->further_count; i++)
        if (wanted[i])
            extended->further[extended->further_count++] = model->further[i];
    forget_writers(extended);
    SF_TRY(find_writers(extended));
    return sort_operators(extended);
}

sfumo_status sf_branch_model(const sf_model *model, int further, sf_heap *heap, sf_model *branch) {
    sf_model turned = *model;
    turned.output = model->further[further];
    turned.further_count = 0;
    return sf_extend_model(&turned, NULL, heap, branch);
}

/* ONNX's windows take NCHW, so an NHWC input is transposed before the first of them. */
static bool starts_by_transposing(const sf_model *model) {
    static const int64_t order[] = {0, 3, 1, 2};
    for (const sf_operator *op = model->operators; op < model->operators + model->operator_count;
         op++) {
        if (!op->input_count || *op->inputs == SF_ABSENT || model->wires[*op->inputs].constant)
            continue;
        if (!strcmp(op->type, "Transpose")) {
            const sf_array *perm = op->attribute_count ? op->attributes->numbers : NULL;
            return perm && perm->integers && perm->count == SF_COUNT(order) &&
                   !memcmp(perm->integers, order, sizeof order);
        }
        if (!strncmp(op->type, "Conv", strlen("Conv")))
            break;
    }
    return false;
}

static bool has_channels_last(const sf_model *model) {
    const int64_t *shape = model->input_shape;
    if (model->input_rank != 4 && model->input_rank != SF_ABSENT)
        return false;
    if (!shape[1] && !shape[3])
        return starts_by_transposing(model);
    return shape[3] && shape[3] <= SF_RGBA_CHANNELS && (!shape[1] || shape[1] > SF_RGBA_CHANNELS);
}

static sfumo_status read_weights(const sf_bytes *file, const char *path, sf_model *model) {
    (void)path;
    sf_state_dict dict;
    SF_TRY(sf_read_state_dict(file, model->heap, &dict));
    return sf_build_architecture(&dict, model);
}

static const struct format {
    const char *extension;
    sf_model_reader *read;
} formats[] = {{".safetensors", read_weights}, {".pth", read_weights},  {".pt", read_weights},
               {".ckpt", read_weights},        {".onnx", sf_read_onnx}, {".json", sf_read_waifu2x},
               {".param", sf_read_ncnn}};

const char *sf_model_extension(int index) {
    return index < SF_COUNT(formats) ? formats[index].extension : NULL;
}

/* The contents decide. Where they say nothing, the name chooses whose message explains that. */
static sf_model_reader *reader_for(const sf_bytes *file, const char *path) {
    const char *start = sf_skip_space((const char *)file->data),
               *dot = strrchr(sf_base_name(path), '.');
    if (sf_is_state_dict(file))
        return read_weights;
    if (sf_scan_word(&start, "7767517"))
        return sf_read_ncnn;
    for (int i = 0; dot && *start != '[' && i < SF_COUNT(formats); i++)
        if (!strcasecmp(dot, formats[i].extension))
            return formats[i].read;
    return *start == '[' ? sf_read_waifu2x : sf_read_onnx;
}

sfumo_status sf_parse_model(const sf_bytes *file, const char *path, sf_heap *heap,
                            sf_model *model) {
    *model = (sf_model){heap, .input = SF_ABSENT, .output = SF_ABSENT, .opset = 13,
                        .input_rank = SF_ABSENT};
    sfumo_status status = reader_for(file, path)(file, path, model);
    if (model->failed)
        return SF_OUT_OF_MEMORY();
    SF_TRY(status);
    if (model->input == SF_ABSENT || model->output == SF_ABSENT)
        return SF_FAIL(SFUMO_BAD_DATA, "the model has no %s",
                       model->input == SF_ABSENT ? "input" : "output");
    model->all_operators = model->operators;
    model->all_operator_count = model->operator_count;
    SF_TRY(find_writers(model));
    SF_TRY(sort_operators(model));
    model->channels_last = has_channels_last(model);
    return SFUMO_OK;
}

sfumo_status sf_read_model(const char *path, sf_heap *heap, sf_model *model) {
    const char *dot = strrchr(sf_base_name(path), '.');
    char param[PATH_MAX];
    if (dot && !strcmp(dot, ".bin")) { /* either of ncnn's two files names the model */
        sf_format(param, sizeof param, "%.*s.param", (int)(dot - path), path);
        sfumo_status status = sf_read_model(param, heap, model);
        return status ? SF_BLAME(status, "%s", sf_base_name(param)) : SFUMO_OK;
    }
    sf_bytes file;
    SF_TRY(sf_read_file(path, MOST_BYTES, &file));
    sfumo_status status = sf_parse_model(&file, path, heap, model);
    free(file.data);
    return status;
}
