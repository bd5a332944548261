/* Giving up the CPU when polls find nothing, as readily as others turn out to need it. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Other pollers share the CPU, and one of them may hold what we wait for. */
#define WEFT_PATIENCE_AMONG_POLLERS 1

/* Only a hint, so threads share it with no lock. Starts as zeros. */
struct weft_idle {
	atomic_uint polls, patience;
};

void weft_idle_yield(struct weft_idle *idle);

static inline bool weft_idle_is_crowded(const struct weft_idle *idle)
{
	return atomic_load_explicit(&idle->patience, memory_order_relaxed) ==
	       WEFT_PATIENCE_AMONG_POLLERS;
}

/* After each poll, with no lock held. True if others have had the CPU, so polling again may pay. */
WEFT_INLINE bool weft_idle_note(struct weft_idle *idle, bool worked)
{
	unsigned polls = worked ? 0 : atomic_load_explicit(&idle->polls, memory_order_relaxed) + 1;

	atomic_store_explicit(&idle->polls, polls, memory_order_relaxed);
	if (weft_unlikely(polls > atomic_load_explicit(&idle->patience, memory_order_relaxed))) {
		weft_idle_yield(idle);
		return true;
	}
	if (polls > 1)
		weft_relax();
	return false;
}
