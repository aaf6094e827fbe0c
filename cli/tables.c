#include "tables.h"

void start_tables(const command *command, const target *target, bool several,
                  sf_table_file *tables) {
    for (int i = 0; i <= command->also.count; i++)
        tables[i] = (sf_table_file){sf_output_table(command->graph, i),
                                    sf_gives_table(command->graph, i) &&
                                        is_written_as(command, output_of(target, i), ".npy"),
                                    several};
}

void free_tables(const command *command, sf_table_file *tables) {
    for (int i = 0; i <= command->also.count; i++)
        sf_free_table_file(&tables[i]);
}

sfumo_status write_tables(const command *command, const target *target,
                          const sf_table_file *tables) {
    const char *paths[SF_MAX_PORTS];
    for (int i = 0; i <= command->also.count; i++)
        paths[i] = output_of(target, i);
    return sf_save_table_files(tables, paths, command->also.count + 1);
}

/* An input is in all of the tables, or in none. */
static sfumo_status join(const command *command, sf_table_file *all, const sf_table_file *own) {
    for (int i = 0; i <= command->also.count; i++) {
        sfumo_status status = sf_add_table_parts(&all[i], own[i].parts, own[i].count);
        for (int j = 0; status && j < i; j++)
            all[j].count -= own[j].count;
        SF_TRY(status);
    }
    return SFUMO_OK;
}

/* A table that lacks an input gets no stamp, so that --resume makes it again. */
sfumo_status write_gathered(const command *command, const targets *targets, sf_table_file *tables,
                            int *exit_status) {
    sf_table_file all[SF_MAX_PORTS] = {0};
    start_tables(command, targets->list, true, all);
    for (int i = 0; i < targets->count; i++, tables += targets->output_count) {
        if (report(join(command, all, tables)))
            *exit_status = SF_MAX(*exit_status, EXIT_FAILED);
        free_tables(command, tables);
    }
    bool is_whole = !*exit_status && !targets->exit_status;
    bool has_array = false; /* whose rows would not be the inputs' */
    for (int i = 0; i < targets->output_count; i++)
        has_array |= all[i].as_array;
    sf_stamp_outputs(is_whole ? &targets->list->stamp : NULL);
    sfumo_status status =
        is_whole || !has_array ? write_tables(command, targets->list, all) : SFUMO_OK;
    sf_stamp_outputs(NULL);
    free_tables(command, all);
    return status;
}
