/* The three tables of policies. A new one is a file in policy/ and a row in policy.c. */
#pragma once

#include "sched/state.h"

/* Which ready task is next. */
struct weft_class {
	unsigned window;   /* Tasks of a lane that one pass looks at. */
	unsigned patience; /* Times that one is passed before its devices close to those behind. */
	/* Tasks in a row that may jump the queue, because their parent's data is on a device now.
	 */
	unsigned jumps;
};

#define WEFT_WINDOW_LIMIT 16

enum weft_answer_kind {
	WEFT_PLACE,
	WEFT_AGAIN, /* Ask in the next pass. */
	WEFT_BLOCK, /* Ask once something has been released. */
};

struct weft_choice {
	enum weft_answer_kind kind;
	struct weft_device *device; /* With WEFT_BLOCK, the one that it waits for, or NULL. */
};

/* Which of several devices takes a task. */
struct weft_placement {
	struct weft_choice (*choose)(const struct weft_sched *sched, struct weft_task *task,
				     weft_devices candidates);
	/* Within the class's window and patience, tasks whose data is on a free device go first. */
	bool favours_resident;
};

/* Which of a device's idle replicas goes next; NULL only if it has none. */
struct weft_eviction {
	struct weft_replica *(*choose)(const struct weft_device *device);
	bool looks_ahead; /* It needs sched/demand.h. */
};

extern const struct weft_class weft_fifo, weft_fffs;
extern const struct weft_placement weft_first_fit, weft_round_robin, weft_delay, weft_hybrid,
	weft_earliest;
extern const struct weft_eviction weft_furthest, weft_lru, weft_clean_first;

/* Looks up those that the settings name. */
int weft_policies_choose(struct weft_sched *sched);

static inline struct weft_choice weft_place_or_block(struct weft_device *device)
{
	return (struct weft_choice){device ? WEFT_PLACE : WEFT_BLOCK, device};
}
