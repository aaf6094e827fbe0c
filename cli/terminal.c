/* Messages and the progress bar, which share standard error; and Ctrl-C. */
#include "os/terminal.h"
#include "cli.h"
#include "os/signals.h"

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

static void draw_bar(const char *label, double done, double seconds) {
    enum { WIDEST = 30, REST = 32 };
    int columns = sf_terminal_width(stderr), taken = label ? fprintf(stderr, "%s ", label) : 0;
    int width = columns ? (int)sf_clamp(columns - taken - REST - 1, 0, WIDEST) : WIDEST,
        full = (int)(done * width);
    long left = (long)SF_MIN(seconds * (1 - done) / done + 0.5, 1e9);
    fprintf(stderr, "[%.*s%*s] %3.0f%%  %ld:%02ld left", full, "##############################",
            width - full, "", 100 * done, left / 60, left % 60);
}

void show_progress(const char *label, double done, int64_t frames) {
    sf_lock_stream(stderr);
    double now = sf_now();
    if (borrowed_voice.progress) {
        borrowed_voice.progress(done);
    } else if (now - start > QUIET_SECONDS && now - drawn_at > REDRAW_SECONDS &&
               (done > 0 || frames)) {
        fputc('\r', stderr);
        if (done > 0)
            draw_bar(label, SF_MIN(done, 1), now - start);
        else
            fprintf(stderr, "%lld frames, %.1f a second", (long long)frames,
                    (double)frames / (now - start));
        fputs("\033[K", stderr);
        drawn_at = now;
        is_shown = true;
    }
    sf_unlock_stream(stderr);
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
