/* Which models an upscale stage uses: one file, those of a folder, or the built-in ones. */
#include <string.h>

#include "base/text.h"
#include "models/installed.h"
#include "stages/upscale.h"

static sfumo_status load(const char *path, const sf_upscale_stage *stage, sf_heap *heap,
                         const sf_upscaler **loaded) {
    sf_upscaler *made = sf_heap_new(heap, 1, sizeof *made);
    if (!made || !(made->name = sf_heap_copy(heap, path, strlen(path) + 1)))
        return SF_OUT_OF_MEMORY();
    sfumo_status status = sf_read_model(path, heap, &made->model);
    if (status || (status = sf_measure_upscaler(made, stage->options.model_scale)))
        return SF_BLAME(status, "%s", path);
    if ((made->mirror = stage->mirror) && made->only[SF_Y])
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s takes one size only: leave out --mirror", path);
    *loaded = made;
    return SFUMO_OK;
}

/* The file's outputs are in the order of the heads, which differ only in their scales. */
sfumo_status sf_load_heads(const char *name, sf_heap *heap, const sf_upscaler **loaded) {
    const sf_bytes file = sf_builtin_file(name);
    sf_upscaler *heads = sf_heap_new(heap, SF_HEADS, sizeof *heads);
    if (!(*loaded = heads))
        return SF_OUT_OF_MEMORY();
    sf_upscaler *doubler = &heads[SF_HEAD_2X];
    doubler->name = name;
    SF_TRY(sf_parse_model(&file, "", heap, &doubler->model));
    SF_TRY(sf_measure_upscaler(doubler, 0));
    for (int head = SF_HEAD_1X; head < SF_HEADS; head++) {
        const int scale = head == SF_HEAD_4X ? 4 : 1;
        heads[head] = *doubler;
        heads[head].gain = scale;
        heads[head].lost = doubler->lost / 2 * scale;
        SF_TRY(sf_branch_model(&doubler->model, head - SF_HEAD_1X, heap, &heads[head].model));
    }
    return SFUMO_OK;
}

/* Leaves `*loaded` NULL if the folder has no such model. */
static sfumo_status load_named(const sf_upscale_stage *stage, const char *name, sf_heap *heap,
                               const sf_upscaler **loaded) {
    static const char *const extensions[] = {"onnx", "json", "param"};
    for (int i = 0; i < SF_COUNT(extensions); i++) {
        char path[PATH_MAX];
        sf_format(path, sizeof path, "%s/%s.%s", stage->options.model, name, extensions[i]);
        SF_TRY(sf_note_dependency(path)); /* one that appears later would be chosen instead */
        if (sf_stat(path).kind)
            return load(path, stage, heap, loaded);
    }
    return SFUMO_OK;
}

static sfumo_status choose_in_folder(sf_upscale_stage *stage, sf_heap *heap) {
    const sfumo_upscale_options *options = &stage->options;
    const char *folder = options->model, *scaler = "scale2.0x_model";
    sfumo_noise noise = !options->noise && options->scale == 1 ? SFUMO_NOISE_1 : options->noise;
    bool may_enlarge = !options->scale || options->scale > 1,
         sized = options->width || options->height;
    char denoiser[32], both[32];
    sf_format(denoiser, sizeof denoiser, "noise%d_model", (int)noise - SFUMO_NOISE_0);
    sf_format(both, sizeof both, "noise%d_%s", (int)noise - SFUMO_NOISE_0, scaler);
    if (noise && may_enlarge)
        SF_TRY(load_named(stage, both, heap, &stage->both));
    if (noise && (sized || !stage->both))
        SF_TRY(load_named(stage, denoiser, heap, &stage->denoiser));
    if (noise && !may_enlarge && !stage->denoiser) /* as upconv_7 has none: double, then shrink */
        SF_TRY(load_named(stage, both, heap, &stage->both));
    if (may_enlarge && (!stage->both || sized || options->scale > sf_upscaler_scale(stage->both)))
        SF_TRY(load_named(stage, scaler, heap, &stage->scaler));
    bool lacks_noise = noise && !stage->denoiser && !stage->both;
    if (lacks_noise || (may_enlarge && !stage->scaler && !stage->both))
        return SF_FAIL(SFUMO_IO_ERROR, "%s has no %s as .onnx, .json or .param", folder,
                       lacks_noise ? denoiser : scaler);
    return SFUMO_OK;
}

static sfumo_status choose_file(sf_upscale_stage *stage, sf_heap *heap) {
    const sfumo_upscale_options *options = &stage->options;
    const sf_upscaler *model;
    if (options->noise)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--noise picks a model, so --model must then name a folder, fast or best");
    SF_TRY(load(options->model, stage, heap, &model));
    *(sf_upscaler_scale(model) > 1 ? &stage->both : &stage->denoiser) = model;
    if (stage->denoiser && options->scale > 1 && !stage->once)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s does not enlarge", options->model);
    return SFUMO_OK;
}

sfumo_status sf_choose_upscalers(sf_upscale_stage *stage, sf_heap *heap) {
    const char **path = &stage->options.model;
    bool is_builtin = !*path;
    SF_TRY(*path ? sf_find_model(path, heap, &is_builtin) : SFUMO_OK);
    bool is_file = !is_builtin && sf_stat(*path).kind != SF_FOLDER;
    if (!is_file && (stage->options.model_scale || stage->mirror || stage->once))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s is for a --model that names a file",
                       stage->options.model_scale ? "model-scale"
                       : stage->mirror            ? "mirror"
                                                  : "once");
    if (is_builtin)
        return sf_load_heads(*path ? *path : "fast", heap, &stage->heads);
    if (sf_is_given(&stage->strength))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--strength is for the built-in models, not for %s",
                       *path);
    return (is_file ? choose_file : choose_in_folder)(stage, heap);
}
