/* ncnn's two files: the text of the .param, and the arrays of the .bin in the same order. */
#include "models/ncnn.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* Any other tag but 0 means a table of floats, and then a byte for each weight. */
enum { HALF_TAG = 0x01306B47, BFLOAT_TAG = 0x01348B83, FLOAT_TAG = 0x0002C056 };
enum { INT8_TAG = 0x000D4B38 };
enum { TABLE = 256, MAX_WORD = 256 };

static sfumo_status take_bytes(ncnn_layer *layer, double size, const uint8_t **bytes) {
    if (!(size >= 0 && size <= (double)(layer->end - layer->weights)))
        return SF_FAIL(SFUMO_BAD_DATA, "the .bin file ends before this layer's weights do");
    *bytes = layer->weights;
    layer->weights += SF_MIN(sf_round_up((int64_t)size, 4), layer->end - layer->weights);
    return SFUMO_OK;
}

sfumo_status sf_take_ncnn_array(ncnn_layer *layer, bool tagged, int rank, const int64_t *shape,
                                int *wire) {
    const uint8_t *bytes, *table = NULL;
    uint32_t tag = 0;
    if (tagged) {
        SF_TRY(take_bytes(layer, sizeof tag, &bytes));
        memcpy(&tag, bytes, sizeof tag);
    }
    if (tag == INT8_TAG)
        return SF_FAIL(SFUMO_BAD_DATA, "int8 weights are not supported");
    if (tag && tag != HALF_TAG && tag != BFLOAT_TAG && tag != FLOAT_TAG)
        SF_TRY(take_bytes(layer, TABLE * sizeof(float), &table));
    sfumo_type type = tag == HALF_TAG || tag == BFLOAT_TAG ? SFUMO_F16 : SFUMO_F32;
    int64_t step = table ? 1 : sf_size_of(type);
    double size = (double)step;
    for (int axis = 0; axis < rank; axis++)
        size *= (double)shape[axis];
    SF_TRY(take_bytes(layer, size, &bytes));
    sf_array *array;
    SF_TRY(sf_new_array(layer->model->heap, rank, shape, SF_FLOAT32, &array));
    for (int64_t i = 0; i < array->count; i++)
        array->reals[i] =
            tag == BFLOAT_TAG
                ? sf_load_bfloat16(bytes + i * step)
                : (float)sf_load(type, table ? table + bytes[i] * sizeof(float) : bytes + i * step);
    *wire = sf_constant_wire(layer->model, array);
    return SFUMO_OK;
}

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t\r");
}

static bool scan_name(const char **at, char name[MAX_WORD]) {
    *at = skip_blanks(*at);
    size_t length = strcspn(*at, " \t\r\n");
    sf_format(name, MAX_WORD, "%.*s", (int)SF_MIN(length, MAX_WORD), *at);
    *at += length;
    return length && length < MAX_WORD;
}

static bool scan_count(const char **at, int least, int most, int *count) {
    int64_t value;
    *at = sf_skip_space(*at);
    if (!sf_scan_integer(at, &value) || value < least || value > most)
        return false;
    *count = (int)value;
    return true;
}

static sfumo_status scan_layer(const char **at, ncnn_layer *layer) {
    char word[MAX_WORD];
    if (!scan_count(at, 0, NCNN_LIST, &layer->input_count) ||
        !scan_count(at, 1, NCNN_LIST, &layer->output_count))
        return SF_FAIL(SFUMO_BAD_DATA, "must give its counts of inputs and outputs, up to %d",
                       NCNN_LIST);
    for (int i = 0; i < layer->input_count + layer->output_count; i++) {
        if (!scan_name(at, word))
            return SF_FAIL(SFUMO_BAD_DATA, "lacks the name of an input or output");
        *(i < layer->input_count ? &layer->inputs[i] : &layer->outputs[i - layer->input_count]) =
            sf_wire_named(layer->model, word);
    }
    return sf_scan_ncnn_parameters(at, layer);
}

