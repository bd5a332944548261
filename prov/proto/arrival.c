/* The arrival of a long message, and its withdrawal. */
#include "proto/arrival.h"

#include "proto/output.h"

static bool is_well_formed(const struct weft_conn *conn, const struct weft_long_header *header,
			   const struct weft_body *body)
{
	bool held = body->flags & WEFT_HELD;

	if (header->size > WEFT_MAX_MESSAGE_SIZE || header->eager > header->size ||
	    (!held && header->eager != header->size) ||
	    body->size != header->part_count * sizeof(struct iovec))
		return false;
	return !header->part_count || (header->part_count <= WEFT_IOV_LIMIT && held &&
				       !header->eager && weft_link_is_local(&conn->link));
}

enum weft_verdict weft_take_long(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_long_header header;
	struct weft_message *message;
	struct weft_op *op;

	if (!weft_body_take(body, &header) || !is_well_formed(conn, &header, body))
		return WEFT_MALFORMED;
	if (header.context >= conn->station->receiver_count) {
		weft_conn_break(conn, FI_EINVAL,
				"it addressed a receive context that does not exist");
		return WEFT_MALFORMED;
	}

	const struct weft_envelope envelope = {.tag = body->flags & WEFT_TAGGED ? header.tag : 0,
					       .data = header.data,
					       .size = header.size,
					       .flags = weft_message_entry_flags(body->flags),
					       .conn = conn,
					       .receiver =
						       &conn->station->receivers[header.context],
					       .eager = header.eager,
					       .send_id = header.send_id,
					       .part_count = header.part_count,
					       .held = body->flags & WEFT_HELD};
	enum weft_verdict verdict = weft_arrive(&envelope, &op, &message);

	if (verdict != WEFT_TAKEN)
		return verdict;
	if (message)
		memcpy(message->bytes, body->bytes, body->size);
	else if (weft_receive_begin(op, &envelope, body->bytes))
		return WEFT_TAKEN;
	weft_inflow_begin(conn, op, message, header.eager, body->flags & WEFT_WANTS_ACK);
	return WEFT_TAKEN;
}

static struct weft_message *find_held(struct weft_message *list, uint32_t send_id)
{
	for (struct weft_message *old = list, *new = list ? list->held_prev : NULL; old;
	     old = old->held_next, new = new->held_prev) {
		if (old->envelope.send_id == send_id)
			return old;
		if (new->envelope.send_id == send_id)
			return new;
	}
	return NULL;
}

/* A message that has been matched or claimed gets its answer instead. */
enum weft_verdict weft_take_cancel(struct weft_conn *conn, struct weft_body *body)
{
	uint32_t id;

	if (!weft_body_take(body, &id))
		return WEFT_MALFORMED;

	struct weft_message *message = find_held(conn->held_messages, id);
	if (message && !message->claimed) {
		weft_tell(conn, WEFT_CANCELLED, 0, &id);
		weft_unexpected_drop(message);
	}
	return WEFT_TAKEN;
}
