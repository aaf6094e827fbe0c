#include "movie.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_REPORT_BYTES = 32 << 20, MOST_STREAMS = 256, LATEST_START_SECONDS = 10 };

const char *text_in(const cJSON *object, const char *name) {
    const char *text = cJSON_GetStringValue(member(object, name));
    return text ? text : "";
}

double number_in(const cJSON *object, const char *name) {
    const char *text = text_in(object, name);
    double number;
    if (cJSON_IsNumber(member(object, name)))
        return member(object, name)->valuedouble;
    return sf_scan_number(&text, &number) ? number : 0;
}

static ratio ratio_in(const cJSON *object, const char *name) {
    const char *at = text_in(object, name);
    ratio read;
    bool is_ratio = sf_scan_integer(&at, &read.above) && *at++ && sf_scan_integer(&at, &read.below);
    return is_ratio && read.above > 0 && read.below > 0 ? read : (ratio){0};
}

const cJSON *side_data(const cJSON *owner, const char *type) {
    const cJSON *each;
    cJSON_ArrayForEach(each, member(owner, "side_data_list")) {
        if (!strncasecmp(text_in(each, "side_data_type"), type, strlen(type)))
            return each;
    }
    return NULL;
}

bool is_readable(const cJSON *stream) {
    return *text_in(stream, "codec_name") &&
           (!is_of_type(stream, "audio") || number_in(stream, "channels")) &&
           (!is_of_type(stream, "video") || number_in(stream, "width"));
}

bool keeps_times(const movie *movie, const video_options *options) {
    return !movie->jumps && movie->start <= LATEST_START_SECONDS && !options->start &&
           !options->duration;
}

void add_common_clock(words *line, const movie *movie, int input) {
    const cJSON *stream;
    cJSON_ArrayForEach(stream, movie->streams) {
        if (is_readable(stream) && !is_of_type(stream, "data"))
            add_words(line, "-map %d:%d", input, index_of(stream));
    }
    add_words(line, "-c copy -f null -");
}

static const cJSON *find_named(const cJSON *list, const char *name) {
    const cJSON *each;
    cJSON_ArrayForEach(each, list) {
        if (!strcmp(text_in(each, "name"), name))
            return each;
    }
    return NULL;
}

bool has_libavformat(const movie *movie, int major, int minor) {
    const cJSON *library = find_named(member(movie->report, "library_versions"), "libavformat");
    return number_in(library, "version") >= (major << 16 | minor << 8);
}

/* The path may be NULL. */
static sfumo_status ask_ffprobe(const char *questions, const char *path, cJSON **report) {
    words line = {0};
    add_words(&line, "ffprobe -v error -of json=compact=1 %s", questions);
    if (path)
        add_input(&line, path);
    sf_child child;
    SF_TRY(start_ffmpeg(&line, SF_PIPE_FROM, &child));
    sf_bytes text = {0};
    sfumo_status status = sf_read_more(child.pipe, MOST_REPORT_BYTES, &text);
    if (!status && text.size >= MOST_REPORT_BYTES)
        status = SF_FAIL(SFUMO_BAD_DATA, "its tags take more than %d MiB", MOST_REPORT_BYTES >> 20);
    if (status)
        stop_ffmpeg(&child);
    status = status ? status : finish_ffmpeg(&child, "read it", NULL);
    status = status ? status : sf_parse_json((const char *)text.data, text.size, report);
    free(text.data);
    return status;
}

sfumo_status probe_version(movie *movie) {
    return ask_ffprobe("-show_library_versions", NULL, &movie->report);
}

/* The first, unless a later one is the default. */
static const cJSON *find_picture(const cJSON *streams) {
    const cJSON *stream, *first = NULL;
    cJSON_ArrayForEach(stream, streams) {
        if (!is_of_type(stream, "video") || is_cover(stream) || !is_readable(stream))
            continue;
        if (number_in(member(stream, "disposition"), "default"))
            return stream;
        first = first ? first : stream;
    }
    return first;
}

/* The lists have FFmpeg's names at the places of their codes. */
static int code_in(const cJSON *stream, const char *name, const char *list) {
    const char *text = text_in(stream, name);
    for (int code = 0; *text && *list; code++, list = strchr(list, ' ') + 1)
        if (!strncmp(list, text, strlen(text)) && list[strlen(text)] == ' ')
            return code;
    return CODE_UNSTATED;
}