/* An unknown layer may own weights, so these are all refused before any weight is read. */
static sfumo_status refuse_unknown_layers(const char *at, int count) {
    char type[MAX_WORD], unknown[SF_ERROR_SIZE / 2] = "", entry[MAX_WORD + 4];
    for (int i = 0; i < count; i++, at += strcspn(at, "\n")) {
        at = sf_skip_space(at);
        if (!scan_name(&at, type))
            return SF_FAIL(SFUMO_BAD_DATA, "ends after %d of its %d layers", i, count);
        sf_format(entry, sizeof entry, " %s,", type);
        size_t length = strlen(unknown);
        if (!sf_knows_ncnn_layer(type) && !strstr(unknown, entry))
            sf_format(unknown + length, sizeof unknown - length, "%s", entry);
    }
    if (*unknown)
        return SF_FAIL(SFUMO_BAD_DATA, "unsupported operators:%.*s", (int)strlen(unknown) - 1,
                       unknown);
    return *sf_skip_space(at) ? SF_FAIL(SFUMO_BAD_DATA, "goes on after its %d layers", count)
                              : SFUMO_OK;
}

/* A blob that no layer reads is an output. The last layer's is the main one. */
static sfumo_status find_outputs(sf_model *model) {
    bool *is_read = sf_heap_new(model->heap, (size_t)model->wire_count, sizeof *is_read);
    if (!is_read)
        return SF_OUT_OF_MEMORY();
    for (int i = model->operator_count; i--;) {
        const sf_operator *op = &model->operators[i];
        for (int k = 0; k < op->input_count; k++)
            if (op->inputs[k] != SF_ABSENT)
                is_read[op->inputs[k]] = true;
    }
    for (sf_operator *op = model->operators; op < model->operators + model->operator_count; op++) {
        int blob = *op->outputs;
        if (strcmp(op->type, "Identity") != 0 || !model->wires[blob].name ||
            (is_read[blob] && blob != model->output))
            continue;
        op->type = "ncnn.Output";
        if (blob != model->output)
            sf_add_output(model, blob);
    }
    return SFUMO_OK;
}

static sfumo_status read_layers(const char *at, int count, ncnn_layer *layer) {
    sf_model *model = layer->model;
    for (int i = 0; i < count && !model->failed; i++) {
        char type[MAX_WORD], name[MAX_WORD];
        at = sf_skip_space(at);
        if (!scan_name(&at, type) || !scan_name(&at, name))
            return SF_FAIL(SFUMO_BAD_DATA, "layer %d lacks a name", i + 1);
        layer->type = sf_keep_text(model, type, strlen(type));
        layer->name = sf_keep_text(model, name, strlen(name));
        sfumo_status status = scan_layer(&at, layer);
        if (status || model->failed || (status = sf_translate_ncnn_layer(layer)))
            return SF_BLAME(status, "%s", name);
        model->output = layer->outputs[0];
    }
    if (layer->weights < layer->end)
        return SF_FAIL(SFUMO_BAD_DATA, "the .bin file has %td bytes left after %s, the last layer",
                       layer->end - layer->weights, layer->name);
    if (model->failed)
        return SFUMO_OK;
    sf_recognise_cugan(model);
    return find_outputs(model);
}

sfumo_status sf_read_ncnn(const sf_bytes *file, const char *path, sf_model *model) {
    const char *at = sf_skip_space((const char *)file->data),
               *dot = strrchr(sf_base_name(path), '.');
    int count;
    if (!sf_scan_word(&at, "7767517") || !scan_count(&at, 1, INT_MAX, &count) ||
        !scan_count(&at, 1, INT_MAX, &(int){0}))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "not an ncnn model, which starts with 7767517 and its counts");
    if (count > SF_MAX_OPERATORS)
        return SF_FAIL(SFUMO_BAD_DATA, "has more than %d layers", SF_MAX_OPERATORS);
    SF_TRY(refuse_unknown_layers(at, count));

    char weights_path[PATH_MAX];
    sf_format(weights_path, sizeof weights_path, "%.*s.bin",
              (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
    sf_bytes weights;
    sfumo_status status = sf_read_file(weights_path, SF_ANY_SIZE, &weights);
    if (status)
        return SF_BLAME(status, "%s", sf_base_name(weights_path));
    ncnn_layer *layer = calloc(1, sizeof *layer);
    if (layer) {
        layer->model = model;
        layer->weights = weights.data;
        layer->end = weights.data + weights.size;
    }
    model->input_rank = 4;
    status = layer ? read_layers(at, count, layer) : SF_OUT_OF_MEMORY();
    free(layer);
    free(weights.data);
    return status;
}
