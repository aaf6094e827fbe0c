/* Messages and the progress bar, which share standard error; and Ctrl-C. */
#include "os/terminal.h"
#include "os/signals.h"
#include "video.h"

#define REDRAW_SECONDS 0.1
#define QUIET_SECONDS 0.3 /* shorter jobs get no bar */

voice borrowed_voice = {""};

/* Guarded by the lock of stderr. */
static double start, drawn_at;
static bool is_shown;

bool start_progress(const command *command) {
    start = sf_now();
    return borrowed_voice.progress || (!command->quiet && sf_is_terminal(stderr));
}

/* `pace` follows the share that is done. */
static void draw_bar(const char *label, double done, const char *pace, double seconds_left) {
    enum { WIDEST = 30, REST = 32 };
    int columns = sf_terminal_width(stderr), taken = label ? fprintf(stderr, "%s ", label) : 0;
    taken += (int)strlen(pace) + REST + 1;
    int width = columns ? (int)sf_clamp(columns - taken, 0, WIDEST) : WIDEST,
        full = (int)(done * width), left = (int)SF_MIN(seconds_left + 0.5, 1e9);
    fprintf(stderr, "[%.*s%*s] %3.0f%%  %s", full, "##############################", width - full,
            "", 100 * done, pace);
    if (left < 3600)
        fprintf(stderr, "%d:%02d left", left / 60, left % 60);
    else
        fprintf(stderr, "%d:%02d:%02d left", left / 3600, left / 60 % 60, left % 60);
}

/* If it is time to draw, takes the lock and goes back to the start of the line. */
static bool begin_drawing(void) {
    sf_lock_stream(stderr);
    const double now = sf_now();
    if (now - start <= QUIET_SECONDS || now - drawn_at <= REDRAW_SECONDS) {
        sf_unlock_stream(stderr);
        return false;
    }
    fputc('\r', stderr);
    drawn_at = now;
    is_shown = true;
    return true;
}

static void end_drawing(void) {
    fputs("\033[K", stderr);
    sf_unlock_stream(stderr);
}

static bool speaks_for_other(double done) {
    if (!borrowed_voice.progress)
        return false;
    sf_lock_stream(stderr);
    borrowed_voice.progress(done);
    sf_unlock_stream(stderr);
    return true;
}

void show_progress(const char *label, double done) {
    if (speaks_for_other(done) || done <= 0 || !begin_drawing())
        return;
    done = SF_MIN(done, 1);
    draw_bar(label, done, "", (drawn_at - start) * (1 - done) / done);
    end_drawing();
}

void show_video_progress(const video_progress *progress) {
    if (speaks_for_other(progress->done) || !begin_drawing())
        return;
    char name[20], pace[32];
    sf_format(name, sizeof name, "%s", progress->name);
    sf_make_printable(name);
    sf_format(pace, sizeof pace, "%.*f frames/s  ", progress->frames_a_second < 1 ? 2 : 1,
              progress->frames_a_second);
    if (progress->done > 0)
        draw_bar(name, progress->done, pace, progress->seconds_left);
    else
        fprintf(stderr, "%lld frames, %.1f a second", (long long)progress->frames,
                progress->frames_a_second);
    end_drawing();
}

void tell(const char *kind, const char *text) {
    sf_lock_stream(stderr);
    if (is_shown)
        fputs("\r\033[K", stderr);
    is_shown = false;
    if (kind)
        fprintf(stderr, "sfumo: %s%s\n", kind, text);
    sf_unlock_stream(stderr);
}

static void clean_up(void) {
    sf_abandon_outputs();
    if (sf_try_lock_stream(stderr))
        tell(NULL, NULL);
}

void clean_up_on_signals(void) {
    sf_take_signals(clean_up);
}
