#include "encoder.h"

#include <math.h>
#include <stdlib.h>

#include "options.h"

enum { USUAL_QUALITY = 80 };

typedef struct codec {
    const char *name, *encoder;
    const char *others; /* in software. Those for hardware start with the codec's name */
    bool has_alpha, needs_even_sides;
} codec;

static const codec codecs[] = {
    {"h264", "libx264", "libopenh264 ", .needs_even_sides = true},
    {"hevc", "libx265", "h265 ", .needs_even_sides = true},
    {"av1", "libsvtav1", "libaom-av1 librav1e "},
    {"vp9", "libvpx-vp9", "", .has_alpha = true},
    {"prores", "prores_ks", "prores_aw ", .has_alpha = true},
    {"ffv1", "ffv1", "", .has_alpha = true},
};

typedef struct settings {
    const char *ending; /* of the encoder's name */
    const char *words;
    const char *levels[2];  /* the options that --quality sets */
    int best, usual, worst; /* their value at 100, at USUAL_QUALITY and at 0 */
    const char *upload;     /* the filters that bring frames to its hardware */
} settings;

static const settings all_settings[] = {
    {"libx264", "", {"-crf"}, 0, 18, 51},
    {"libx265", "", {"-crf"}, 0, 19, 51},
    {"libsvtav1", "-preset 8", {"-crf", "-qp"}, 1, 24, 63}, /* FFmpeg 4 has only the second */
    {"libaom-av1", "-b:v 0 -cpu-used 6 -row-mt 1", {"-crf"}, 0, 24, 63},
    {"libvpx-vp9", "-b:v 0 -cpu-used 4 -row-mt 1", {"-crf"}, 0, 24, 63},
    {"prores_ks", "-vendor apl0"},
    {"ffv1", "-level 3"},
    {"_nvenc", "-preset p5 -rc vbr -b:v 0", {"-cq"}, 1, 21, 51},
    {"_qsv", "", {"-global_quality"}, 1, 20, 51},
    {"_amf", "-rc cqp", {"-qp_i", "-qp_p"}, 0, 20, 51},
    {"_vaapi",
     "-init_hw_device vaapi=card -filter_hw_device card",
     {"-qp"},
     1,
     20,
     51,
     ",format=nv12|p010le,hwupload"},
};

static const codec *find_codec(const char *name) {
    for (const codec *codec = codecs; codec < codecs + SF_COUNT(codecs); codec++) {
        const char *rest = name;
        if (!strcmp(name, codec->encoder) || is_listed(name, codec->others) ||
            (sf_scan_word(&rest, codec->name) && (!*rest || *rest == '_')))
            return codec;
    }
    return NULL;
}

static const settings *find_settings(const char *encoder) {
    for (int i = 0; i < SF_COUNT(all_settings); i++) {
        const char *found = strstr(encoder, all_settings[i].ending);
        if (found && !found[strlen(all_settings[i].ending)])
            return &all_settings[i];
    }
    return NULL;
}

/* A file that was made for editing stays so, unless it is to have a certain quality. */
static const char *default_codec(const encoding *encoding) {
    const container *container = encoding->container;
    const bool is_master =
        !strcmp(text_in(encoding->movie->picture, "codec_name"), container->master);
    if (*container->master && !encoding->command->files.encoding.quality &&
        (is_master || encoding->footage.packed == 4))
        return container->master;
    return encoding->footage.planes.bits > 8 ? container->deep : container->usual;
}

