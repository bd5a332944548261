/*
 * What the other links and layers see of verbs. A network link begins as TCP. If both greetings
 * offer a queue pair and a trial packet gets through, it becomes a verbs link before it opens; the
 * socket stays, to report the peer's death.
 */
#pragma once

#include "link/greeting.h"
#include "link/link.h"

/* Longer pieces of a stream are read from the writer's memory, and so wait for the reader. */
#define WEFT_VERBS_COPY_LIMIT (64 * WEFT_KIB)

struct weft_verbs_port {
	size_t link_count;	    /* The open ones. */
	struct weft_verbs_hub *hub; /* Made for the first network link, under the service lock. */
	uint64_t retry_at;
	bool was_armed;
};

/* These three under the service lock. `theirs` is NULL for the dialer, who speaks first. */
void weft_verbs_offer(struct weft_link *link, const struct weft_verbs_card *theirs,
		      struct weft_verbs_card *ours);
/* After the greetings. True if it will call weft_link_settle itself, once the trial is over. */
bool weft_verbs_try(struct weft_link *link, const struct weft_verbs_card *theirs,
		    const struct weft_greeting_data *data);
/* Harmless on a link without a queue pair. Afterwards the peer can reach none of our memory. */
void weft_verbs_release(struct weft_link *link);

void weft_verbs_poll(struct weft_verbs_port *verbs, bool idle);
void weft_verbs_arm(struct weft_verbs_port *verbs);
void weft_verbs_port_fini(struct weft_verbs_port *verbs);

/* Registers memory ahead of its use, if the process is using a device. */
void weft_verbs_prepare(const struct iovec *parts, size_t count);
