/* The names of pages that each have a file of their own. */
#include "job/job.h"

enum { MOST_DIGITS = 7 };

/* A name such as 100%done.png has none. */
static const char *find_number(const char *path, int *digits, const char **rest) {
    for (const char *at = sf_base_name(path); (at = strchr(at, '%')); at++) {
        bool is_padded = at[1] == '0' && sf_is_digit(at[2]);
        const char *letter = at + (is_padded ? 3 : 1);
        if (*letter == 'd' && !(letter[1] >= 'a' && letter[1] <= 'z')) {
            *digits = is_padded ? at[2] - '0' : 1;
            *rest = letter + 1;
            return at;
        }
    }
    return NULL;
}

bool sf_has_page_number(const char *path) {
    return find_number(path, &(int){0}, &(const char *){NULL});
}

sf_path sf_name_page(const char *path, int digits, int number) {
    const char *dash = digits ? "-" : "", *rest = strrchr(sf_base_name(path), '.');
    rest = rest ? rest : path + strlen(path);
    const char *place = digits ? rest : find_number(path, &digits, &rest);
    sf_path name;
    sf_format(name.text, sizeof name.text, "%.*s%s%0*d%s", (int)(place - path), path, dash, digits,
              number, rest);
    return name;
}

static bool pages_are_done(const sf_job *job, int digits) {
    sf_stamp continuing = job->stamp;
    continuing.continues = 1;
    int number = SF_MAX(job->options.page, 1);
    while (sf_is_up_to_date(sf_name_page(job->output, digits, number).text, &continuing))
        number++;
    return sf_is_up_to_date(sf_name_page(job->output, digits, number).text, &job->stamp);
}

bool sf_job_is_done(const sf_job *job) {
    if (!job->is_named_for_user && sf_has_page_number(job->output))
        return pages_are_done(job, 0);
    bool done = sf_is_up_to_date(job->output, &job->stamp);
    for (int digits = 1; digits <= MOST_DIGITS && job->is_named_for_user && !done; digits++)
        done = pages_are_done(job, digits);
    return done;
}
