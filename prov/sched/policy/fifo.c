/* Strict order: a task that must wait holds up all behind it. */
#include "sched/policy.h"

const struct weft_class weft_fifo = {.window = 1};
