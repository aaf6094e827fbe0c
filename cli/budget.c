#include "budget.h"

#include "os/limits.h"

#define MOST_BYTES (INT64_C(1) << 30)

void enter_budget(budget *budget) {
    sf_mutex_lock(&budget->lock);
    while (budget->active &&
           (!budget->largest || (budget->active + 1) * budget->largest > MOST_BYTES))
        sf_condition_wait(&budget->changed, &budget->lock);
    budget->active++;
    sf_mutex_unlock(&budget->lock);
}

/* What takes as large a share of the budget as those bytes do of the encoders' room. */
static int64_t weigh_encoder(budget *budget, int64_t bytes) {
    if (!budget->encoder_room)
        budget->encoder_room = sf_free_memory() / 2 + 1;
    return (int64_t)(MOST_BYTES * SF_MIN((double)bytes / (double)budget->encoder_room, 1));
}

void draw_on_budget(budget *budget, int64_t *held, int64_t bytes, int64_t encoder_bytes) {
    sf_mutex_lock(&budget->lock);
    bytes = encoder_bytes ? SF_MAX(bytes, weigh_encoder(budget, encoder_bytes)) : bytes;
    budget->held -= *held;
    budget->largest = SF_MAX(budget->largest, bytes);
    sf_condition_broadcast(&budget->changed);
    while (budget->held && budget->held + bytes > MOST_BYTES)
        sf_condition_wait(&budget->changed, &budget->lock);
    budget->held += *held = bytes;
    sf_mutex_unlock(&budget->lock);
}

void leave_budget(budget *budget, int64_t held) {
    sf_mutex_lock(&budget->lock);
    budget->active--;
    budget->held -= held;
    sf_condition_broadcast(&budget->changed);
    sf_mutex_unlock(&budget->lock);
}

bool fits_budget(budget *budget, int count) {
    sf_mutex_lock(&budget->lock);
    bool fits = count * budget->largest <= MOST_BYTES;
    sf_mutex_unlock(&budget->lock);
    return fits;
}
