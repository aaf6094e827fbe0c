/* waifu2x's JSON: an array with one object for each layer. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "models/model.h"

enum { MAX_SIZE = 1 << 16, MAX_LAYERS = 1024, MAX_NESTING = 1000 };

#define LEAKY_SLOPE 0.1f /* the files leave the activation out */

static const cJSON *member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* A missing key leaves `size` as it is, unless that is below `least`. */
static sfumo_status read_size(const cJSON *object, const char *key, int least, int64_t *size) {
    const cJSON *item = member(object, key);
    double value = item ? cJSON_GetNumberValue(item) : (double)*size;
    if (!(value >= least && value <= MAX_SIZE) || value != rint(value))
        return SF_FAIL(SFUMO_BAD_DATA, "\"%s\" must be a whole number from %d to %d", key, least,
                       MAX_SIZE);
    *size = (int64_t)value;
    return SFUMO_OK;
}

/* Walks nested arrays of exactly `shape`, appending their numbers to `*out` unless it is NULL. */
static bool flatten(const cJSON *item, const int64_t *shape, int rank, float **out) {
    if (!rank) {
        if (!cJSON_IsNumber(item) || !(fabs(item->valuedouble) <= FLT_MAX))
            return false;
        if (out)
            *(*out)++ = (float)item->valuedouble;
        return true;
    }
    if (!cJSON_IsArray(item) || cJSON_GetArraySize(item) != *shape)
        return false;
    for (const cJSON *child = item->child; child; child = child->next)
        if (!flatten(child, shape + 1, rank - 1, out))
            return false;
    return true;
}

static sfumo_status read_array(const cJSON *object, const char *key, const int64_t *shape, int rank,
                               sf_model *model, int *wire) {
    sfumo_tensor described = {.type = SFUMO_F32, .rank = rank};
    memcpy(described.shape, shape, (size_t)rank * sizeof *shape);
    if (!flatten(member(object, key), shape, rank, NULL))
        return SF_FAIL(SFUMO_BAD_DATA, "\"%s\" must be %s, all finite", key,
                       sf_describe(&described).text);
    sf_array *array;
    SF_TRY(sf_new_array(model->heap, rank, shape, SF_FLOAT32, &array));
    flatten(member(object, key), shape, rank, &(float *){array->reals});
    *wire = sf_constant_wire(model, array);
    return SFUMO_OK;
}

typedef struct geometry {
    int64_t inputs, outputs;
    int64_t taps[2], stride[2], pad[2], dilation[2], extra[2]; /* rows, then columns */
} geometry;

static sfumo_status read_geometry(const cJSON *object, geometry *g) {
    *g = (geometry){.taps = {3, 3}, .stride = {1, 1}, .dilation = {1, 1}};
    const struct {
        const char *key;
        int least;
        int64_t *size;
    } fields[] = {{"nInputPlane", 1, &g->inputs},
                  {"nOutputPlane", 1, &g->outputs},
                  {"kH", 1, g->taps},
                  {"kW", 1, g->taps + 1},
                  {"dH", 1, g->stride},
                  {"dW", 1, g->stride + 1},
                  {"padH", 0, g->pad},
                  {"padW", 0, g->pad + 1},
                  {"dilationH", 1, g->dilation},
                  {"dilationW", 1, g->dilation + 1},
                  {"adjH", 0, g->extra},
                  {"adjW", 0, g->extra + 1}};
    for (int i = 0; i < SF_COUNT(fields); i++)
        SF_TRY(read_size(object, fields[i].key, fields[i].least, fields[i].size));
    return SFUMO_OK;
}

