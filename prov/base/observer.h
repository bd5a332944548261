/*
 * Answers weft_stat, and prints the same survey after a stall. Until somebody asks, it is one
 * socket in the service thread's epoll set. Surveys can be long, so they get a thread of their own.
 */
#pragma once

#include <stdint.h>

/* The socket is this, then "PID/RANK/NONCE", as a weft_local_name. RANK may be empty. */
#define WEFT_OBSERVER_NAME "stat/"
#define WEFT_OBSERVER_VERSION 1

struct weft_observer_request {
	uint32_t version;
	uint32_t listed;
};

/* Without an error, a sealed memfd of cells comes with it. */
struct weft_observer_reply {
	uint32_t version;
	int32_t error; /* Positive. */
	uint32_t torn;
};

struct weft_observer_use {
	unsigned epoch;
};

/*
 * For each domain, outside the service lock. A failure costs only the statistics, and is logged.
 * `stall_time` is in nanoseconds, or 0; the first use's holds.
 */
struct weft_observer_use weft_observer_get(uint64_t stall_time);
void weft_observer_put(struct weft_observer_use use);
/* At unload, whatever uses remain. */
void weft_observer_stop(void);
