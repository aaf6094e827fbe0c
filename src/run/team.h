/* Several devices as one, a team. A plan for a team is that of one member, and each of its runs is
 * dealt out among them all: see deal.h. */
#pragma once

#include "base/text.h"
#include "base/thread_pool.h"
#include "run/device.h"

enum { SF_MAX_MEMBERS = 16, SF_KINDS_OF_WORK = 24 };

/* Devices that are close on a filter are far apart on a network. So work is told apart by its
 * arithmetic for each byte, and measured in a cost that counts both. */
typedef struct sf_work {
    int kind;
    double cost;
} sf_work;

sf_work sf_work_of(double flops, double bytes);

typedef struct sf_pace {
    double speed; /* cost per second; 0 until measured */
    int tries;
    double retry_at; /* a member that has been passed over until then is tried again */
} sf_pace;

typedef struct sf_member {
    sfumo_device *device;
    sf_pace paces[SF_KINDS_OF_WORK];
    bool is_busy;
    double free_at; /* as expected */
    double cost_done;
    int64_t parts_done;
} sf_member;

/* The device's lock guards all that changes. */
typedef struct sf_team {
    sfumo_device device;
    sf_thread_pool *pool; /* a thread for each member */
    sf_condition changed;
    int deals;        /* under way */
    double open_cost; /* what no member has of those */
    int count;
    sf_member members[SF_MAX_MEMBERS];
} sf_team;

/* The caller opens the members' devices. Closing the team closes them. NULL without memory. */
sf_team *sf_create_team(int count, const sfumo_device_options *options);

/* NULL for any other device. */
sf_team *sf_as_team(sfumo_device *device);

/* How many runs the device can work on at once. */
static inline int sf_device_count(sfumo_device *device) {
    return sf_as_team(device) ? sf_as_team(device)->count : 1;
}

/* The first, until one has been measured. Needs the lock. */
sf_member *sf_fastest_member(sf_team *team, int kind);

/* A line for each member, with what it has done so far. */
void sf_describe_shares(sf_team *team, sf_text *text);