sfumo_status choose_encoder(encoding *encoding) {
    const command *command = encoding->command;
    const container *container = encoding->container;
    const char *name = command->video.codec ? command->video.codec : default_codec(encoding);
    const codec *codec = encoding->codec = find_codec(name);
    encoding->encoder =
        codec && is_listed(name, "h264 hevc h265 av1 vp9 prores ") ? codec->encoder : name;
    encoding->settings = find_settings(encoding->encoder);
    encoding->keeps_alpha = encoding->footage.packed == 4 && codec && codec->has_alpha &&
                            strcmp(container->muxer, "mp4") != 0;
    if (codec && !is_listed(codec->name, container->codecs))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s cannot hold %s: its codecs are %.*s",
                       container->name, codec->name, (int)strlen(container->codecs) - 1,
                       container->codecs);
    if (command->files.encoding.quality && !(encoding->settings && *encoding->settings->levels))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--quality does not apply to %s: give its own options with --ffmpeg", name);
    return SFUMO_OK;
}

static bool is_codec(const encoding *encoding, const char *names) {
    return encoding->codec && is_listed(encoding->codec->name, names);
}

/* Planes stay as they are, and RGB becomes what plays everywhere. H.264 and HEVC have odd sides
 * only with full chroma. The name is empty where FFmpeg is to pick the nearest that the encoder
 * has. */
static pixel_format coded_format(const encoding *encoding) {
    footage coded = encoding->footage;
    sf_y4m *planes = &coded.planes;
    if (is_codec(encoding, "ffv1 ") || (!coded.packed && !is_codec(encoding, "h264 hevc ")))
        return (pixel_format){""};
    if (is_codec(encoding, "prores "))
        return encoding->keeps_alpha ? (pixel_format){"yuva444p10le"}
                                     : (pixel_format){"yuv444p10le"};
    if (encoding->keeps_alpha)
        return (pixel_format){"yuva420p"};
    if (coded.packed)
        coded.packed = 0, planes->halved[0] = planes->halved[1] = 1,
        planes->bits = SF_MIN(planes->bits, 10);
    if (strstr(text_in(encoding->movie->picture, "pix_fmt"), "411p")) /* as DV is */
        planes->halved[0] = 1;
    if (encoding->codec && encoding->codec->needs_even_sides &&
        ((planes->size[0] & planes->halved[0]) || (planes->size[1] & planes->halved[1])))
        planes->halved[0] = planes->halved[1] = 0;
    return pixel_format_of(&coded);
}

static void add_filters(words *line, const encoding *encoding) {
    const footage *footage = &encoding->footage;
    const sf_y4m *planes = &footage->planes;
    const pixel_format format = coded_format(encoding);
    sf_text filters = {0};
    words own = {0};
    sf_append(&filters, "setsar=%d/%d:max=65535", SF_MAX(planes->aspect[1], 0),
              SF_MAX(planes->aspect[0], 1));
    if (sf_is_interlaced(planes)) /* from Y4M, whose fields sfumo keeps apart */
        sf_append(&filters, ",setfield=%cff,bwdif=mode=send_frame", planes->order);
    add_users_words(&own, &encoding->command->video, FOR_FILTERS);
    for (int i = 0; i < own.count; i++)
        sf_append(&filters, ",%s", own.list[i]);
    if (!footage->packed) /* or a change of layout would also change the range */
        sf_append(&filters, ",scale=in_range=%s:out_range=%s", range_name(footage),
                  range_name(footage));
    else if (*format.name)
        sf_append(&filters, ",scale=flags=accurate_rnd:out_range=%s:out_color_matrix=%s",
                  range_name(footage), matrix_name(planes->matrix));
    if (*format.name)
        sf_append(&filters, ",format=%s", format.name);
    if (*format.name && footage->packed)
        sf_append(&filters, ",setparams=range=%s:colorspace=%d", range_name(footage),
                  footage->colour.matrix);
    if (encoding->settings && encoding->settings->upload)
        sf_append(&filters, "%s", encoding->settings->upload);
    line->failed |= filters.failed || own.failed;
    add_word(line, "-vf");
    add_word(line, "%s", filters.failed ? "" : filters.data);
    sf_heap_free(&own.heap);
    free(filters.data);
}

