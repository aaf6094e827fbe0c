#include "api/list.h"

#include <string.h>

sfumo_status sf_split_device_list(const char *text, sf_device_list *list) {
    bool has_several = strchr(text, ',');
    list->count = 0;
    do {
        if (list->count == SF_MAX_MEMBERS)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "a list has up to %d devices", SF_MAX_MEMBERS);
        const char *start = sf_skip_space(text), *end = text = start + strcspn(start, ",");
        while (end > start && sf_is_space(end[-1]))
            end--;
        char *name = list->names[list->count++];
        sf_format(name, sizeof *list->names, "%.*s", (int)(end - start), start);
        if (has_several && (!*name || sf_is_digit(*name) || !strcmp(name, "auto")))
            return SF_FAIL(
                SFUMO_BAD_ARGUMENT,
                "a list names each device in full, as in cuda:0,cuda:1, and '%s' is none", name);
    } while (sf_scan_word(&text, ","));
    return SFUMO_OK;
}

typedef struct opening {
    sf_device_list list;
    const sfumo_device_options *options;
    sf_team *team;
    sfumo_status statuses[SF_MAX_MEMBERS];
    char errors[SF_MAX_MEMBERS][SF_ERROR_SIZE];
} opening;

static void open_member(void *context, int64_t index, int worker) {
    (void)worker;
    opening *opening = context;
    if ((opening->statuses[index] = sfumo_device_open(opening->list.names[index], opening->options,
                                                      &opening->team->members[index].device)))
        sf_format(opening->errors[index], SF_ERROR_SIZE, "%s", sfumo_error());
}

sfumo_status sf_open_list(const char *text, const sfumo_device_options *options,
                          sfumo_device **device) {
    opening opening = {.options = options};
    SF_TRY(sf_split_device_list(text, &opening.list));
    sf_team *team = opening.team = sf_create_team(opening.list.count, options);
    if (!team)
        return SF_OUT_OF_MEMORY();
    *device = &team->device;
    sf_format(team->device.id, sizeof team->device.id, "%s", text);
    sf_thread_pool_run(team->pool, team->count, open_member, &opening);
    for (int i = 0; i < team->count; i++)
        if (opening.statuses[i])
            return SF_FAIL(opening.statuses[i], "%s", opening.errors[i]);
    return SFUMO_OK;
}
