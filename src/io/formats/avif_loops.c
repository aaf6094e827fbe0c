/* An AVIF's loop count. Each track has an edit list, which repeats until the track's duration ends.
 */
#include "io/formats/avif_parts.h"
#include "io/formats/boxes.h"

enum { REPEATS = 1 }; /* a flag of the edit list */

/* A box's version 1 has times of 8 bytes, and version 0 of 4. */
static int time_bytes(const sf_box *box) {
    return sf_box_number(box, 0, 1) ? 8 : 4;
}

/* In the header of a movie or of a track. */
static size_t duration_offset(const sf_box *header) {
    return 2 * (size_t)time_bytes(header) + (strcmp(header->type, "mvhd") ? 12 : 8);
}

static uint64_t duration_of(const sf_box *header) {
    return sf_box_number(header, duration_offset(header), time_bytes(header));
}

int sf_read_avif_plays(sf_bytes file) {
    sf_box header = sf_find_box(file, "moov/trak/tkhd"),
           edits = sf_find_box(file, "moov/trak/edts/elst");
    if (edits.whole.size && !(sf_box_number(&edits, 0, 4) & REPEATS))
        return 1;
    uint64_t once = sf_box_number(&edits, 8, time_bytes(&edits)), all = duration_of(&header);
    bool is_endless = !once || !all || all == UINT32_MAX || (all - 1) / once >= INT32_MAX;
    return is_endless ? 0 : (int)((all - 1) / once + 1);
}

static void repeat(const sf_box *header, int plays) {
    uint64_t once = duration_of(header);
    if (once)
        sf_put_number(header->content.data + duration_offset(header), time_bytes(header), true,
                      plays ? once * (uint64_t)plays : UINT64_MAX);
}

/* Appends the track, with an edit list after its header. */
static sfumo_status add_track(const sf_box *track, int plays, sf_bytes *movie) {
    uint8_t edits[] = "\0\0\0\x2c"
                      "edts\0\0\0\x24"
                      "elst\1\0\0\0\0\0\0\1"
                      "durationstarting\0\1\0";
    sf_box header = sf_find_box(track->content, "tkhd");
    edits[19] = plays == 1 ? 0 : REPEATS;
    sf_put_number(sf_put_number(edits + 24, 8, true, duration_of(&header)), 8, true, 0);
    repeat(&header, plays);
    sf_put_number(track->whole.data, 4, true, track->whole.size + sizeof edits);
    size_t before = (size_t)(header.whole.data - track->whole.data) + header.whole.size;
    SF_TRY(sf_append_bytes(movie, track->whole.data, before));
    SF_TRY(sf_append_bytes(movie, edits, sizeof edits));
    return sf_append_bytes(movie, track->whole.data + before, track->whole.size - before);
}

/* The movie's box grows, so it goes to the end, where it moves none of the data that it points to.
 */
sfumo_status sf_write_avif_plays(sf_bytes file, int plays, sf_bytes *ending) {
    sf_box movie = sf_find_box(file, "moov"), part;
    SF_TRY(sf_append_bytes(ending, "sizemoov", 8));
    for (sf_bytes rest = movie.content; sf_next_box(&rest, &part);) {
        if (!strcmp(part.type, "mvhd"))
            repeat(&part, plays);
        SF_TRY(strcmp(part.type, "trak") ? sf_append_bytes(ending, part.whole.data, part.whole.size)
                                         : add_track(&part, plays, ending));
    }
    sf_put_number(ending->data, 4, true, ending->size);
    memcpy(movie.whole.data + 4, "free", 4);
    memset(movie.content.data, 0, movie.content.size);
    return SFUMO_OK;
}
