/* waifu2x's JSON: an array with one object for each layer. */
#include <cJSON.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "models/model.h"

enum { MAX_CHANNELS = 4096, MAX_LAYERS = 1024 };

#define LEAKY_SLOPE 0.1f /* the files leave the activation out */

static const cJSON *member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static sfumo_status read_channels(const cJSON *object, const char *key, int *channels) {
    double value = cJSON_GetNumberValue(member(object, key));
    if (!(value >= 1 && value <= MAX_CHANNELS) || value != rint(value))
        return SF_FAIL(SFUMO_BAD_DATA, "\"%s\" must be a whole number from 1 to %d", key,
                       MAX_CHANNELS);
    *channels = (int)value;
    return SFUMO_OK;
}

static sfumo_status require_plain_convolution(const cJSON *object) {
    static const struct {
        const char *key;
        int value;
    } plain[] = {{"kW", 3},   {"kH", 3},   {"dW", 1},        {"dH", 1},
                 {"padW", 0}, {"padH", 0}, {"dilationW", 1}, {"dilationH", 1}};
    const char *class = cJSON_GetStringValue(member(object, "class_name"));
    if (class && (strstr(class, "FullConvolution") || !strstr(class, "Convolution")))
        return SF_FAIL(SFUMO_BAD_DATA, "%s is not supported: only vgg_7 models are", class);
    for (int i = 0; i < SF_COUNT(plain); i++) {
        const cJSON *item = member(object, plain[i].key);
        if (item && cJSON_GetNumberValue(item) != plain[i].value)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "\"%s\" is %g, but only vgg_7 models, with %d, are supported",
                           plain[i].key, cJSON_GetNumberValue(item), plain[i].value);
    }
    return SFUMO_OK;
}

/* Walks nested arrays of exactly `shape`, appending their numbers to `*out` unless it is NULL. */
static bool flatten(const cJSON *item, const int *shape, int rank, float **out) {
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

static sfumo_status read_layer(const cJSON *object, sf_region *region, sf_layer *layer) {
    SF_TRY(require_plain_convolution(object));
    SF_TRY(read_channels(object, "nInputPlane", &layer->inputs));
    SF_TRY(read_channels(object, "nOutputPlane", &layer->outputs));
    const cJSON *weight = member(object, "weight"), *bias = member(object, "bias");
    int shape[] = {layer->outputs, layer->inputs, SF_CONV_SIDE, SF_CONV_SIDE};
    if (!flatten(weight, shape, 4, NULL))
        return SF_FAIL(SFUMO_BAD_DATA, "\"weight\" must be %dx%dx3x3 finite numbers", shape[0],
                       shape[1]);
    if (!flatten(bias, shape, 1, NULL))
        return SF_FAIL(SFUMO_BAD_DATA, "\"bias\" must be %d finite numbers", shape[0]);

    size_t count = (size_t)layer->outputs * (size_t)(layer->inputs * SF_CONV_AREA + 1);
    float *numbers = sf_region_new(region, count, sizeof *numbers);
    if (!numbers)
        return SF_OUT_OF_MEMORY();
    layer->weights = numbers;
    flatten(weight, shape, 4, &numbers);
    layer->bias = numbers;
    flatten(bias, shape, 1, &numbers);
    layer->digest = sf_hash(sf_hash(SF_HASH_SEED, shape, sizeof shape), layer->weights,
                            count * sizeof *numbers);
    return SFUMO_OK;
}

static sfumo_status read_layers(const cJSON *root, sf_region *region, sf_model *model) {
    int count = cJSON_GetArraySize(root);
    if (!cJSON_IsArray(root) || !cJSON_IsObject(root->child) || count > MAX_LAYERS)
        return SF_FAIL(SFUMO_BAD_DATA, "not a waifu2x model, which is an array of 1 to %d layers",
                       MAX_LAYERS);
    sf_layer *layers = sf_region_new(region, (size_t)count, sizeof *layers), *layer = layers;
    if (!layers)
        return SF_OUT_OF_MEMORY();
    for (const cJSON *object = root->child; object; object = object->next, layer++) {
        sf_format(layer->name, sizeof layer->name, "layer %d", (int)(layer - layers) + 1);
        layer->slope = object->next ? LEAKY_SLOPE : 1;
        sfumo_status status = read_layer(object, region, layer);
        if (!status && layer > layers && layer->inputs != layer[-1].outputs)
            status = SF_FAIL(SFUMO_BAD_DATA, "takes %d channels, but the layer before gives %d",
                             layer->inputs, layer[-1].outputs);
        if (status)
            return SF_BLAME(status, "%s", layer->name);
    }
    *model = (sf_model){layers, count};
    return SFUMO_OK;
}

sfumo_status sf_read_waifu2x(const char *path, sf_region *region, sf_model *model) {
    static pthread_mutex_t parser = PTHREAD_MUTEX_INITIALIZER; /* cJSON writes a global */
    sf_bytes file;
    SF_TRY(sf_read_file(path, &file));
    const char *text = (const char *)file.data, *end = text;
    pthread_mutex_lock(&parser);
    cJSON *root = cJSON_ParseWithLengthOpts(text, file.size + 1, &end, true);
    pthread_mutex_unlock(&parser);
    sfumo_status status =
        root ? read_layers(root, region, model)
             : SF_FAIL(SFUMO_BAD_DATA, "not a waifu2x model: its JSON breaks at byte %td of %zu",
                       end - text, file.size);
    cJSON_Delete(root);
    free(file.data);
    return status;
}
