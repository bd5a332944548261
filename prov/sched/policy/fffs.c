/* The first task that fits, until one that does not has aged. */
#include "sched/policy.h"

const struct weft_class weft_fffs = {.window = WEFT_WINDOW_LIMIT, .patience = 32, .jumps = 256};
