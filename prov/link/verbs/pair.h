/* A link's reliable-connected queue pair. The hub's lock guards it, and these calls need that. */
#pragma once

#include "link/verbs/hub.h"
#include "link/verbs/wire.h"

#include <uthash.h>

#define WEFT_SEND_DEPTH 128
/* In a request's id. A receive's id is its slot's address, which is even. */
#define WEFT_SEND_QUEUE_MARK 1

struct weft_verbs_request {
	struct weft_slot *slot; /* NULL if there is none to return. */
	uint32_t owed;		/* The bytes that closing now would lose. */
};

/* The piece of our stream that the peer may read. */
struct weft_verbs_loan {
	struct weft_pinned *pinned;
	enum {
		WEFT_UNOFFERED,
		WEFT_OFFERED,
		WEFT_ANSWERED
	} state;
	uint32_t size, taken;
	size_t declined; /* This much more of the stream goes in messages. */
};

/* The piece of the peer's stream that we are reading. */
struct weft_verbs_fetch {
	struct weft_pinned *pinned;
	uint64_t done_at; /* `retired` reaches this when it has landed; 0 until it is posted. */
	uint32_t size;
	uint32_t taken; /* Of the offer, by earlier fetches. */
};

struct weft_verbs_trial {
	bool running;
	uint64_t deadline;
	bool tcp_refused, has_data;
	struct weft_greeting_data data;
};

struct weft_verbs_pair {
	struct weft_link *link;
	struct weft_verbs_hub *hub;
	struct ibv_qp *qp;
	struct ibv_mw *window; /* NULL unless both sides lend. */
	uint32_t number, first_packet, inline_limit;
	int error; /* Positive. */
	const char *cause;
	bool garbled; /* Nothing more that it sent is read. */

	/* Counts of the send queue's requests; `signalled` is `posted` at the latest such one. */
	uint64_t posted, signalled, retired;
	struct weft_verbs_request requests[WEFT_SEND_DEPTH];
	size_t owed;

	struct weft_slot *filling; /* Has its credit, and its place in the send queue. */
	unsigned credits;
	struct weft_verbs_header header; /* For the next message. */
	uint32_t answered_key;
	uint64_t burst_poll;
	unsigned burst;
	struct weft_verbs_loan loan;

	struct weft_slot *inbox;
	unsigned unread;	   /* Messages for which the peer has not had its credit back. */
	struct weft_slot *reading; /* The owner's, who needs no lock for it or for `fetch`. */
	struct weft_verbs_fetch fetch;

	struct weft_verbs_pair *stirred_prev, *stirred_next, *dirty_prev, *dirty_next;
	UT_hash_handle hh;

	/* Guarded by the service lock. */
	struct weft_verbs_alarm alarm;
	struct weft_verbs_trial trial;
};

static inline struct weft_verbs_pair *weft_pair_lock(struct weft_link *link)
{
	pthread_mutex_lock(&link->verbs->hub->lock);
	return link->verbs;
}

static inline void weft_pair_unlock(struct weft_verbs_pair *pair)
{
	pthread_mutex_unlock(&pair->hub->lock);
}

/* pair.c. The first two take the hub's lock themselves, and return 0 or an errno. */
int weft_pair_open(struct weft_verbs_hub *hub, struct weft_link *link,
		   struct weft_verbs_card *ours);
int weft_pair_connect(struct weft_verbs_pair *pair, const struct weft_verbs_card *theirs);
/* The link ends when the owner or the service thread next looks. `cause` must be a literal. */
void weft_pair_fail(struct weft_verbs_pair *pair, int error, const char *cause);
void weft_pair_stir(struct weft_verbs_pair *pair);
void weft_pair_calm(struct weft_verbs_pair *pair);

/* requests.c */
bool weft_pair_has_room(const struct weft_verbs_pair *pair);
void weft_pair_post(struct weft_verbs_pair *pair, struct ibv_send_wr *request,
		    struct weft_verbs_request record);
/* Its completion shows that the peer's device has everything before it. */
void weft_pair_probe(struct weft_verbs_pair *pair);
/* Sees that a completion will come for all that is posted. */
void weft_pair_hasten(struct weft_verbs_pair *pair);
void weft_pair_retire(struct weft_verbs_pair *pair, uint64_t count);

/* output.c */
/* Makes `filling` a message with room for `size` more bytes. */
bool weft_pair_fill(struct weft_verbs_pair *pair, size_t size);
/* Sends `filling`, or else a bare header; if that cannot be done now, at a later poll. */
void weft_pair_flush(struct weft_verbs_pair *pair);
void weft_pair_set_dirty(struct weft_verbs_pair *pair, bool dirty);
uint8_t *weft_verbs_reserve(struct weft_link *link, size_t size);
void weft_verbs_commit(struct weft_link *link, struct weft_frame frame, bool more);
size_t weft_verbs_lend(struct weft_link *link, const struct weft_iov *rest, size_t size);
void weft_verbs_flush(struct weft_link *link);

/* input.c. Arrive returns true if it keeps the slot. */
bool weft_pair_arrive(struct weft_verbs_pair *pair, struct weft_slot *slot,
		      const struct ibv_wc *completion);
const uint8_t *weft_verbs_peek(struct weft_link *link, struct weft_frame *frame);
void weft_verbs_pop(struct weft_link *link, struct weft_frame frame);
size_t weft_verbs_read(struct weft_link *link, const struct iovec *parts, size_t count);
size_t weft_verbs_fetch(struct weft_link *link, const struct weft_iov *rest, size_t size);

/* trial.c */
void weft_verbs_trials_due(struct weft_timer *timer);

/* link.c */
extern const struct weft_link_ops weft_verbs_ops;
