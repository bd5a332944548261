/* Sends that do not end at once: choosing the protocol, and the sender's side of a rendezvous. */
#include "proto/send.h"

#include "proto/sender.h"
#include "proto/share.h"

/* Over TCP this much travels unasked, which also hides a longer message's round trip. */
#define NETWORK_EAGER_LIMIT (256 * WEFT_KIB)

static const struct weft_fault cancelled = {FI_ECANCELED, "the send was cancelled", NULL, 0};

static bool must_hold(const struct weft_op *op)
{
	return !weft_is_fire_and_forget(op->flags) &&
	       (op->flags & FI_MATCH_COMPLETE || op->conn->envelopes_only);
}

static size_t eager_size(const struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	bool is_verbs = conn->link.kind == WEFT_LINK_VERBS;
	size_t size = weft_min(op->size, is_verbs ? WEFT_VERBS_COPY_LIMIT : NETWORK_EAGER_LIMIT);

	if (must_hold(op) || weft_message_cost(size, 0) > conn->credit)
		return 0;
	if (weft_link_is_local(&conn->link))
		return size == op->size && weft_link_prefers_ring(&conn->link, size) ? size : 0;
	/* Behind other rendezvous, a round trip is hidden already. */
	return size < op->size && (is_verbs || conn->issued) ? 0 : size;
}

static enum weft_start start_long(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	size_t eager = op->size <= WEFT_SHORT_LIMIT && !must_hold(op) ? op->size : eager_size(op);
	bool held = eager < op->size || must_hold(op);
	bool acked = !held && weft_send_needs_ack(conn, op->flags);
	size_t part_count = held && weft_link_is_local(&conn->link) ? op->buffer.count : 0;
	struct weft_long_header header = {op->tag,	 op->data,   op->size,	eager,
					  op->pooled.id, op->target, part_count};
	struct weft_frame frame = {sizeof(header) + part_count * sizeof(struct iovec), WEFT_LONG,
				   weft_message_frame_flags(op->flags, acked) |
					   (held ? WEFT_HELD : 0)};
	size_t cost = weft_message_cost(eager, part_count);

	if (cost > conn->credit)
		return WEFT_NO_CREDIT;
	/* Half a message would hold up the receive that it matches until we next run. */
	if (eager > WEFT_SHORT_LIMIT && weft_link_is_local(&conn->link) &&
	    weft_shm_would_stall(&conn->link.shm.out, eager))
		return WEFT_BLOCKED;

	uint8_t *body = weft_link_reserve(&conn->link, frame.size);
	if (!body)
		return WEFT_BLOCKED;
	memcpy(body, &header, sizeof(header));
	memcpy(body + sizeof(header), op->buffer.parts, part_count * sizeof(struct iovec));
	weft_link_commit(&conn->link, frame, eager);
	conn->credit -= cost;
	conn->traffic.sent_messages++;
	conn->traffic.sent_bytes += op->size;

	op->held = held;
	op->end = eager;
	weft_output_issue(op);
	weft_output_stream(op, eager, acked);
	return WEFT_STARTED;
}

enum weft_start weft_send_start(struct weft_op *op)
{
	if (weft_output_is_fenced(op->conn, op->flags))
		return WEFT_BLOCKED;
	if (op->size > WEFT_SHORT_LIMIT || op->target || must_hold(op))
		return start_long(op);

	bool acked = weft_send_needs_ack(op->conn, op->flags);
	const struct weft_send send = {.parts = op->buffer.parts,
				       .count = op->buffer.count,
				       .size = op->size,
				       .tag = op->tag,
				       .data = op->data,
				       .flags = op->flags};
	enum weft_start result = weft_send_short(op->conn, &send, acked);

	if (result == WEFT_STARTED) {
		weft_output_issue(op);
		weft_output_stream(op, 0, acked);
	}
	return result;
}

void weft_send_end(struct weft_op *op, const struct weft_fault *fault)
{
	weft_sender_report(op, fault);
	weft_output_retire(op);
	free(op->injected);
	op->injected = NULL;
	op->held = op->cancelling = false;
}

static bool keep_payload(struct weft_op *op)
{
	op->injected = malloc(weft_max(op->size, 1));
	if (!op->injected)
		return false;
	weft_iov_pack(op->injected, op->buffer.parts, op->buffer.count, op->size);
	weft_buffer_fini(&op->buffer);
	weft_buffer_point(&op->buffer, (struct iovec){op->injected, op->size});
	return true;
}

