/* A counter of completions and errors. It changes under its wait's lock. */
#pragma once

#include "queue/trigger.h"
#include "queue/wait.h"

struct weft_counter {
	uint64_t value, errors;
	size_t trigger_count;
	struct weft_wait wait;
	struct weft_triggers triggers[2]; /* By whether they count errors. */
	struct weft_agenda *agenda;
	size_t pledges; /* Deferred operations that will change it. */
};

WEFT_INLINE void weft_counter_set(struct weft_counter *counter, uint64_t value, uint64_t errors)
{
	counter->value = value;
	counter->errors = errors;
	if (weft_unlikely(counter->trigger_count))
		weft_counter_release_triggers(counter);
	weft_wait_wake(&counter->wait);
}

/* Counts one operation, if there is a counter. */
WEFT_INLINE void weft_count(struct weft_counter *counter, bool failed)
{
	if (counter)
		weft_counter_set(counter, counter->value + !failed, counter->errors + failed);
}
