/* A memory barrier that one thread imposes on all others, so that their fast paths need none. */
#pragma once

#include <stdbool.h>

/* Whether this process obeys, and can issue, weft_barrier_everywhere. The first call is slow. */
bool weft_barriers_work(void);
/* Returns once each running thread of each such process has passed a full fence. */
void weft_barrier_everywhere(void);
