/* sfumo devices, and the devices that other commands go through. */
#include <string.h>

#include "api/auto.h"
#include "api/list.h"
#include "cli.h"

static void print_row(void *user, const sfumo_device_info *info) {
    (void)user;
    printf("%-13s %s%s%s\n", info->id, info->name, info->unavailable ? ": unavailable: " : "",
           info->unavailable ? info->unavailable : "");
}

/* Every id in the array can be given to --device; the rest go to standard error. */
static void print_object(void *user, const sfumo_device_info *info) {
    int *printed = user;
    if (info->unavailable) {
        fprintf(stderr, "%s is unavailable: %s\n", info->id, info->unavailable);
        return;
    }
    fputs((*printed)++ ? ",\n  {\"id\": " : "  {\"id\": ", stdout);
    print_json_string(stdout, info->id);
    fputs(", \"name\": ", stdout);
    print_json_string(stdout, info->name);
    fputs("}", stdout);
}

int list_devices(const command *command) {
    if (!command->json) {
        sfumo_list_devices(print_row, NULL);
        return EXIT_DONE;
    }
    puts("[");
    sfumo_list_devices(print_object, &(int){0});
    puts("\n]");
    return EXIT_DONE;
}

static void add_name(void *user, const sfumo_device_info *info) {
    device_names *names = user;
    if (!info->unavailable && strcmp(info->id, "reference") != 0 &&
        names->count < SF_COUNT(names->ids))
        sf_format(names->ids[names->count++], sizeof *names->ids, "%s", info->id);
}

void name_devices(const command *command, device_names *names) {
    const char *named = sf_device_name_or_default(command->device);
    names->count = 0;
    sf_device_list list;
    if (!command->device && !command->device_options.binary && !strcmp(named, "auto"))
        sfumo_list_devices(add_name, names);
    else if (sf_split_device_list(named, &list)) /* opening it will say why */
        sf_format(names->ids[names->count++], sizeof *names->ids, "%s", named);
    else
        for (int i = 0; i < list.count; i++)
            sf_format(names->ids[names->count++], sizeof *names->ids, "%s", list.names[i]);
}