static int submit(struct weft_sender *sender, struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	bool is_next = weft_output_is_free(conn) && !conn->ops[WEFT_PARKED];
	bool written_whole = is_next && !op->target && !must_hold(op);

	if (op->flags & FI_INJECT && !written_whole && !keep_payload(op))
		return -FI_EAGAIN;
	if (is_next && weft_send_start(op) == WEFT_STARTED)
		return 0;
	if (weft_is_fire_and_forget(op->flags) || conn->waiting >= sender->backlog_limit ||
	    (op->flags & FI_INJECT && !op->injected && !keep_payload(op)))
		return -FI_EAGAIN;
	weft_output_enqueue(op);
	return 0;
}

ssize_t weft_send_miss(struct weft_sender *sender, const struct weft_send *send)
{
	struct weft_op *op;
	int ret = weft_sender_begin(sender, weft_conn_if_clear(sender->station, send->to),
				    WEFT_SENDING, send->to, send->size, &op);

	if (ret)
		return ret;
	op->tag = send->tag;
	op->data = send->data;
	op->flags = send->flags;
	op->context = send->context;
	ret = weft_buffer_init(&op->buffer, send->parts, send->count) ? submit(sender, op)
								      : -FI_EAGAIN;
	if (ret)
		weft_sender_undo(sender, op);
	return ret;
}

static struct weft_op *held_send(struct weft_conn *conn, uint32_t id)
{
	struct weft_op *op = weft_op_named(conn, id);

	return op && op->held ? op : NULL;
}

enum weft_verdict weft_take_answer(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_answer answer;
	struct weft_op *op = weft_body_take(body, &answer) ? held_send(conn, answer.send_id) : NULL;

	if (!op || answer.end > op->size)
		return WEFT_MALFORMED;
	op->held = false;
	op->their_id = answer.receive_id;
	op->end = weft_max(op->end, answer.end);
	if (!weft_op_is_in(op, WEFT_WRITING))
		weft_output_stream(op, 0, false);
	weft_output_review(conn);
	return WEFT_TAKEN;
}

enum weft_verdict weft_take_help(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_help help;
	struct weft_op *op = weft_body_take(body, &help) ? held_send(conn, help.send_id) : NULL;

	if (!op || !weft_op_is_in(op, WEFT_AWAITING) || help.size > op->size)
		return WEFT_MALFORMED;
	return weft_share_help(op, &help, body, WEFT_PUSH);
}

/* The receiver reads a cancellation only after the send's whole stream. */
enum weft_verdict weft_take_cancelled(struct weft_conn *conn, struct weft_body *body)
{
	uint32_t id;
	struct weft_op *op = weft_body_take(body, &id) ? held_send(conn, id) : NULL;

	if (!op || !op->cancelling || !weft_op_is_in(op, WEFT_AWAITING))
		return WEFT_MALFORMED;
	weft_op_end(op, &cancelled);
	return WEFT_TAKEN;
}

bool weft_send_can_withdraw(const struct weft_op *op)
{
	return !weft_is_fire_and_forget(op->flags) &&
	       (!op->issued || (op->held && !op->cancelling));
}

void weft_send_withdraw(struct weft_op *op)
{
	op->cancelling = op->held;
	if (op->held)
		weft_tell(op->conn, WEFT_CANCEL, 0, &op->pooled.id);
	else
		weft_op_end(op, &cancelled);
}

static bool can_cancel(const struct weft_op *op, const struct weft_sender *sender,
		       const void *context)
{
	return op->context == context && op->outlet == &sender->outlet &&
	       weft_send_can_withdraw(op);
}

/* From both ends, since programs cancel their oldest or their newest. */
static struct weft_op *find_cancellable(struct weft_op *list, const struct weft_sender *sender,
					const void *context)
{
	for (struct weft_op *old = list, *new = list ? list->prev : NULL; old;
	     old = old->next, new = new->prev) {
		if (can_cancel(old, sender, context))
			return old;
		if (can_cancel(new, sender, context))
			return new;
	}
	return NULL;
}

bool weft_send_cancel(struct weft_sender *sender, const void *context)
{
	static const enum weft_stage stages[] = {WEFT_AWAITING, WEFT_WRITING, WEFT_PARKED,
						 WEFT_BACKLOG};
	struct weft_conn *conn;

	DL_FOREACH(sender->station->conns, conn) {
		for (size_t i = 0; i < count_of(stages); i++) {
			struct weft_op *op =
				find_cancellable(conn->ops[stages[i]], sender, context);

			if (!op)
				continue;
			weft_send_withdraw(op);
			return true;
		}
	}
	return false;
}
