/* A caller's plan is made from a type and a shape. Two things show only in a run: which of the
 * input's floats is white, and whether the output has room for a derivative's whole range. Where
 * they are not as planned, the run goes to a variant of the plan, which is made once and kept. */
#pragma once

#include "plan/plan.h"

/* For a plan with variants: the most likely usage of an input of that type. */
sf_usage sf_adaptive_usage(sfumo_type type);

/* Replaces `*plan` by the variant for these tensors, if they need one. The input must have been
 * checked; the output may be anything. */
sfumo_status sf_choose_variant(sfumo_plan **plan, const sfumo_tensor *input,
                               const sfumo_tensor *output, const sfumo_run_options *options);
