/*
 * Work that waits for a counter. Counters change deep inside the protocol, where nothing may be
 * posted, so a trigger that is due joins an agenda, and runs when the call unwinds. All of it is
 * guarded by the counters' lock.
 */
#pragma once

#include "base/compiler.h"

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>

struct weft_counter;

struct weft_trigger {
	/* False asks for another try later; the triggers behind it wait. It may free itself. */
	bool (*fire)(struct weft_trigger *trigger);
	uint64_t threshold;
	bool counts_errors; /* Towards the threshold. */

	bool due;
	bool fell_short;	      /* It is due only because errors counted. */
	struct weft_counter *counter; /* While it waits. */
	uint64_t number;
	RB_ENTRY(weft_trigger) node;
	struct weft_trigger *prev, *next;
};

RB_HEAD(weft_triggers, weft_trigger);

struct weft_agenda {
	struct weft_trigger *due;
	uint64_t last_number;
	bool running;
};

/* Triggers fall due in order of threshold, and then of arming. */
void weft_trigger_arm(struct weft_trigger *trigger, struct weft_counter *counter);
/* Makes it due with no counter. Harmless if it is. */
void weft_trigger_pull(struct weft_trigger *trigger, struct weft_agenda *agenda);
/* Harmless if it neither waits nor is due. */
void weft_trigger_disarm(struct weft_trigger *trigger, struct weft_agenda *agenda);

void weft_counter_release_triggers(struct weft_counter *counter);
bool weft_agenda_run(struct weft_agenda *agenda);

/* True if there was work. */
WEFT_INLINE bool weft_agenda_settle(struct weft_agenda *agenda)
{
	return weft_unlikely(agenda->due) && weft_agenda_run(agenda);
}