/* A level would take the place of a rate that the user asks for. */
static void add_quality(words *line, const settings *settings, const command *command) {
    const int quality = command->files.encoding.quality;
    const bool is_set = has_users_word(&command->video, "-b:v -vb -qp -q:v -lossless ");
    const double past = quality ? quality - USUAL_QUALITY : 0;
    const double level =
        settings->usual + (past > 0
                               ? (settings->best - settings->usual) * past / (100 - USUAL_QUALITY)
                               : (settings->usual - settings->worst) * past / USUAL_QUALITY);
    add_words(line, "%s", settings->words);
    for (int i = 0; i < SF_COUNT(settings->levels) && settings->levels[i] && !is_set; i++)
        add_words(line, "%s %d", settings->levels[i], (int)lround(level));
}

/* Televisions look for HDR's levels in the HEVC stream, where only FFmpeg 7 puts them unasked. */
static void add_x265_words(words *line, const colour_tags *tags, const video_options *options) {
    char display[200] = "", light[64] = "";
    const double *at = tags->display, unit = 50000;
    if (*at)
        sf_format(display, sizeof display,
                  ":master-display=G(%.0f,%.0f)B(%.0f,%.0f)R(%.0f,%.0f)WP(%.0f,%.0f)L(%.0f,%.0f)",
                  at[2] * unit, at[3] * unit, at[4] * unit, at[5] * unit, at[0] * unit,
                  at[1] * unit, at[6] * unit, at[7] * unit, at[8] * 1e4, at[9] * 1e4);
    if (*tags->light)
        sf_format(light, sizeof light, ":max-cll=%d,%d", tags->light[0], tags->light[1]);
    words own = {0};
    add_users_words(&own, options, FOR_X265);
    line->failed |= own.failed;
    add_word(line, "-x265-params");
    add_word(line, "log-level=error%s%s%s%s", display, light, own.count ? ":" : "",
             own.count ? own.list[own.count - 1] : "");
    sf_heap_free(&own.heap);
}

/* The picture's start is kept in the movie's units,
 * which FFmpeg 4 fixes at milliseconds. */
void add_container_words(words *line, const encoding *encoding) {
    int64_t units = encoding->footage.tick.below;
    if (encoding->container->family == QUICKTIME) {
        while (units < 600)
            units *= 10;
        add_words(line, "-video_track_timescale %lld", (long long)units);
        const int64_t ticks = units;
        while (units % 1000 && units < 500000)
            units += ticks;
        if (has_libavformat(encoding->movie, 59, 16))
            add_words(line, "-movie_timescale %lld", (long long)units);
    }
    add_words(line, "-f %s", encoding->container->muxer);
}

words encoder_words(const encoding *encoding) {
    const footage *footage = &encoding->footage;
    words line = ffmpeg_words();
    add_words(&line, "-probesize 32 -thread_queue_size 2 -f matroska -i pipe:0 %s passthrough",
              frame_rate_option(encoding->movie));
    add_words(&line, "-enc_time_base %lld:%lld -c:v", (long long)footage->tick.above,
              (long long)footage->tick.below);
    add_word(&line, "%s", encoding->encoder);
    add_filters(&line, encoding);
    if (footage->colour.states_siting && !footage->packed)
        add_words(&line, "-chroma_sample_location %d", /* left, centre, top left or top */
                  (footage->planes.cosited[0] ? 3 : 1) + !footage->planes.cosited[1]);
    if (encoding->settings)
        add_quality(&line, encoding->settings, encoding->command);
    if (!strcmp(encoding->encoder, "libx265"))
        add_x265_words(&line, &footage->colour, &encoding->command->video);
    if (encoding->container->family == QUICKTIME && is_codec(encoding, "hevc "))
        add_words(&line, "-tag:v hvc1"); /* the only one that Apple's players take */
    if (encoding->command->device_options.threads)
        add_words(&line, "-threads %d", encoding->command->device_options.threads);
    add_users_words(&line, &encoding->command->video, FOR_ENCODER);
    add_container_words(&line, encoding);
    return line;
}
