/* An operation that is saved now and posted when its trigger fires. It frees itself at its end. */
#pragma once

#include "proto/receive.h"
#include "proto/request.h"
#include "proto/send.h"

enum weft_deferred_kind {
	WEFT_DEFERRED_SEND,
	WEFT_DEFERRED_RECEIVE,
	WEFT_DEFERRED_ACCESS,
	WEFT_DEFERRED_COUNT,
};

struct weft_count_change {
	struct weft_counter *counter;
	uint64_t value;
	bool adds;
};

/* Hears of an operation's end, however that comes. `fault` is NULL on success. */
struct weft_observer {
	void (*ended)(struct weft_observer *observer, const struct weft_fault *fault);
};

struct weft_deferred {
	/* Its maker may change these before it arms or pulls the trigger. */
	struct weft_trigger trigger;
	void *context;
	bool quiet;			     /* The endpoint's CQ and counters do not hear of it. */
	const struct fi_deferred_work *work; /* Only a name, for cancelling. */
	struct weft_observer *observer;

	enum weft_deferred_kind kind;
	bool posted, injected;
	struct weft_hook hook;
	struct weft_engine *engine;
	struct weft_deferred *prev, *next;
	struct weft_counter *completion;
	struct weft_sender *sender;
	struct weft_receiver *receiver;
	union {
		struct weft_send send;
		struct weft_receive receive;
		struct weft_saved_access *saved;
		struct weft_count_change change;
	};
	struct iovec parts[]; /* And after them, what a send injects. */
};

/* Each gives NULL without memory. */
struct weft_deferred *weft_defer_send(struct weft_engine *engine, struct weft_sender *sender,
				      const struct weft_send *send);
struct weft_deferred *weft_defer_receive(struct weft_engine *engine, struct weft_receiver *receiver,
					 const struct weft_receive *receive);
struct weft_deferred *weft_defer_access(struct weft_engine *engine, struct weft_sender *sender,
					const struct weft_access *access);
struct weft_deferred *weft_defer_count(struct weft_engine *engine, struct weft_count_change change);

/* Its end is to be counted there. */
void weft_deferred_count_on(struct weft_deferred *deferred, struct weft_counter *completion);

/* Frees one that is not posted, and tells nobody. */
void weft_deferred_discard(struct weft_deferred *deferred);
/* As fi_cancel. */
void weft_deferred_cancel(struct weft_deferred *deferred);

/* These concern the operations of either context. The first is true if it found one. */
bool weft_deferred_cancel_context(struct weft_engine *engine, const struct weft_sender *sender,
				  const struct weft_receiver *receiver, const void *context);
void weft_deferred_cancel_unposted(struct weft_engine *engine, const struct weft_sender *sender,
				   const struct weft_receiver *receiver);
