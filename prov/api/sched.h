/* The scheduler as a libfabric object. The domain's lock guards what is not marked otherwise. */
#pragma once

#include "api/trigger.h"
#include "sched/scheduler.h"

/* A CQ or counter that the scheduler reports to, and that polls it in return. */
struct weft_sched_binding {
	struct weft_sched_binding *next;
	struct weft_wait *wait;
	atomic_uint *users;
	bool polls;
};

struct weft_sched_object {
	struct fid_weft_sched fid;
	struct weft_domain *domain;
	struct weft_sched *sched;
	struct weft_exhibit exhibit;
	struct weft_sched_owner owner;
	unsigned epoch;

	struct weft_cq *cq;
	struct weft_counter *counter;
	bool selective;
	struct weft_sched_binding *bindings;
	struct weft_source source;
	struct weft_trigger delivery; /* Due when a call under the lock may have left mail. */
	struct weft_ties *ties;

	/* These need no lock. */
	atomic_bool polled;			 /* By its CQ and its counter. */
	_Atomic(struct fid_cntr *) last_counter; /* One that is bound. */
	atomic_bool armed;			 /* Someone may sleep on the source. */
};

/* sched_ties.c; all under the domain's lock. */

/* For a task with thresholds or a fabric operation. */
int weft_ties_submit(struct weft_sched_object *object, const struct fi_weft_task *task,
		     uint64_t *id);
void weft_ties_begin(struct weft_ties *ties);
/* As fi_cancel, for one task's operation or for all. */
void weft_ties_cancel(struct weft_ties *ties);
void weft_ties_cancel_all(struct weft_sched_object *object);
void weft_ties_close(struct weft_ties *ties);
