/* What the commands share: options, messages, and running into new memory. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

int report(sfumo_status status) {
    if (!status)
        return EXIT_DONE;
    tell(borrowed_voice.failure, sfumo_error());
    return status == SFUMO_BAD_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
}

void warn(const command *command, const char *format, ...) {
    char line[SF_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    sf_vformat(line, sizeof line, format, arguments);
    va_end(arguments);
    sf_make_printable(line);
    if (!command->quiet)
        tell("warning: ", line);
}

sfumo_status read_option_once(given_options *given, const sf_option *option, char **words,
                              int count, int *at, void *options, sf_heap *heap) {
    const char *joined = strchr(words[*at], '=');
    SF_TRY(sf_read_option(option, words, count, at, options, heap));
    if (option->kind == SF_OPTION_FLAG)
        return SFUMO_OK;
    const char *value = joined ? joined + 1 : words[*at - 1];
    if (!*value)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s needs a value: %s", option->name, option->value);
    for (int i = 0; i < given->count; i++)
        if (given->list[i].option == option)
            return strcmp(given->list[i].value, value) != 0
                       ? SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s is given twice, as '%s' and as '%s'",
                                 option->name, given->list[i].value, value)
                       : SFUMO_OK;
    given->list[given->count].option = option;
    given->list[given->count++].value = value;
    return SFUMO_OK;
}

bool read_colour(const char *text, double colour[3]) {
    static const char *const names[][2] = {
        {"white", "255"},   {"black", "0"},       {"gray", "128"},    {"grey", "128"},
        {"red", "255,0,0"}, {"green", "0,128,0"}, {"blue", "0,0,255"}};
    for (int i = 0; i < SF_COUNT(names); i++)
        text = strcasecmp(text, names[i][0]) ? text : names[i][1];
    const char *digits = text + (*text == '#');
    int length = (int)strspn(digits, "0123456789abcdefABCDEF"), count = 0;
    if (!digits[length] && (length == 6 || (length == 3 && *text == '#'))) {
        long bits = strtol(digits, NULL, 16), most = (1L << length / 3 * 4) - 1;
        for (int c = 3; c--; bits /= most + 1)
            colour[c] = (double)(bits & most) / (double)most;
        return true;
    }
    do {
        int64_t level;
        text = sf_skip_space(text);
        if (count == 3 || !sf_scan_integer(&text, &level) || level < 0 || level > UINT8_MAX)
            return false;
        for (int c = count++; c < 3; c++)
            colour[c] = (double)level / UINT8_MAX;
    } while (sf_scan_word(&text, ","));
    return !*text && count != 2;
}

int finish_output(int exit_status) {
    if (exit_status || (!fflush(stdout) && !ferror(stdout)))
        return exit_status;
    return report(SF_FAIL(SFUMO_IO_ERROR, "cannot write to standard output: %s", strerror(errno)));
}

void print_json_string(FILE *stream, const char *text) {
    fputc('"', stream);
    while (*text) {
        const char *start = text;
        uint32_t code = sf_scan_character(&text);
        if (!sf_is_printable(code) || code == '"' || code == '\\')
            fprintf(stream, "\\u%04x", code);
        else
            fwrite(start, 1, (size_t)(text - start), stream);
    }
    fputc('"', stream);
}

sfumo_graph *create_graph(void) {
    sfumo_graph *graph = sfumo_graph_create();
    if (graph)
        graph->check_size = sf_check_pixels;
    return graph;
}

sfumo_status plan_loaded(const command *command, sfumo_device *device, const loaded_inputs *inputs,
                         sfumo_plan **plan) {
    return sf_plan_create(device, command->graph, (sf_part){0, command->graph->stage_count},
                          inputs->tensors, &inputs->usage, plan);
}

sfumo_status save_image(const command *command, const char *path, const sf_image *image) {
    const sf_format_info *format;
    sf_output output;
    SF_TRY(sf_format_for(path, &format));
    sfumo_status status = sf_check_format(format, image, &(sf_loss){0});
    if (!status && !(status = sf_output_open(&output, path)))
        status = sf_output_close(
            &output, sf_write_image(output.stream, format, image, &command->files.encoding));
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}
