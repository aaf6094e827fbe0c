/* Dealing a run out among a team's members, so that it ends as soon as it can.
 *
 * A run is up to 64 slices of equal cost. An idle member claims as many as it can do in the time
 * that the whole team needs for all that is waiting, and none if the others would be done sooner
 * without it. Speeds are learned on the way: a member's first claim is small, and one that turns
 * out too slow for its claim gives it back.
 *
 * All these calls need the team's lock. `now` is sf_now(). */
#pragma once

#include "run/team.h"

enum { SF_MAX_SLICES = 64 };

typedef struct sf_deal {
    sf_team *team;
    sf_work work;
    int slices;
    uint64_t open; /* a bit for each slice that no member has */
    int claims;    /* under way */
    double done;   /* the fraction of the run */
} sf_deal;

typedef struct sf_claim {
    sf_member *member;
    int first, count; /* of the slices */
    bool is_watched;  /* it is long or a trial, and should report its progress */
    double start;     /* the caller moves this past any planning */
    double done;      /* the fraction of the claim */
} sf_claim;

/* A run is cut only if it is alone, and long enough to gain. */
sf_deal sf_begin_deal(sf_team *team, sf_work work, int most_slices);
void sf_end_deal(sf_deal *deal);

/* Returns whether there is a claim to make now. If not, wait until the team has changed. */
bool sf_claim_slices(sf_deal *deal, double now, sf_claim *claim);

/* Notes the claim's progress, and returns whether to give it back. */
bool sf_is_too_slow(sf_deal *deal, sf_claim *claim, double done, double now);

/* A claim that is not finished is open again. */
void sf_end_claim(sf_deal *deal, const sf_claim *claim, bool is_finished, double now);
