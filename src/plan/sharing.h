/* What a plan for a team has beyond one member's plan: those of the other members, and of bands of
 * its result. Each is made when a run first needs it. */
#pragma once

#include "plan/plan.h"
#include "run/team.h"

enum { SF_KEPT_BANDS = 8 };

typedef struct sf_sharing {
    sf_team *team;
    sf_work work;
    int slices; /* that the result can be cut into; 1 if it must stay whole */
    struct sf_member_plans {
        sfumo_plan *whole, *bands[SF_KEPT_BANDS]; /* the latest used comes first */
    } members[];
} sf_sharing;

/* Gives a plan whose flops are known its `sharing`, and returns the member to compile it for; or
 * NULL without memory. */
sfumo_device *sf_begin_sharing(sfumo_plan *plan, sf_team *team);

/* Once it is compiled. */
void sf_finish_sharing(sfumo_plan *plan);
void sf_free_sharing(sfumo_plan *plan);

/* A member's plan of `count` of the result's `slices`, from the `first` on. Only for the thread
 * that has the member's claim, and until that ends. */
sfumo_status sf_plan_for_member(const sfumo_plan *plan, const sf_member *member, int first,
                                int count, int slices, const sfumo_plan **found);
