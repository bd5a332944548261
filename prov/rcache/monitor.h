/* The process's memory monitor: a thread that hears from userfaultfd which pages have gone. */
#pragma once

#include "rcache/range.h"

#include <stdatomic.h>

/* Ranges queued in the whole process. Past this, flushing is cheaper than remembering. */
#define WEFT_UNMAP_BACKLOG_LIMIT 4096

/* One listener's backlog. The monitor's spinlock guards every field; `pending` is read without. */
struct weft_unmap_queue {
	/* Set before an event is read, and cleared only by weft_monitor_next. */
	atomic_bool pending;
	bool overflowed;
	unsigned epoch;
	struct weft_unmap *unmaps;
	struct weft_unmap_queue *prev, *next;
};

/* The thread runs while any queue is subscribed. */
int weft_monitor_subscribe(struct weft_unmap_queue *queue);
void weft_monitor_unsubscribe(struct weft_unmap_queue *queue);
/* At unload, whatever queues remain. */
void weft_monitor_stop(void);

/*
 * Reports on `pages` from now on; false if it cannot. `known` spares repeating the work: it starts
 * empty, and the caller empties it when a reported range overlaps it.
 */
bool weft_monitor_watch(struct weft_range pages, struct weft_range *known);

/*
 * True if every unmap begun before this call has made `queue` pending. The kernel hands out a
 * freed address again before the event is read, so a hit is safe only after this has said so.
 */
bool weft_monitor_caught_up(const struct weft_unmap_queue *queue);

/*
 * Takes one range whose pages have gone; all of memory if some were lost. Act on it before asking
 * again: the call that finds none clears `pending`, which lets other threads trust the cache.
 */
bool weft_monitor_next(struct weft_unmap_queue *queue, struct weft_range *gone);
