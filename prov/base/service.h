/*
 * The process's service thread, which sleeps in epoll and runs callbacks.
 *
 * Callbacks run under the service lock, which is recursive. Take it after a domain's lock, so a
 * callback never waits for a domain; and never blocks. A forked child closes every watched
 * descriptor: open one and watch it under the lock, and no fork can come between.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

struct weft_watch {
	int fd; /* -1 when closed. */
	uint32_t events;
	/* Level-triggered, and now and then spurious. */
	void (*ready)(struct weft_watch *watch, uint32_t events);
};

struct weft_timer {
	struct weft_watch watch;
	void (*fire)(struct weft_timer *timer);
};

/* The thread runs while anyone holds a reference. Call neither under the service lock. */
int weft_service_get(void);
void weft_service_put(void);
/* At unload, whatever references remain. */
void weft_service_stop(void);

void weft_service_lock(void);
void weft_service_unlock(void);

/* Changes in a forked child: an object made under another value belongs to an ancestor. */
unsigned weft_service_epoch(void);

/* Takes over `fd`, and closes it on failure. With no `events` it is not polled. */
int weft_watch_open(struct weft_watch *watch, int fd, uint32_t events,
		    void (*ready)(struct weft_watch *watch, uint32_t events));
int weft_watch_change(struct weft_watch *watch, uint32_t events);
/* Hands the descriptor to `to`, which is not polled until weft_watch_change. */
void weft_watch_move(struct weft_watch *to, struct weft_watch *from,
		     void (*ready)(struct weft_watch *watch, uint32_t events));
/* Afterwards the callback is not running in another thread. Harmless on a closed watch. */
void weft_watch_close(struct weft_watch *watch);

/* Close it with weft_watch_close(&timer->watch). */
int weft_timer_open(struct weft_timer *timer, void (*fire)(struct weft_timer *timer));
/* Fires once after `delay` nanoseconds, replacing any earlier time. Needs no lock. */
void weft_timer_start(struct weft_timer *timer, uint64_t delay);
