/* The tables that no single sf_job writes: those of video, and those of several inputs. */
#pragma once

#include "targets.h"

/* These take one for each output, of which those that are pictures stay empty. */
void start_tables(const command *command, const target *target, bool several,
                  sf_table_file *tables);
void free_tables(const command *command, sf_table_file *tables);

sfumo_status write_tables(const command *command, const target *target,
                          const sf_table_file *tables);

/* Joins the tables of all the targets in their order, writes them, and frees them. It reports and
 * leaves out an input whose result does not go with the others, and raises `exit_status`. */
sfumo_status write_gathered(const command *command, const targets *targets, sf_table_file *tables,
                            int *exit_status);
