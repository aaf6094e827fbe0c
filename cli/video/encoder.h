/* Which of FFmpeg's encoders takes the pictures, and with which settings. */
#pragma once

#include "containers.h"
#include "movie.h"

typedef struct encoding {
    const command *command;
    const container *container;
    const movie *movie; /* of the input, which for Y4M has only FFmpeg's version */
    footage footage;
    const char *encoder;
    const struct codec *codec;       /* NULL for an encoder that sfumo does not know */
    const struct settings *settings; /* the same */
    bool keeps_alpha;
} encoding;

/* Completes an encoding that has its first four members. */
sfumo_status choose_encoder(encoding *encoding);

/* All of a line but the file's name, for an ffmpeg that takes Matroska on its standard input. */
words encoder_words(const encoding *encoding);

/* What the container needs to hold this encoder's pictures with their exact times. */
void add_container_words(words *line, const encoding *encoding);
