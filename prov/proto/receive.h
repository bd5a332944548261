/* Receives: posting them, and filling them once they are matched. */
#pragma once

#include "proto/conn.h"

struct weft_receive {
	const struct iovec *parts;
	size_t count, size;
	fi_addr_t from;
	uint64_t tag, ignore;
	uint64_t flags; /* FI_RECV with FI_MSG or FI_TAGGED, and the caller's. */
	void *context;
};

void weft_receiver_init(struct weft_receiver *receiver, struct weft_engine *engine,
			struct weft_station *station);
/* Stops its reports, and takes its messages out of a matcher that it has borrowed. */
void weft_receiver_silence(struct weft_receiver *receiver);
void weft_receiver_fini(struct weft_receiver *receiver);

WEFT_INLINE struct weft_receiver *weft_receiver_of(struct weft_outlet *outlet)
{
	return container_of(outlet, struct weft_receiver, outlet);
}

/* The operation for a request, on no list yet. */
WEFT_INLINE int weft_receive_open(struct weft_receiver *receiver,
				  const struct weft_receive *receive, struct weft_op **opened)
{
	struct weft_peer *from = NULL;

	if (receiver->directed && receive->from != FI_ADDR_UNSPEC &&
	    weft_unlikely(!(from = weft_peer_at(receiver->station, receive->from)))) {
		struct weft_peer *found;
		int ret = weft_peer_find(receiver->station, receive->from, &found);

		if (ret)
			return ret;
		from = found;
	}

	struct weft_op *op = weft_op_get(receiver->ops, WEFT_RECEIVING);
	if (weft_unlikely(!op))
		return -FI_EAGAIN;
	if (weft_unlikely(!weft_buffer_init(&op->buffer, receive->parts, receive->count))) {
		weft_op_put(receiver->ops, op);
		return -FI_EAGAIN;
	}
	op->tag = receive->tag;
	op->ignore = receive->ignore;
	op->from = from;
	op->flags = receive->flags;
	op->context = receive->context;
	op->size = receive->size;
	*opened = op;
	return 0;
}

WEFT_INLINE void weft_receive_enlist(struct weft_receiver *receiver, struct weft_match_queue *queue,
				     struct weft_op *op)
{
	weft_match_add_receive(queue, op);
	if (op->from)
		weft_peer_await(receiver->station, op->from);
	else if (weft_unlikely(receiver->bereft))
		weft_peer_watch(receiver->station, receiver->station->peers[0]);
}

WEFT_INLINE void weft_receive_delist(struct weft_match_queue *queue, struct weft_op *op)
{
	weft_match_remove_receive(queue, op);
	if (op->from)
		op->from->awaited--;
}

void weft_receive_among_messages(struct weft_receiver *receiver, struct weft_op *op);

WEFT_INLINE ssize_t weft_receive(struct weft_receiver *receiver, const struct weft_receive *receive)
{
	struct weft_match_queue *queue = weft_match_queue(receiver->matcher, receive->flags);
	struct weft_op *op;
	int ret = weft_receive_open(receiver, receive, &op);

	if (weft_unlikely(ret))
		return ret;
	if (queue->messages)
		weft_receive_among_messages(receiver, op);
	else
		weft_receive_enlist(receiver, queue, op);
	return 0;
}

/* A receive with FI_PEEK or FI_CLAIM. */
ssize_t weft_probe(struct weft_receiver *receiver, const struct weft_receive *receive);
/* True if a posted receive had this context. */
bool weft_receive_cancel(struct weft_receiver *receiver, const void *context);
/* Fails those that wait for this peer; for NULL, all. */
void weft_receives_fail(struct weft_station *station, const struct weft_peer *peer,
			const struct weft_fault *fault);

/*
 * Takes a posted receive for a message of `size` bytes. That is the receive itself, or a part of a
 * multi-receive buffer; NULL if memory is short.
 */
struct weft_op *weft_receive_part(struct weft_receiver *receiver, struct weft_op *buffer,
				  size_t size);

WEFT_INLINE struct weft_op *weft_receive_take(struct weft_receiver *receiver,
					      struct weft_match_queue *queue, struct weft_op *op,
					      size_t size)
{
	if (weft_unlikely(op->flags & FI_MULTI_RECV))
		return weft_receive_part(receiver, op, size);
	weft_receive_delist(queue, op);
	return op;
}

void weft_receive_whole_miss(struct weft_op *op, const struct weft_envelope *envelope,
			     const uint8_t *payload);

/* Ends a matched receive with a message that is all there. */
WEFT_INLINE void weft_receive_whole(struct weft_op *op, const struct weft_envelope *envelope,
				    const uint8_t *payload)
{
	struct weft_receiver *receiver = envelope->receiver;

	if (weft_unlikely(envelope->size > op->size || op->flags & (FI_MULTI_RECV | FI_TRIGGER))) {
		struct weft_envelope missed = *envelope;

		weft_receive_whole_miss(op, &missed, payload);
		return;
	}
	weft_buffer_fill(&op->buffer, payload, envelope->size);
	weft_report_unhooked(&receiver->outlet, op->flags | receiver->outlet.completion,
			     &(struct fi_cq_tagged_entry){.op_context = op->context,
							  .flags = envelope->flags,
							  .len = envelope->size,
							  .data = envelope->data,
							  .tag = envelope->tag},
			     weft_peer_source(receiver, envelope->conn->peer));
	weft_op_put(receiver->ops, op);
}

/*
 * Joins a matched receive to a message with more to come, and asks for what the sender holds. True
 * if it is being copied from the sender's `parts`; otherwise the caller gives it the eager bytes.
 */
bool weft_receive_begin(struct weft_op *op, const struct weft_envelope *envelope,
			const uint8_t *parts);
void weft_receive_copied(struct weft_op *op, bool copied);
void weft_receive_end(struct weft_op *op, const struct weft_fault *fault);
/* Fails one that was never matched, and is on no list. */
void weft_receive_abandon(struct weft_receiver *receiver, struct weft_op *op,
			  const struct weft_fault *fault);
