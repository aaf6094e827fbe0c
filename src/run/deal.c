#include "run/deal.h"

#include <math.h>

/* In seconds. */
#define SHORT 0.02    /* such a run is not worth cutting, nor such a claim watching */
#define LONG 0.2      /* of a longer share, half is kept back in case the speeds are wrong */
#define SETTLING 0.01 /* before a claim's progress is believed */

#define SHORT_COST 1e8 /* stands for SHORT until a speed is known */

/* A trial is this part of a run. A member is tried again after it has been idle for so many times
 * as long as its last claim took: sooner after its first, which had to warm the device up. */
enum { TRIAL_PART = 16, FIRST_PATIENCE = 4, PATIENCE = 100 };

static uint64_t bits_of(int first, int count) {
    return UINT64_MAX >> (SF_MAX_SLICES - count) << first;
}

static double cost_of(const sf_deal *deal, int slices) {
    return deal->work.cost * slices / deal->slices;
}

static sf_pace *pace_of(const sf_deal *deal, sf_member *member) {
    return &member->paces[deal->work.kind];
}

sf_deal sf_begin_deal(sf_team *team, sf_work work, int most_slices) {
    double speed = sf_fastest_member(team, work.kind)->paces[work.kind].speed;
    bool is_cut = !team->deals++ && work.cost > (speed > 0 ? SHORT * speed : SHORT_COST);
    int slices = is_cut ? most_slices : 1;
    team->open_cost += work.cost;
    return (sf_deal){team, work, slices, bits_of(0, slices)};
}

void sf_end_deal(sf_deal *deal) {
    sf_team *team = deal->team;
    team->open_cost -= cost_of(deal, __builtin_popcountll(deal->open));
    team->open_cost = --team->deals ? team->open_cost : 0; /* drops what rounding has left */
    sf_condition_broadcast(&team->changed);
}

/* What the measured members but one could do. */
typedef struct others {
    double speed;
    double backlog; /* the cost that is left of their claims */
    double seconds; /* until they would have done `cost` and all that is open */
    int unmeasured;
} others;

static others others_than(const sf_deal *deal, const sf_member *one, double cost, double open_cost,
                          double now) {
    others found = {.seconds = INFINITY};
    sf_team *team = deal->team;
    for (sf_member *member = team->members; member < team->members + team->count; member++) {
        double speed = pace_of(deal, member)->speed,
               left = member->is_busy ? fmax(member->free_at - now, 0) : 0;
        found.unmeasured += member != one && !(speed > 0);
        if (member == one || !(speed > 0))
            continue;
        found.speed += speed;
        found.backlog += left * speed;
        found.seconds = fmin(found.seconds, left + cost / speed);
    }
    if (found.speed > 0)
        found.seconds = fmax(found.seconds, (open_cost + found.backlog) / found.speed);
    return found;
}

static bool is_due_a_trial(const sf_deal *deal, sf_member *member, double now) {
    return now >= pace_of(deal, member)->retry_at;
}

/* How many slices an idle member should take. Those not yet measured are taken to be its equals. */
static int share_of(const sf_deal *deal, sf_member *member, double now) {
    double speed = pace_of(deal, member)->speed, slice = cost_of(deal, 1);
    int least = (int)sf_ceil_div(deal->slices, TRIAL_PART);
    if (!(speed > 0))
        return least;
    others others = others_than(deal, member, slice, deal->team->open_cost, now);
    if (slice / speed > others.seconds)
        return is_due_a_trial(deal, member, now);
    double seconds =
        (deal->team->open_cost + others.backlog) / (others.speed + speed * (1 + others.unmeasured));
    double share = rint((seconds > LONG ? seconds / 2 : seconds) * speed / slice);
    return (int)fmin(fmax(share, speed > others.speed ? least : 1), SF_MAX_SLICES);
}

