/* sfumo models: what each file is, as far as its graph shows. */
#include <ctype.h>
#include <stdlib.h>

#include "cli.h"
#include "models/installed.h"
#include "stages/upscaler.h"

/* The side of the picture that an upscaler's cost is worked out for. */
enum { SIDE = 384 };

typedef struct listing {
    const command *command;
    int printed, exit_status;
} listing;

typedef struct description {
    const char *architecture;
    double scale; /* 0 for a model that is not an upscaler, or that does not say */
    int channels; /* 0 for one that is not an upscaler */
    char input[160];
    int64_t parameters;
    double
        multiply_adds; /* for each input pixel of an upscaler; else for the declared input, or 0 */
} description;

static int64_t count_parameters(const sf_model *model) {
    int64_t count = 0;
    for (const sf_wire *wire = model->wires; wire < model->wires + model->wire_count; wire++)
        count += wire->constant && wire->constant->reals ? wire->constant->count : 0;
    for (int i = 0; i < model->operator_count; i++) {
        const sf_operator *op = &model->operators[i];
        const sf_array *value = op->attribute_count ? op->attributes->numbers : NULL;
        count += !strcmp(op->type, "Constant") && value && value->reals ? value->count : 0;
    }
    return count;
}

static sfumo_status count_work(const sf_upscaler *upscaler, sf_net_tensor x, description *found) {
    sf_net_builder builder = {upscaler->model.heap, .name = "input"};
    if (upscaler->only[SF_Y])
        x.shape[SF_Y] = upscaler->only[SF_Y], x.shape[SF_X] = upscaler->only[SF_X];
    const double pixels = found->channels ? (double)(x.shape[SF_Y] * x.shape[SF_X]) : 1;
    SF_TRY(sf_net_load(&builder, sf_plain_layout(x.rank), (sf_load_spec){1}, &x));
    SF_TRY(found->channels ? sf_net_upscaler(&builder, upscaler, &x)
                           : sf_net_model(&builder, &upscaler->model, &x));
    for (int i = 0; i < builder.network.count; i++) {
        const sf_layer *layer = &builder.network.layers[i];
        bool only_moves = layer->kind == SF_CONV && !layer->weights.data;
        found->multiply_adds += only_moves ? 0 : sf_layer_flops(layer, layer->size) / 2;
    }
    found->multiply_adds /= pixels;
    return SFUMO_OK;
}

/* A free batch counts as one. With other free lengths or inputs, the cost is not known. */
static sfumo_status describe_other(const sf_upscaler *upscaler, description *found) {
    const sf_model *model = &upscaler->model;
    sf_net_tensor x = {SF_MAX(model->input_rank, 0)};
    bool is_fixed = x.rank && x.rank <= SF_AXES && !model->further_input_count;
    size_t at = 0;
    for (int axis = 0; axis < x.rank; axis++) {
        x.shape[axis] = SF_MAX(model->input_shape[axis], !axis);
        is_fixed &= x.shape[axis] > 0;
        at += (size_t)sf_format(found->input + at, sizeof found->input - at,
                                model->input_shape[axis] ? "%s%d" : "%s?", axis ? "x" : "",
                                (int)SF_MIN(model->input_shape[axis], INT32_MAX));
    }
    return is_fixed ? count_work(upscaler, x, found) : SFUMO_OK;
}

static sfumo_status describe(const char *path, bool is_builtin, sf_heap *heap, description *found) {
    const sf_bytes builtin = sf_builtin_file(path);
    sf_upscaler upscaler = {.name = path};
    const sf_model *model = &upscaler.model;
    SF_TRY(is_builtin ? sf_parse_model(&builtin, "", heap, &upscaler.model)
                      : sf_read_model(path, heap, &upscaler.model));
    SF_TRY(sf_check_operators(model));
    *found = (description){model->architecture ? model->architecture
                           : is_builtin        ? "built in"
                           : model->is_onnx    ? "ONNX graph"
                                               : "graph of layers",
                           .parameters = count_parameters(model)};
    sfumo_status status = sf_measure_upscaler(&upscaler, 0);
    if (status == SFUMO_BAD_DATA)
        return describe_other(&upscaler, found);
    if (status && status != SFUMO_BAD_ARGUMENT) /* which only asks for --model-scale */
        return status;
    found->scale = status ? 0 : sf_upscaler_scale(&upscaler);
    found->channels = upscaler.channels;
    return count_work(&upscaler, (sf_net_tensor){SF_AXES, {1, upscaler.channels, SIDE, SIDE}},
                      found);
}

static void print_amount(double amount) {
    const char *unit = " kMGT";
    for (; amount >= 999.5 && unit[1]; unit++)
        amount /= 1000;
    printf("%.3g%.*s", amount, *unit != ' ', unit);
}

