#pragma once

#include "plan/plan.h"

/* Runs a plan on tensors that have been checked. Takes the device's lock. */
sfumo_status sf_execute(const sfumo_plan *plan, const sf_stack *inputs, const sf_stack *outputs,
                        const sfumo_run_options *options);

/* run_pieces.c: the same, piece by piece. */
sfumo_status sf_execute_pieces(const sfumo_plan *plan, const sf_stack *inputs,
                               const sf_stack *outputs, const sfumo_run_options *options);
