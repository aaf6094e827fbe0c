#include "decoder.h"

#include <stdlib.h>

/* Two muxers share the pipe: one prints a line with each frame's times, and one adds its bytes. */
#define LINES_AND_FRAMES "[f=framecrc:flush_packets=1]pipe:1|[f=rawvideo:flush_packets=1]pipe:1"

#define SAME_SHAPE 0.97

/* These mark each frame as interlaced or not. For other codecs, only the container can. */
#define MARK_FRAMES "h264 mpeg2video mpeg4 vc1 dvvideo mjpeg prores dnxhd ffv1 "

/* The field that comes first in all frames, "auto" if each frame says, or NULL without fields.
 * DVDs and broadcasts may start with progressive frames, and go on with interlaced ones. */
static const char *field_order(const movie *movie, const video_options *options) {
    const char *stated = text_in(movie->picture, "field_order"),
               *codec = text_in(movie->picture, "codec_name");
    const int *size = movie->footage.planes.size;
    if (options->fields == FIELDS_NONE || SF_MIN(size[0], size[1]) < 8)
        return NULL;
    if (options->fields)
        return options->fields == FIELDS_TOP ? "tff" : "bff";
    if (!is_listed(codec, MARK_FRAMES))
        return *stated == 't' ? "tff" : *stated == 'b' ? "bff" : NULL;
    return *stated != 'p' || movie->jumps || !strcmp(codec, "mpeg2video") ? "auto" : NULL;
}

static bool doubles(const movie *movie, const video_options *options) {
    return options->double_rate && field_order(movie, options);
}

footage decoded_footage(const movie *movie, const command *command, bool evenly) {
    footage footage = movie->footage;
    if (doubles(movie, &command->video))
        footage.rate.above *= 2;
    footage.packed = evenly ? 0 : footage.packed;
    if (evenly)
        footage.tick = (ratio){footage.rate.below, footage.rate.above};
    else if (value_of(footage.tick) * value_of(footage.rate) > 1.5) /* too coarse for fields */
        footage.tick.below *= 2;
    return footage;
}

static void append_colours(sf_text *filters, const footage *footage, const command *command) {
    const sf_matrix matrix = command->matrix ? command->matrix : matrix_of(footage->colour.matrix);
    if (!footage->packed && footage->colour.matrix == CODE_RGB)
        sf_append(filters, ":out_range=tv:out_color_matrix=%s",
                  matrix_name(matrix ? matrix : SF_BT709));
    else if (!footage->packed)
        sf_append(filters, ":in_range=%s:out_range=%s", range_name(footage), range_name(footage));
    else if (footage->colour.matrix != CODE_RGB)
        sf_append(filters, ":flags=accurate_rnd+full_chroma_int:in_color_matrix=%s",
                  matrix_name(matrix ? matrix : sf_assumed_matrix(&footage->planes)));
}

/* Frames of another size are scaled to the first, between black bars if their shape differs. This
 * comes first, as FFmpeg would otherwise start its filters anew, and lose the frames in them. */
static void append_fitting(sf_text *filters, const footage *footage, bool is_turned,
                           const command *command) {
    const int *size = footage->planes.size, *aspect = footage->planes.aspect;
    const int width = size[!is_turned], height = size[is_turned];
    const bool pads = width % 2 == 0 && height % 2 == 0; /* the filter rounds odd sides down */
    const double shape =
        (double)width / height * (*aspect ? (double)aspect[!is_turned] / aspect[is_turned] : 1);
    if (pads)
        sf_append(
            filters,
            "scale=w='if(lt(dar,%f),2*round(%f*dar),%d)':h='if(gt(dar,%f),2*round(%f/dar),%d)'",
            shape * SAME_SHAPE, width / shape / 2, width, shape / SAME_SHAPE, height * shape / 2,
            height);
    else
        sf_append(filters, "scale=%d:%d", width, height);
    sf_append(filters, ":eval=frame:interl=-1");
    append_colours(filters, footage, command);
    sf_append(filters, ",format=%s,", pixel_format_of(footage).name);
    if (pads)
        sf_append(filters, "pad=%d:%d:-1:-1:eval=frame,", width, height);
}

static void add_filters(words *line, const movie *movie, const command *command, bool evenly) {
    const footage footage = decoded_footage(movie, command, evenly);
    const char *order = field_order(movie, &command->video);
    sf_text filters = {0};
    sf_append(&filters, "setfield=%s,", order ? order : "prog");
    append_fitting(&filters, &footage, *movie->turns == 't', command);
    if (order)
        sf_append(&filters, "bwdif=mode=%s:deint=interlaced,",
                  doubles(movie, &command->video) ? "send_field" : "send_frame");
    sf_append(&filters, "%sformat=%s", movie->turns, pixel_format_of(&footage).name);
    if (evenly)
        sf_append(&filters, ",fps=%lld/%lld", (long long)footage.rate.above,
                  (long long)footage.rate.below);
    line->failed |= filters.failed;
    add_words(line, "-vf %s -enc_time_base %lld:%lld", filters.failed ? "" : filters.data,
              (long long)footage.tick.above, (long long)footage.tick.below);
    free(filters.data);
}

/* A broadcast starts in the middle of a picture, and so may an excerpt: their errors are no sign of
 * a damaged file. Only libvpx reads the alpha of VP8 and VP9. */
sfumo_status start_decoder(const movie *movie, const command *command, bool evenly, double seek,
                           sf_child *decoder) {
    const char *codec = text_in(movie->picture, "codec_name");
    words line = ffmpeg_words();
    add_words(&line, "-noautorotate -reinit_filter 0 %s", movie->jumps ? "" : "-copyts");
    if (!command->files.lenient && !movie->jumps && !command->video.start)
        add_word(&line, "-xerror");
    if (seek > 0)
        add_words(&line, "-ss %f", seek);
    if (movie->footage.packed == 4 && is_listed(codec, "vp8 vp9 "))
        add_words(&line, "-c:%d libvpx%s", index_of(movie->picture), codec[2] == '9' ? "-vp9" : "");
    add_input(&line, movie->path);
    add_words(&line, "-map 0:%d %s passthrough", index_of(movie->picture),
              frame_rate_option(movie));
    add_filters(&line, movie, command, evenly);
    add_words(&line, "-c:v rawvideo -threads 1 -f tee " LINES_AND_FRAMES);
    if (movie->jumps)
        add_common_clock(&line, movie, 0);
    return start_ffmpeg(&line, SF_PIPE_FROM, decoder);
}

sfumo_status read_frame_line(FILE *stream, int64_t bytes, moment *moment, bool *found) {
    enum { STREAM, DECODING_TIME, TIME, DURATION, SIZE, COUNT };
    char line[1024];
    do
        *found = fgets(line, sizeof line, stream);
    while (*found && *line == '#');
    if (!*found)
        return SFUMO_OK;
    const char *at = line;
    int64_t numbers[COUNT];
    int count = 0;
    while (count < COUNT && sf_scan_integer(&at, &numbers[count]) && sf_scan_word(&at, ","))
        count++, at = sf_skip_space(at);
    if (count < COUNT || numbers[SIZE] != bytes || numbers[TIME] < -(INT64_C(1) << 60) ||
        numbers[TIME] > INT64_C(1) << 60)
        return SF_FAIL(SFUMO_BAD_DATA, "FFmpeg gives no frame of the size that it promised");
    moment->time = numbers[TIME];
    moment->duration = sf_clamp(numbers[DURATION], 0, INT32_MAX);
    moment->checksum = strtoul(at, NULL, 16);
    return SFUMO_OK;
}
