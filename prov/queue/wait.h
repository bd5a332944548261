/* What a queue polls, and how threads sleep until it has something for them. */
#pragma once

#include "base/lock.h"

#include <rdma/fi_eq.h>

struct weft_cq;
struct weft_sleeper;

/* Something that must be polled for a queue to fill. Both calls run under the wait's lock. */
struct weft_source {
	/* True if it found work. It may stop once `reader`, if any, has no room left. */
	bool (*progress)(struct weft_source *source, const struct weft_cq *reader);
	/* True if the source is idle and `fd` turns readable when that ends. */
	bool (*arm)(struct weft_source *source);
	int fd;
};

struct weft_wait {
	struct weft_lock *lock; /* The queue's lock. It guards the sources; take it first. */
	struct weft_source **sources;
	size_t source_count;
	enum fi_wait_obj kind;
	int sources_fd; /* An epoll of the sources, or -1 until someone needs it. */

	pthread_mutex_t mutex; /* Guards the rest, so that any thread may wake. */
	_Atomic(struct weft_sleeper *) sleepers;
	struct weft_sleeper *spares;
	struct weft_sleeper *exported; /* Stands for whoever polls exported_fd. */
	int exported_fd;
};

/* One blocking call: `do try(); while (nothing && weft_waiter_pause(&waiter));` */
struct weft_waiter {
	struct weft_wait *wait;
	struct weft_sleeper *sleeper;
	uint64_t spin_end, deadline;
	bool armed;
};

/* -FI_ENOSYS for a kind of wait object that Weft lacks. */
int weft_wait_init(struct weft_wait *wait, struct weft_lock *lock, enum fi_wait_obj kind);
void weft_wait_fini(struct weft_wait *wait);

/* The caller holds wait->lock. A source is added once. */
int weft_wait_add_source(struct weft_wait *wait, struct weft_source *source);
void weft_wait_remove_source(struct weft_wait *wait, struct weft_source *source);

/* FI_GETWAIT and FI_GETWAITOBJ. */
int weft_wait_control(struct weft_wait *wait, int command, void *argument);

/* For fi_trywait, under wait->lock. On 0, the caller still has to find its queue empty. */
int weft_wait_arm(struct weft_wait *wait);

void weft_wait_wake_sleepers(struct weft_wait *wait);

/* Call under wait->lock after a change that a waiter may be waiting for. */
WEFT_INLINE void weft_wait_wake(struct weft_wait *wait)
{
	if (weft_unlikely(atomic_load_explicit(&wait->sleepers, memory_order_relaxed)))
		weft_wait_wake_sleepers(wait);
}

WEFT_INLINE bool weft_wait_progress(struct weft_wait *wait)
{
	bool worked = false;

	for (size_t i = 0; i < wait->source_count; i++)
		worked |= wait->sources[i]->progress(wait->sources[i], NULL);
	return worked;
}

/* A negative timeout never ends. None of the three is called with wait->lock held. */
void weft_waiter_init(struct weft_waiter *waiter, struct weft_wait *wait, int timeout_ms);
/* Spins, then sleeps, until trying again is worthwhile. False once the time is up. */
bool weft_waiter_pause(struct weft_waiter *waiter);
/* The last try found work, so more may follow soon. */
void weft_waiter_keep_spinning(struct weft_waiter *waiter);
void weft_waiter_fini(struct weft_waiter *waiter);
