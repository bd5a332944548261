/* The table of frames, the frames that belong to no one protocol, and incoming streams. */
#include "proto/input.h"

#include "link/shm/heaps.h"
#include "proto/access.h"
#include "proto/arrival.h"
#include "proto/relay.h"
#include "proto/send.h"
#include "proto/serve.h"

#define READ_SIZE WEFT_MIB

static void end_inflow(struct weft_conn *conn)
{
	struct weft_op *op = conn->ops[WEFT_READING];

	conn->inflow.message = NULL;
	if (conn->inflow.wants_ack)
		weft_output_acknowledge(conn, conn->inflow.denial);
	if (op && op->done < op->end)
		weft_op_stage(op, WEFT_AWAITING);
	else if (op)
		weft_op_end(op, NULL);
}

void weft_inflow_begin(struct weft_conn *conn, struct weft_op *op, struct weft_message *message,
		       size_t size, bool wants_ack)
{
	conn->inflow = (struct weft_inflow){size, message, wants_ack, WEFT_GRANTED};
	if (op)
		weft_op_stage(op, WEFT_READING);
	if (!size)
		end_inflow(conn);
}

WEFT_NOINLINE static size_t drop_input(struct weft_conn *conn, size_t size)
{
	uint8_t waste[16 * WEFT_KIB];

	return weft_link_read(&conn->link,
			      &(struct weft_iov){1, {{waste, weft_min(size, sizeof(waste))}}});
}

size_t weft_inflow_progress(struct weft_conn *conn)
{
	struct weft_op *op = conn->ops[WEFT_READING];
	struct weft_message *message = conn->inflow.message;
	size_t size = weft_min(conn->inflow.left, READ_SIZE);
	struct weft_iov slice;

	if (message) {
		slice.count = 1;
		slice.parts[0] = (struct iovec){message->bytes + message->arrived, size};
		size = weft_link_read(&conn->link, &slice);
		message->arrived += size;
	} else if (op && op->done < op->end) {
		size = weft_link_read_into(&conn->link, op->buffer.parts, op->buffer.count,
					   op->done, op->end, weft_min(size, op->end - op->done));
		op->done += size;
	} else {
		size = drop_input(conn, size);
	}
	conn->inflow.left -= size;
	if (!conn->inflow.left)
		end_inflow(conn);
	return size;
}

static enum weft_verdict take_data(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_data_header header;
	struct weft_op *op = weft_body_take(body, &header) ? weft_op_named(conn, header.id) : NULL;

	if (!op || !weft_op_is_in(op, WEFT_AWAITING) || op->role == WEFT_SENDING ||
	    header.size > op->end - op->done)
		return WEFT_MALFORMED;
	weft_inflow_begin(conn, op, NULL, header.size, body->flags & WEFT_WANTS_ACK);
	return WEFT_TAKEN;
}

static enum weft_verdict take_credit(struct weft_conn *conn, struct weft_body *body)
{
	uint32_t grant;

	if (!weft_body_take(body, &grant))
		return WEFT_MALFORMED;
	conn->credit += grant;
	conn->envelopes_only = body->flags & WEFT_ENVELOPES_ONLY;
	weft_output_review(conn);
	return WEFT_TAKEN;
}

static enum weft_verdict take_ack(struct weft_conn *conn, struct weft_body *body)
{
	uint32_t count;

	if (!weft_body_take(body, &count))
		return WEFT_MALFORMED;
	for (; count && conn->ops[WEFT_UNACKED]; count--)
		weft_access_acknowledged(conn->ops[WEFT_UNACKED], NULL);
	return count ? WEFT_MALFORMED : WEFT_TAKEN;
}

static enum weft_verdict take_heap_closed(struct weft_conn *conn, struct weft_body *body)
{
	(void)body;
	if (!weft_link_is_local(&conn->link))
		return WEFT_MALFORMED;
	weft_shm_unmap_closed_heaps(&conn->link);
	return WEFT_TAKEN;
}

enum weft_verdict weft_input_take(struct weft_conn *conn, unsigned kind, struct weft_body *body)
{
	static enum weft_verdict (*const handlers[WEFT_FRAME_KINDS])(struct weft_conn * conn,
								     struct weft_body * body) = {
		[WEFT_LONG] = weft_take_long,	  [WEFT_ANSWER] = weft_take_answer,
		[WEFT_DATA] = take_data,	  [WEFT_HELP] = weft_take_help,
		[WEFT_CANCEL] = weft_take_cancel, [WEFT_CANCELLED] = weft_take_cancelled,
		[WEFT_CREDIT] = take_credit,	  [WEFT_ACK] = take_ack,
		[WEFT_NAK] = weft_take_nak,	  [WEFT_WRITE] = weft_take_write,
		[WEFT_READ] = weft_take_read,	  [WEFT_ATOMIC] = weft_take_atomic,
		[WEFT_NOTICE] = weft_take_notice, [WEFT_HELP_ACCESS] = weft_take_help_access,
		[WEFT_REPLY] = weft_take_reply,	  [WEFT_HEAP_CLOSED] = take_heap_closed,
		[WEFT_PIECE] = weft_take_piece,
	};

	if (weft_unlikely(conn->ops[WEFT_WRITING]))
		weft_output_collect_loan(conn);
	return kind < WEFT_FRAME_KINDS && handlers[kind] ? handlers[kind](conn, body)
							 : WEFT_MALFORMED;
}
