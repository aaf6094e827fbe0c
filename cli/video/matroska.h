/* Raw frames on their way to an encoder. Matroska is the simplest stream from which every FFmpeg
 * takes each frame's time, and all the colour tags. */
#pragma once

#include "footage.h"

void write_matroska_header(FILE *stream, const footage *footage);

/* The frame's bytes must follow. Times are in the footage's ticks, and not negative. */
void write_matroska_frame(FILE *stream, const footage *footage, int64_t time, int64_t duration);