static void read_colour_tags(const cJSON *stream, colour_tags *tags) {
    tags->primaries = code_in(stream, "color_primaries",
                              "- bt709 - - bt470m bt470bg smpte170m smpte240m film bt2020 smpte428 "
                              "smpte431 smpte432 - - - - - - - - - ebu3213 ");
    tags->transfer = code_in(stream, "color_transfer",
                             "- bt709 - - bt470m bt470bg smpte170m smpte240m linear log100 log316 "
                             "iec61966-2-4 bt1361e iec61966-2-1 bt2020-10 bt2020-12 smpte2084 "
                             "smpte428 arib-std-b67 ");
    tags->matrix = code_in(stream, "color_space",
                           "- bt709 - - fcc bt470bg smpte170m smpte240m ycgco bt2020nc bt2020c "
                           "smpte2085 chroma-derived-nc chroma-derived-c ictcp ");
}

static void read_light(const cJSON *owner, colour_tags *tags) {
    static const char *const names[] = {
        "red_x",  "red_y",         "green_x",       "green_y",       "blue_x",
        "blue_y", "white_point_x", "white_point_y", "max_luminance", "min_luminance"};
    const cJSON *display = side_data(owner, "Mastering display"),
                *light = side_data(owner, "Content light");
    for (int i = 0; display && i < SF_COUNT(names); i++)
        tags->display[i] = number_in(display, names[i]);
    for (int i = 0; light && i < 2; i++)
        tags->light[i] = (int)fmin(number_in(light, i ? "max_average" : "max_content"), UINT16_MAX);
}

/* HDR's levels are in the container, or else in the first frame. */
static sfumo_status find_light(movie *movie) {
    colour_tags *tags = &movie->footage.colour;
    if (tags->transfer == CODE_PQ || tags->transfer == CODE_HLG) {
        char questions[100];
        cJSON *report;
        sf_format(questions, sizeof questions,
                  "-select_streams %d -show_frames -read_intervals %%+#1",
                  index_of(movie->picture));
        SF_TRY(ask_ffprobe(questions, movie->path, &report));
        read_light(cJSON_GetArrayItem(member(report, "frames"), 0), tags);
        cJSON_Delete(report);
    }
    read_light(movie->picture, tags);
    return SFUMO_OK;
}

/* Other layouts become the nearest that loses nothing. Y'CbCr with alpha becomes RGBA. */
static sfumo_status read_layout(movie *movie) {
    const cJSON *stream = movie->picture;
    const char *name = text_in(stream, "pix_fmt"), *siting = text_in(stream, "chroma_location");
    const cJSON *format = find_named(member(movie->report, "pixel_formats"), name);
    const cJSON *flags = member(format, "flags");
    if (!format)
        return SF_FAIL(SFUMO_BAD_DATA, "FFmpeg cannot decode its %s pictures",
                       text_in(stream, "codec_name"));
    footage *footage = &movie->footage;
    sf_y4m *planes = &footage->planes;
    const bool has_palette = number_in(flags, "palette");
    const bool is_rgb = has_palette || number_in(flags, "rgb");
    const bool has_alpha = (number_in(flags, "alpha") && !has_palette) ||
                           number_in(member(stream, "tags"), "alpha_mode");
    const int bits =
        (int)number_in(cJSON_GetArrayItem(member(format, "components"), 0), "bit_depth");
    footage->packed = has_alpha ? 4 : is_rgb ? 3 : 0;
    footage->colour.matrix = is_rgb ? CODE_RGB : footage->colour.matrix;
    planes->bits = (int)sf_clamp(bits, 8, 16);
    planes->grey = !footage->packed && number_in(format, "nb_components") == 1;
    planes->halved[1] = number_in(format, "log2_chroma_w") > 0;
    planes->halved[0] = number_in(format, "log2_chroma_h") && planes->halved[1];
    planes->full_range = !is_rgb && !strcmp(text_in(stream, "color_range"), "pc");
    planes->states_range = is_listed(text_in(stream, "color_range"), "pc tv ");
    footage->colour.states_siting = is_listed(siting, "left center topleft top ");
    planes->cosited[0] = is_listed(siting, "topleft top ");
    planes->cosited[1] = !is_listed(siting, "center top ");
    return SFUMO_OK;
}