static void print_text(const char *path, const description *found) {
    static const char *const colours[] = {[1] = "grey", [3] = "RGB", [4] = "RGBA"};
    char name[PATH_MAX];
    sf_format(name, sizeof name, "%s", path);
    sf_make_printable(name);
    printf("%s\n  %s: ", name, found->architecture);
    if (found->scale)
        printf("%gx, %s, ", found->scale, colours[found->channels]);
    else if (found->channels)
        printf("needs --model-scale, %s, ", colours[found->channels]);
    else
        printf("for infer%s%s, ", *found->input ? " on " : "", found->input);
    print_amount((double)found->parameters);
    fputs(" weights", stdout);
    if (found->multiply_adds) {
        fputs(", ", stdout);
        print_amount(found->multiply_adds);
        fputs(found->channels ? " multiply-adds for each input pixel" : " multiply-adds", stdout);
    }
    putchar('\n');
}

static void print_field(const char *name, double value) {
    printf(value ? ", \"%s\": %.15g" : ", \"%s\": null", name, value);
}

static void print_json(const listing *listing, const char *path, const description *found) {
    fputs(listing->printed ? ",\n  {\"path\": " : "\n  {\"path\": ", stdout);
    print_json_string(stdout, path);
    fputs(", \"architecture\": ", stdout);
    print_json_string(stdout, found->architecture);
    printf(", \"stage\": \"%s\"", found->channels ? "upscale" : "infer");
    print_field("scale", found->scale);
    print_field("channels", found->channels);
    print_field("weights", (double)found->parameters);
    print_field("multiply_adds", (double)(int64_t)found->multiply_adds);
    putchar('}');
}

static void note(listing *listing, const char *path, sfumo_status status) {
    if (status && report(SF_BLAME(status, "%s", path)))
        listing->exit_status = EXIT_FAILED;
}

static void list_file(listing *listing, const char *path, bool is_builtin) {
    sf_heap heap = {0};
    description found;
    sfumo_status status = describe(path, is_builtin, &heap, &found);
    if (!status && listing->command->json)
        print_json(listing, path, &found);
    else if (!status)
        print_text(path, &found);
    listing->printed += !status;
    fflush(stdout);
    note(listing, path, status);
    sf_heap_free(&heap);
}

/* Beside models lie files of settings in JSON, which are objects where waifu2x's are lists. */
static bool looks_like_model(const char *path) {
    const char *dot = strrchr(sf_base_name(path), '.'), *extension = NULL;
    for (int i = 0; dot && (extension = sf_model_extension(i)) && strcasecmp(dot, extension) != 0;)
        i++;
    FILE *json = extension && !strcmp(extension, ".json") ? sf_open_to_read(path) : NULL;
    if (!json)
        return extension;
    int first;
    while (isspace(first = fgetc(json))) {
    }
    fclose(json);
    return first != '{';
}

/* Folders within it are listed too, one deep, as a folder may be one model of several files. */
static void list_folder(listing *listing, const char *folder, bool descends) {
    sf_heap heap = {0};
    const char **names;
    sfumo_status status = sf_list_folder(folder, &heap, &names);
    note(listing, folder, status);
    for (; !status && *names; names++) {
        char path[PATH_MAX];
        bool ends_in_slash = sf_ends_in_separator(folder);
        sf_format(path, sizeof path, "%s%s%s", folder, ends_in_slash ? "" : "/", *names);
        sf_file_kind kind = **names == '.' ? SF_NO_FILE : sf_stat(path).kind;
        if (kind == SF_FOLDER && descends)
            list_folder(listing, path, false);
        else if (kind == SF_REGULAR_FILE && looks_like_model(path))
            list_file(listing, path, false);
    }
    sf_heap_free(&heap);
}

static sfumo_status list_installed(listing *listing, sf_heap *heap) {
    const char **folders;
    SF_TRY(sf_list_model_folders(heap, &folders));
    for (const char **folder = folders; *folder; folder++)
        if (sf_stat(*folder).kind)
            list_folder(listing, *folder, true);
    for (; *folders && !listing->printed; folders++)
        warn(listing->command, "no models are installed in %s", *folders);
    return SFUMO_OK;
}

int list_models(const command *command) {
    listing listing = {command};
    sf_heap heap = {0};
    fputs(command->json ? "[" : "", stdout);
    if (!command->input_count && report(list_installed(&listing, &heap)))
        listing.exit_status = EXIT_FAILED;
    for (int i = 0; i < command->input_count; i++) {
        const char *path = command->inputs[i];
        bool is_builtin = false;
        if (report(sf_find_model(&path, &heap, &is_builtin)))
            listing.exit_status = EXIT_FAILED;
        else if (!is_builtin && sf_stat(path).kind == SF_FOLDER)
            list_folder(&listing, path, true);
        else
            list_file(&listing, path, is_builtin);
    }
    fputs(command->json ? "\n]\n" : "", stdout);
    sf_heap_free(&heap);
    return listing.exit_status;
}
