/* A kernel as a table of text, with a row on each line. */
#pragma once

#include <string.h>

#include "base/base.h"

#define SF_GAPS " \",;\t"                                           /* between values */
#define SF_FIELD(at) (int)SF_MIN(strcspn(at, SF_GAPS "\n"), 40), at /* for "%.*s" */

/* `text` has no comments, and is overwritten. A table that was saved may have titles and
 * semicolons between its cells; in a typed one, semicolons end rows. `taps` has room for all. */
sfumo_status sf_read_text_table(char *text, bool is_saved, double *taps, sfumo_kernel *kernel);