/* The matrix is printed as three lines, each an offset and a colon before three numbers. */
static const char *find_turns(const cJSON *stream) {
    const char *at = text_in(side_data(stream, "Display Matrix"), "displaymatrix");
    double m[2][2] = {{1, 0}, {0, 1}};
    for (int row = 0; row < 2 && (at = strchr(at, ':')); row++) {
        at++;
        for (int column = 0; column < 2; column++)
            at = sf_skip_space(at), sf_scan_number(&at, &m[row][column]);
    }
    static const char *const flips[2][2] = {{"", "vflip,"}, {"hflip,", "hflip,vflip,"}};
    static const char *const transposes[2][2] = {{"transpose=cclock_flip,", "transpose=clock,"},
                                                 {"transpose=cclock,", "transpose=clock_flip,"}};
    return fabs(m[0][1]) > fabs(m[0][0]) ? transposes[m[0][1] < 0][m[1][0] < 0]
                                         : flips[m[0][0] < 0][m[1][1] < 0];
}

/* An FFmpeg that reports a container's cropping also applies it. */
static void read_shape(movie *movie) {
    const cJSON *stream = movie->picture, *crop = side_data(stream, "Frame Cropping");
    const ratio aspect = ratio_in(stream, "sample_aspect_ratio");
    sf_y4m *planes = &movie->footage.planes;
    movie->turns = find_turns(stream);
    const int rows = *movie->turns == 't', columns = !rows;
    planes->size[rows] = (int)(number_in(stream, "height") - number_in(crop, "crop_top") -
                               number_in(crop, "crop_bottom"));
    planes->size[columns] = (int)(number_in(stream, "width") - number_in(crop, "crop_left") -
                                  number_in(crop, "crop_right"));
    planes->aspect[rows] = (int)aspect.below, planes->aspect[columns] = (int)aspect.above;
    planes->order = 'p';
}

/* The base rate is that of the fields, or of the clock, where it is far above the mean. */
static void read_times(movie *movie) {
    footage *footage = &movie->footage;
    const ratio base = ratio_in(movie->picture, "r_frame_rate"),
                mean = ratio_in(movie->picture, "avg_frame_rate");
    footage->rate = mean.above && (!base.above || value_of(base) > 1.9 * value_of(mean)) ? mean
                    : base.above && value_of(base) <= 240                                ? base
                                                          : (ratio){30, 1};
    footage->tick = ratio_in(movie->picture, "time_base");
    movie->start = number_in(movie->format, "start_time");
    movie->length = number_in(movie->format, "duration");
    movie->jumps = is_listed(text_in(movie->format, "format_name"), "mpegts mpeg ogg ");
}

sfumo_status probe_movie(const char *path, movie *movie) {
    *movie = (struct movie){path};
    SF_TRY(ask_ffprobe(
        "-show_format -show_streams -show_chapters -show_pixel_formats -show_library_versions",
        path, &movie->report));
    movie->streams = member(movie->report, "streams");
    movie->format = member(movie->report, "format");
    if (cJSON_GetArraySize(movie->streams) > MOST_STREAMS)
        return SF_FAIL(SFUMO_BAD_DATA, "it has more than %d streams", MOST_STREAMS);
    if (!(movie->picture = find_picture(movie->streams)))
        return SF_FAIL(SFUMO_BAD_DATA, "it has no moving picture that FFmpeg can read");
    const cJSON *dolby = side_data(movie->picture, "DOVI");
    if (number_in(dolby, "dv_profile") == 5)
        return SF_FAIL(SFUMO_BAD_DATA, "it is Dolby Vision of profile 5, whose colours would be "
                                       "wrong without their metadata: convert it to HDR10 first");
    read_colour_tags(movie->picture, &movie->footage.colour);
    SF_TRY(read_layout(movie));
    read_shape(movie);
    read_times(movie);
    if (!movie->footage.tick.above ||
        SF_MIN(movie->footage.planes.size[0], movie->footage.planes.size[1]) < 1)
        return SF_FAIL(SFUMO_BAD_DATA, "its picture has no size, or no clock");
    return find_light(movie);
}

void free_movie(movie *movie) {
    cJSON_Delete(movie->report);
}
