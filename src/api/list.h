/* Lists of devices, such as "cuda:0,cuda:1". */
#pragma once

#include "run/team.h"

typedef struct sf_device_list {
    int count;
    char names[SF_MAX_MEMBERS][256];
} sf_device_list;

/* A name without a comma is a list of one. */
sfumo_status sf_split_device_list(const char *text, sf_device_list *list);

/* Opens the devices together, as a team. Close `*device` after a failure too. */
sfumo_status sf_open_list(const char *text, const sfumo_device_options *options,
                          sfumo_device **device);
