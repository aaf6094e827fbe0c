#include "plan/sharing.h"

#include <string.h>

#include "run/deal.h"

sfumo_device *sf_begin_sharing(sfumo_plan *plan, sf_team *team) {
    size_t size = sizeof(sf_sharing) + (size_t)team->count * sizeof(struct sf_member_plans);
    sf_sharing *sharing = plan->sharing = sf_heap_new(&plan->heap, 1, size);
    if (!sharing)
        return NULL;
    sharing->team = team;
    team->device.users++;
    sharing->work = sf_work_of(plan->flops, sf_port_bytes(&plan->program));
    sf_mutex_lock(&team->device.lock);
    sfumo_device *fastest = sf_fastest_member(team, sharing->work.kind)->device;
    sf_mutex_unlock(&team->device.lock);
    return fastest;
}

/* Any member may be one that works in fp16. Its alarms are in by the end of its part. */
void sf_finish_sharing(sfumo_plan *plan) {
    plan->sharing->slices = sf_count_slices(plan, plan->sharing->team->count, SF_MAX_SLICES);
    plan->uses_half = sf_main_network(&plan->program) && !plan->in_single;
    plan->may_alarm = false;
}

void sf_free_sharing(sfumo_plan *plan) {
    sf_sharing *sharing = plan->sharing;
    if (!sharing)
        return;
    for (int i = 0; i < sharing->team->count; i++) {
        sfumo_plan_free(sharing->members[i].whole);
        for (int k = 0; k < SF_KEPT_BANDS; k++)
            sfumo_plan_free(sharing->members[i].bands[k]);
    }
    sfumo_device_close(&sharing->team->device);
}

static bool is_of(const sfumo_plan *band, sfumo_rect region) {
    return band && band->part.region.y == region.y && band->part.region.height == region.height;
}

static sfumo_status find_band(const sfumo_plan *plan, sfumo_device *device, sfumo_rect region,
                              sfumo_plan **bands) {
    int at = 0;
    while (at < SF_KEPT_BANDS - 1 && !is_of(bands[at], region))
        at++;
    sfumo_plan *band = bands[at];
    if (!is_of(band, region)) {
        SF_TRY(sf_plan_elsewhere(plan, device, region, &band));
        sfumo_plan_free(bands[at]);
    }
    memmove(bands + 1, bands, (size_t)at * sizeof(sfumo_plan *));
    *bands = band;
    return SFUMO_OK;
}

sfumo_status sf_plan_for_member(const sfumo_plan *plan, const sf_member *member, int first,
                                int count, int slices, const sfumo_plan **found) {
    struct sf_member_plans *own = &plan->sharing->members[member - plan->sharing->team->members];
    if (count < slices) {
        SF_TRY(find_band(plan, member->device, sf_band_of(plan, first, count, slices), own->bands));
        *found = *own->bands;
        return SFUMO_OK;
    }
    if (member->device != plan->device && !own->whole)
        SF_TRY(sf_plan_elsewhere(plan, member->device, plan->part.region, &own->whole));
    *found = own->whole ? own->whole : plan;
    return SFUMO_OK;
}
