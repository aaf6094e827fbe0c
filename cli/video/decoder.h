/* An ffmpeg that decodes a movie's picture: upright, progressive, and of one size and layout. */
#pragma once

#include "movie.h"
#include "options.h"

/* What the frames will be. With `evenly` they are fit for Y4M: planes, with frames repeated or
 * dropped to keep the rate. */
footage decoded_footage(const movie *movie, const command *command, bool evenly);

/* Frames start at about `seek`, in seconds from the movie's start. They keep their own times,
 * unless those jump: they then count from there. */
sfumo_status start_decoder(const movie *movie, const command *command, bool evenly, double seek,
                           sf_child *decoder);

/* Reads the line before a frame's `bytes`. `found` is false at the end of the stream. */
sfumo_status read_frame_line(FILE *stream, int64_t bytes, moment *moment, bool *found);
