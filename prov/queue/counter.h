/* A counter of completions and errors. It changes under its wait's lock. */
#pragma once

#include "queue/wait.h"

struct weft_counter {
	uint64_t value, errors;
	struct weft_wait wait;
};

WEFT_INLINE void weft_counter_set(struct weft_counter *counter, uint64_t value, uint64_t errors)
{
	counter->value = value;
	counter->errors = errors;
	weft_wait_wake(&counter->wait);
}

/* Counts one operation, if there is a counter. */
WEFT_INLINE void weft_count(struct weft_counter *counter, bool failed)
{
	if (counter)
		weft_counter_set(counter, counter->value + !failed, counter->errors + failed);
}
