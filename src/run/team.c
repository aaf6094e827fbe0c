#include "run/team.h"

#include <math.h>

#include "os/process.h"

#define FLOPS_PER_BYTE 10 /* what moving a byte counts for */

sf_work sf_work_of(double flops, double bytes) {
    double cost = fmax(flops + FLOPS_PER_BYTE * bytes, 1);
    return (sf_work){(int)sf_clamp(ilogb(cost / fmax(bytes, 1)), 0, SF_KINDS_OF_WORK - 1), cost};
}

/* A forked child has none of the runs that were under way. */
static void forget_runs(void *members) {
    sf_team *team = (sf_team *)((char *)members - offsetof(sf_team, members));
    sf_condition_init(&team->changed);
    team->deals = 0;
    team->open_cost = 0;
    for (int i = 0; i < team->count; i++)
        team->members[i].is_busy = false;
}

static void close_team(sfumo_device *device) {
    sf_team *team = (sf_team *)device;
    sf_unwatch(team->members);
    sf_thread_pool_free(team->pool);
    sf_condition_destroy(&team->changed);
    for (int i = 0; i < team->count; i++)
        sfumo_device_close(team->members[i].device);
}

static const sf_backend backend = {.close = close_team};

sf_team *sf_create_team(int count, const sfumo_device_options *options) {
    sf_team *team = sf_device_create(sizeof *team, &backend, options);
    if (!team)
        return NULL;
    team->count = count;
    sf_condition_init(&team->changed);
    if ((team->pool = sf_thread_pool_create(count)) && sf_watch(team->members, forget_runs, NULL))
        return team;
    sfumo_device_close(&team->device);
    return NULL;
}

sf_team *sf_as_team(sfumo_device *device) {
    return device->backend == &backend ? (sf_team *)device : NULL;
}

sf_member *sf_fastest_member(sf_team *team, int kind) {
    sf_member *fastest = team->members;
    for (sf_member *member = team->members; member < team->members + team->count; member++)
        if (member->paces[kind].speed > fastest->paces[kind].speed)
            fastest = member;
    return fastest;
}

void sf_describe_shares(sf_team *team, sf_text *text) {
    sf_mutex_lock(&team->device.lock);
    double all = 0;
    for (int i = 0; i < team->count; i++)
        all += team->members[i].cost_done;
    for (const sf_member *member = team->members; member < team->members + team->count; member++)
        sf_append(text, "share:  %s did %.1f%% of the work, in %lld part%s\n", member->device->id,
                  100 * member->cost_done / fmax(all, 1), (long long)member->parts_done,
                  member->parts_done == 1 ? "" : "s");
    sf_mutex_unlock(&team->device.lock);
}
