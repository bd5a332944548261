/* Finding out which of a port's sockets have input. */
#pragma once

#include "base/service.h"
#include "base/settings.h"

#include <stdatomic.h>

struct weft_tcp_link;

struct weft_tcp_port {
	size_t link_count;
	struct weft_tcp_link *links, *dirty, *stalled;
	uint64_t idle_polls;
	/* Beside local traffic, quiet sockets are asked only every so many polls. */
	unsigned skips, skipped;
	long asked_at;
	struct weft_timer flush_timer;
	struct weft_tcp_link
		*_Atomic due; /* The owner pushes; the service lock's holder takes all. */
};

void weft_tcp_poll(struct weft_tcp_port *tcp, bool idle);
void weft_tcp_arm(struct weft_tcp_port *tcp);

/* Sets a socket's options: no delay, and the probes that liveness rests on. */
void weft_tcp_tune(struct weft_link *link);
