/* Which architecture a state dict has. Its keys suggest one, which must then use every weight. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "models/architectures/assembly.h"

enum { MAX_SCALE = 64 };

#define ADVICE                                                                                    \
    "Export it to ONNX: in Python, torch.onnx.export(spandrel.ModelLoader().load_from_file(FILE)" \
    ".model.eval(), torch.rand(1, 3, 61, 67), 'model.onnx', input_names=['x'], "                  \
    "dynamic_axes={'x': [2, 3]}, opset_version=17, dynamo=False)"

/* The first that has its key is chosen. */
static const struct architecture {
    const char *name, *key;
    sf_architecture *build;
} architectures[] = {
    {"ESRGAN", "model.1.sub.0.RDB1.conv1.0.weight", sf_esrgan},
    {"ESRGAN", "RRDB_trunk.0.RDB1.conv1.weight", sf_esrgan},
    {"ESRGAN", "body.0.rdb1.conv1.weight", sf_esrgan},
    {"Compact", "body.1.weight", sf_compact},
    {"SPAN", "block_1.c1_r.eval_conv.weight", sf_span},
    {"SPAN", "block_1.c1_r.sk.weight", sf_span},
    {"Real-CUGAN", "unet1.conv1.conv.0.weight", sf_cugan},
    {"PLKSR", "feats.1.lk.conv.weight", sf_plksr},
    {"OmniSR", "residual_layer.0.residual_layer.0.layer.0.fn.0.weight", sf_omnisr},
    {"DAT", "layers.0.blocks.0.attn.spatial_interaction.0.weight", sf_dat},
    {"HAT", "layers.0.residual_group.overlap_attn.qkv.weight", sf_hat},
    {"SwinIR", "layers.0.residual_group.blocks.0.attn.qkv.weight", sf_swinir},
};

/* Counters, and tables that follow from the sizes of windows. */
static bool is_bookkeeping(const char *name) {
    static const char *const starts[] = {"attn_mask",       "num_batches_tracked",
                                         "rel_pos_indices", "relative_position_index",
                                         "total_ops",       "total_params"};
    const char *dot = strrchr(name, '.'), *leaf = dot ? dot + 1 : name;
    for (int i = 0; i < SF_COUNT(starts); i++)
        if (sf_scan_word(&leaf, starts[i]))
            return true;
    return false;
}

static sfumo_status assemble(sf_assembly *net, sf_architecture *build) {
    sf_model *model = net->model;
    sf_features result = build(net);
    for (int i = 0; i < net->dict->count; i++) {
        const sf_parameter *parameter = &net->dict->parameters[i];
        if (!net->used[i] && parameter->array && !is_bookkeeping(parameter->name))
            SF_REJECT(net, "that has no use for '%s'", parameter->name);
    }
    if (result.scale != floor(result.scale) || result.scale < 1 || result.scale > MAX_SCALE)
        SF_REJECT(net, "its scale of %g is not a whole number from 1 to %d", result.scale,
                  MAX_SCALE);
    if (model->operator_count > SF_MAX_OPERATORS)
        SF_REJECT(net, "it has more than %d operators", SF_MAX_OPERATORS);
    if (sf_has_failed(net))
        return net->status;
    sf_add_output(model, sf_trim_to(result, (sf_features){net, "input", model->input}).wire);
    model->scale = result.channels == model->input_shape[1] ? (int)result.scale : 0;
    return SFUMO_OK;
}

sfumo_status sf_build_architecture(const sf_state_dict *dict, sf_model *model) {
    sf_assembly net = {dict, model, sf_heap_new(model->heap, (size_t)dict->count, sizeof(bool))};
    if (!net.used)
        return SF_OUT_OF_MEMORY();
    model->opset = 21;
    for (const struct architecture *known = architectures;
         known < architectures + SF_COUNT(architectures); known++) {
        if (!sf_find_parameter(dict, known->key))
            continue;
        sfumo_status status = assemble(&net, known->build);
        if (status != SFUMO_BAD_DATA)
            return status;
        char reason[SF_ERROR_SIZE / 2];
        sf_format(reason, sizeof reason, "%s", sfumo_error());
        return SF_FAIL(status, "has an unknown architecture: it resembles %s, but %s. " ADVICE,
                       known->name, reason);
    }
    return SF_FAIL(SFUMO_BAD_DATA,
                   "has an unknown architecture: its %d tensors are not those of ESRGAN, Compact, "
                   "SPAN, Real-CUGAN, RealPLKSR, OmniSR, SwinIR, DAT or HAT. " ADVICE,
                   dict->count);
}
