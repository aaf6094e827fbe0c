/* Making a picture what a model takes. */
#pragma once

#include "ir/program.h"

/* Gives the latest result 1 or 3 `channels`, if it is a picture of grey or colours with others.
 * What is translucent is laid over white. Anything else stays as it is. */
sfumo_status sf_match_channels(sf_program *program, int64_t channels);

/* A 16-bit file enters as its 8-bit version would, unless the stages before were written for it. */
sfumo_status sf_match_bytes(sf_program *program);