/* Trials come first, and then the faster. */
static bool comes_before(const sf_deal *deal, sf_member *member, sf_member *other, double now) {
    bool is_due = is_due_a_trial(deal, member, now);
    return is_due != is_due_a_trial(deal, other, now)
               ? is_due
               : pace_of(deal, member)->speed > pace_of(deal, other)->speed;
}

bool sf_claim_slices(sf_deal *deal, double now, sf_claim *claim) {
    sf_team *team = deal->team;
    sf_member *chosen = NULL;
    for (sf_member *member = team->members; member < team->members + team->count; member++)
        if (deal->open && !member->is_busy && share_of(deal, member, now) &&
            (!chosen || comes_before(deal, member, chosen, now)))
            chosen = member;
    if (!chosen)
        return false;
    *claim = (sf_claim){chosen, __builtin_ctzll(deal->open), 1, .start = now};
    int end = SF_MIN(claim->first + share_of(deal, chosen, now), deal->slices);
    while (claim->first + claim->count < end && deal->open >> (claim->first + claim->count) & 1)
        claim->count++;
    double cost = cost_of(deal, claim->count), speed = pace_of(deal, chosen)->speed;
    chosen->is_busy = true;
    chosen->free_at = now + (speed > 0 ? cost / speed : 0);
    claim->is_watched = is_due_a_trial(deal, chosen, now) || chosen->free_at > now + SHORT;
    deal->open &= ~bits_of(claim->first, claim->count);
    deal->claims++;
    team->open_cost -= cost;
    return true;
}

/* A run that stays whole, and is alone, measures no other member unless it moves there. */
static bool may_have_a_better(const sf_deal *deal) {
    sf_team *team = deal->team;
    bool may = false;
    for (sf_member *member = team->members; member < team->members + team->count; member++)
        may |= !member->is_busy && !pace_of(deal, member)->tries;
    return may && deal->slices == 1 && team->deals == 1;
}

bool sf_is_too_slow(sf_deal *deal, sf_claim *claim, double done, double now) {
    double cost = cost_of(deal, claim->count), seconds = now - claim->start;
    deal->done += (done - claim->done) * claim->count / deal->slices;
    claim->done = done;
    sf_condition_broadcast(&deal->team->changed);
    if (seconds < SETTLING || !(done > 0))
        return false;
    sf_pace *pace = pace_of(deal, claim->member);
    pace->speed = pace->tries ? pace->speed : cost * done / seconds;
    double left = seconds * (1 - done) / done;
    claim->member->free_at = now + left;
    others others = others_than(deal, claim->member, cost, deal->team->open_cost + cost, now);
    return left > SETTLING + 2 * others.seconds || (left > LONG && may_have_a_better(deal));
}

/* One slow claim is more likely a hiccup than the truth, unless it was given up for that. */
static void note_pace(sf_pace *pace, double cost, double seconds, bool is_finished, double now) {
    double speed = cost / fmax(seconds, 1e-9);
    bool is_doubted = is_finished && pace->tries && speed < pace->speed;
    pace->speed = is_doubted ? sqrt(speed * pace->speed) : speed;
    pace->retry_at = now + (pace->tries ? fmax(PATIENCE * seconds, 1) : FIRST_PATIENCE * seconds);
    pace->tries += pace->tries < 2;
}

void sf_end_claim(sf_deal *deal, const sf_claim *claim, bool is_finished, double now) {
    sf_member *member = claim->member;
    double cost = cost_of(deal, claim->count), done = is_finished ? 1 : claim->done;
    if (done > 0)
        note_pace(pace_of(deal, member), cost * done, now - claim->start, is_finished, now);
    if (is_finished) {
        member->cost_done += cost;
        member->parts_done++;
    } else {
        deal->open |= bits_of(claim->first, claim->count);
        deal->team->open_cost += cost;
    }
    deal->done += (is_finished - claim->done) * claim->count / deal->slices;
    deal->claims--;
    member->is_busy = false;
    sf_condition_broadcast(&deal->team->changed);
}
