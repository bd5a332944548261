/* A receive context: what posting finds among the unexpected messages, probes, and cancelling. */
#include "base/log.h"
#include "proto/receive.h"
#include "proto/unexpected.h"

#define LEAST_MULTI_RECEIVE 64

/* These have no text: programs that expect them often read them into an uninitialised entry. */
static const struct weft_fault cancelled = {FI_ECANCELED, "", NULL, 0};
static const struct weft_fault missing = {FI_ENOMSG, "", NULL, 0};

void weft_receiver_init(struct weft_receiver *receiver, struct weft_engine *engine,
			struct weft_station *station)
{
	*receiver = (struct weft_receiver){.matcher = &receiver->own_matcher,
					   .station = station,
					   .ops = &engine->ops,
					   .own_matcher.least_multi_receive = LEAST_MULTI_RECEIVE};
}

static void fail_posted(struct weft_receiver *receiver, const struct weft_peer *peer,
			const struct weft_fault *fault)
{
	for (size_t i = 0; i < count_of(receiver->own_matcher.queues); i++) {
		struct weft_match_queue *queue = &receiver->own_matcher.queues[i];
		struct weft_op *op, *next;

		DL_FOREACH_SAFE(queue->receives, op, next) {
			if (peer && op->from != peer)
				continue;
			weft_receive_delist(queue, op);
			weft_receive_abandon(receiver, op, fault);
		}
	}
}

void weft_receives_fail(struct weft_station *station, const struct weft_peer *peer,
			const struct weft_fault *fault)
{
	for (size_t i = 0; i < station->receiver_count; i++)
		fail_posted(&station->receivers[i], peer, fault);
}

static void drop_messages(struct weft_message *list, const struct weft_receiver *receiver)
{
	struct weft_message *message, *next;

	DL_FOREACH_SAFE(list, message, next) {
		if (message->envelope.receiver == receiver)
			weft_unexpected_drop(message);
	}
}

static void drop_all_messages(struct weft_receiver *receiver)
{
	drop_messages(receiver->matcher->claimed, receiver);
	for (size_t i = 0; i < count_of(receiver->matcher->queues); i++)
		drop_messages(receiver->matcher->queues[i].messages, receiver);
}

void weft_receiver_silence(struct weft_receiver *receiver)
{
	receiver->outlet = (struct weft_outlet){0};
	if (receiver->matcher != &receiver->own_matcher)
		drop_all_messages(receiver);
	receiver->matcher = &receiver->own_matcher;
	fail_posted(receiver, NULL, &cancelled);
}

void weft_receiver_fini(struct weft_receiver *receiver)
{
	weft_receiver_silence(receiver);
	drop_all_messages(receiver);
	weft_matcher_fini(&receiver->own_matcher);
}

bool weft_receive_cancel(struct weft_receiver *receiver, const void *context)
{
	for (size_t i = 0; i < count_of(receiver->matcher->queues); i++) {
		struct weft_match_queue *queue = &receiver->matcher->queues[i];
		struct weft_op *op = weft_match_find_context(queue, context);

		if (op) {
			weft_receive_delist(queue, op);
			weft_receive_abandon(receiver, op, &cancelled);
			return true;
		}
	}
	return false;
}

static void fill_buffer(struct weft_receiver *receiver, struct weft_match_queue *queue,
			struct weft_op *buffer)
{
	static const struct weft_fault no_memory = {FI_ENOMEM, "no memory to take a message", NULL,
						    0};
	struct weft_message *message;

	weft_receive_enlist(receiver, queue, buffer);
	for (bool retired = false;
	     !retired && (message = weft_match_find_message(queue, buffer));) {
		struct weft_op *part = weft_receive_part(receiver, buffer, message->envelope.size);

		if (!part) {
			/* Left posted, it would take later messages ahead of this one. */
			weft_receive_delist(queue, buffer);
			weft_receive_abandon(receiver, buffer, &no_memory);
			return;
		}
		retired = buffer->retired;
		weft_unexpected_deliver(message, part);
	}
}

void weft_receive_among_messages(struct weft_receiver *receiver, struct weft_op *op)
{
	struct weft_match_queue *queue = weft_match_queue(receiver->matcher, op->flags);
	struct weft_message *message;

	if (op->flags & FI_MULTI_RECV)
		fill_buffer(receiver, queue, op);
	else if ((message = weft_match_find_message(queue, op)))
		weft_unexpected_deliver(message, op);
	else
		weft_receive_enlist(receiver, queue, op);
}

static void report_peek(struct weft_receiver *receiver, const struct weft_op *op,
			const struct weft_message *message)
{
	struct fi_cq_tagged_entry entry = {
		.op_context = op->context, .flags = op->flags & WEFT_ENTRY_FLAGS, .tag = op->tag};

	if (!message) {
		weft_post_fault(&receiver->outlet, &entry, &missing);
		return;
	}

	struct weft_receiver *owner = message->envelope.receiver;
	entry.flags = message->envelope.flags;
	entry.len = message->envelope.size;
	entry.data = message->envelope.data;
	entry.tag = message->envelope.tag;
	if (owner->outlet.cq)
		weft_cq_post(owner->outlet.cq, &entry, weft_peer_source(owner, message->from));
}

ssize_t weft_probe(struct weft_receiver *receiver, const struct weft_receive *receive)
{
	struct weft_receive request = *receive;
	struct weft_message *message = NULL;
	struct weft_op *op;

	weft_assume(receiver->station || !receiver->directed);
	if (request.flags & FI_PEEK && receiver->station)
		weft_station_progress(receiver->station);
	if (!(request.flags & FI_PEEK)) {
		request.from = FI_ADDR_UNSPEC;
		message = weft_matcher_find_claimed(receiver->matcher, request.context);
		if (!message)
			return weft_refuse(FI_EINVAL, EP_DATA,
					   "no message was claimed with this context");
	}
	if (request.flags & (FI_PEEK | FI_DISCARD))
		request.count = request.size = 0;
	request.flags &= ~FI_MULTI_RECV;

	int ret = weft_receive_open(receiver, &request, &op);
	if (ret)
		return ret;
	if (!message)
		message =
			weft_match_find_message(weft_match_queue(receiver->matcher, op->flags), op);
	if (message && (op->flags & FI_DISCARD || !(op->flags & FI_PEEK))) {
		weft_unexpected_deliver(message, op);
		return 0;
	}
	report_peek(receiver, op, message);
	if (message && op->flags & FI_CLAIM)
		weft_matcher_claim(receiver->matcher, message, op->context);
	weft_op_put(receiver->ops, op);
	return 0;
}
