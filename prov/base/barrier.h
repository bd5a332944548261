/* A memory barrier that one thread imposes on all others, so that their fast paths need none. */
#pragma once

#include <stdbool.h>

/*
 * Asks that this process obey such barriers. That is instant in a process with one thread. In
 * others it takes the kernel milliseconds, which a thread of its own waits out.
 */
void weft_barriers_enrol(void);
/* Waits for that thread, if there is one. Unloading and exit do so too. */
void weft_barriers_finish_enrolling(void);
/* Whether it obeys them yet. Once true, it stays so. */
bool weft_barriers_reach_us(void);
/* Whether this process may issue them. If not, errno says why. */
bool weft_barriers_work(void);
/* Returns once each running thread of each such process has passed a full fence. */
void weft_barrier_everywhere(void);
