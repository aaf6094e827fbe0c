#include "gpu/library.h"

#include <string.h>

sfumo_status sf_fail_with_log(const char *log) {
    const char *line = strstr(log, "error");
    if (!line)
        line = log;
    else
        while (line > log && line[-1] != '\n')
            line--;
    return SF_FAIL(SFUMO_DEVICE_ERROR, "%.*s", (int)strcspn(line, "\n"), line);
}
