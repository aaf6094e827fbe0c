/* What becomes of each of a movie's streams in the output. */
#pragma once

#include "encoder.h"

typedef enum fate {
    REPLACED, /* by the new pictures */
    COPIED,
    CONVERTED,
    ATTACHED, /* a cover, which FFmpeg reads as a stream and Matroska holds as a file */
    UNWANTED, /* so nobody is told */
    LEFT_OUT, /* with a warning */
    REFUSED,
} fate;

fate fate_of(const encoding *encoding, const cJSON *stream);

/* Refuses a stream that the output would lose, and warns of what matters less. */
sfumo_status check_streams(const encoding *encoding);
