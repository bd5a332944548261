/* What weft_stat prints of its targets. */
#pragma once

#include "target.h"

#include <stdio.h>

enum view {
	VIEW_LIST,   /* A line for each process. */
	VIEW_DETAIL, /* Every table of each. */
	VIEW_JSON,
};

/* With `rates`, each total gives way to its rise in a second. */
void view_print(FILE *out, const struct target *targets, enum view view, bool rates);