/* `channels` are those of the layer before, or 0. */
static sfumo_status read_layer(const cJSON *object, const char *name, sf_model *model,
                               int64_t *channels) {
    const char *class = cJSON_GetStringValue(member(object, "class_name"));
    if (class && !strstr(class, "Convolution"))
        return SF_FAIL(SFUMO_BAD_DATA, "%s is not supported", class);
    bool transposed = class && strstr(class, "FullConvolution");
    geometry g;
    SF_TRY(read_geometry(object, &g));
    if (*channels && g.inputs != *channels)
        return SF_FAIL(SFUMO_BAD_DATA, "takes %d channels, but the layer before gives %d",
                       (int)g.inputs, (int)*channels);
    if (!*channels)
        model->input_shape[1] = g.inputs;
    *channels = g.outputs;
    int64_t shape[] = {transposed ? g.inputs : g.outputs, transposed ? g.outputs : g.inputs,
                       g.taps[0], g.taps[1]};
    int weights, bias = SF_ABSENT;
    SF_TRY(read_array(object, "weight", shape, 4, model, &weights));
    if (member(object, "bias"))
        SF_TRY(read_array(object, "bias", &g.outputs, 1, model, &bias));
    model->output =
        SF_APPLY(model, transposed ? "ConvTranspose" : "Conv", name, model->output, weights, bias);
    sf_add_attribute(model, "strides", NULL, sf_list_integers(model, 2, g.stride));
    sf_add_attribute(model, "dilations", NULL, sf_list_integers(model, 2, g.dilation));
    sf_add_attribute(model, "output_padding", NULL, sf_list_integers(model, 2, g.extra));
    sf_add_attribute(model, "pads", NULL,
                     SF_INTEGERS(model, g.pad[0], g.pad[1], g.pad[0], g.pad[1]));
    model->hides_scale &= !transposed;
    return SFUMO_OK;
}

/* The files record no branches, so these would be read as chains and give a wrong picture. */
static sfumo_status require_chain(const cJSON *first) {
    static const char *const branching[] = {"unet", "resnet", "upresnet", "fcn"};
    const char *kind = cJSON_GetStringValue(member(member(first, "model_config"), "arch_name"));
    for (int i = 0; kind && i < SF_COUNT(branching); i++)
        if (strstr(kind, branching[i]))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "JSON does not record the branches of %s: use its ncnn or ONNX form",
                           kind);
    return SFUMO_OK;
}

static sfumo_status read_layers(const cJSON *root, sf_model *model) {
    if (!cJSON_IsArray(root) || !cJSON_IsObject(root->child))
        return SF_FAIL(SFUMO_BAD_DATA, "not a waifu2x model, which is an array of 1 to %d layers",
                       MAX_LAYERS);
    SF_TRY(require_chain(root->child));
    model->input = model->output = sf_wire_named(model, "input");
    model->input_rank = 4;
    model->hides_scale = true;
    int64_t channels = 0;
    int number = 0;
    for (const cJSON *object = root->child; object; object = object->next) {
        char text[24];
        const char *name =
            sf_keep_text(model, text, (size_t)sf_format(text, sizeof text, "layer %d", ++number));
        sfumo_status status = read_layer(object, name, model, &channels);
        if (status)
            return SF_BLAME(status, "%s", name);
        if (object->next) {
            model->output = SF_APPLY(model, "LeakyRelu", name, model->output);
            sf_add_attribute(model, "alpha", NULL, SF_REALS(model, LEAKY_SLOPE));
        }
    }
    return SFUMO_OK;
}

/* cJSON takes 80 bytes for each number, and does not say why it fails. */
static sfumo_status check_limits(const char *at) {
    for (int depth = 0, layers = 1; *(at += strcspn(at, depth == 1 ? "[]{}\"," : "[]{}\""));
         at += *at != 0) {
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (depth > MAX_NESTING)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "not a waifu2x model: it has more than %d levels of nesting",
                           MAX_NESTING);
        if ((layers += *at == ',') > MAX_LAYERS)
            return SF_FAIL(SFUMO_BAD_DATA, "has more than %d layers", MAX_LAYERS);
        if (*at == '"')
            for (at++; *at && *at != '"';)
                at += *at == '\\' && at[1] ? 2 : 1;
    }
    return SFUMO_OK;
}

sfumo_status sf_read_waifu2x(const sf_bytes *file, const char *path, sf_model *model) {
    (void)path;
    cJSON *root = NULL;
    SF_TRY(check_limits((const char *)file->data));
    sfumo_status status = sf_parse_json((const char *)file->data, file->size, &root);
    if (status)
        return status == SFUMO_BAD_DATA ? SF_BLAME(status, "not a waifu2x model") : status;
    status = read_layers(root, model);
    cJSON_Delete(root);
    return status;
}
