#pragma once

#include "plan/plan.h"

/* Runs a plan on tensors that have been checked. Takes the device's lock. */
sfumo_status sf_execute(const sfumo_plan *plan, const sf_stack *inputs, const sf_stack *outputs,
                        const sfumo_run_options *options);

/* run_pieces.c: the same, piece by piece. */
sfumo_status sf_execute_pieces(const sfumo_plan *plan, const sf_stack *inputs,
                               const sf_stack *outputs, const sfumo_run_options *options);

/* run_shared.c: the same, on the devices of the plan's team. */
sfumo_status sf_execute_shared(const sfumo_plan *plan, const sf_stack *inputs,
                               const sf_stack *outputs, const sfumo_run_options *options);

/* For those two. The first calls `execute` with outputs that lie apart from the inputs. The second
 * cuts the tensors of a plan down to those of one of its regions. */
typedef sfumo_status sf_executor(const sfumo_plan *plan, const sf_stack *inputs,
                                 const sf_stack *outputs, const sfumo_run_options *options);
sfumo_status sf_execute_apart(sf_executor *execute, const sfumo_plan *plan, const sf_stack *inputs,
                              const sf_stack *outputs, const sfumo_run_options *options);
void sf_crop_to_piece(const sfumo_plan *plan, const sfumo_plan *piece, sf_stack *inputs,
                      sf_stack *outputs);
