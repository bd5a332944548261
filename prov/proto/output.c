/* The order in which a conn's work goes out. */
#include "proto/output.h"

#include "proto/access.h"
#include "proto/send.h"
#include "proto/share.h"

/* Other frames can pass a long transfer between two slices. */
#define SLICE_SIZE WEFT_MIB
/* A peer that makes us owe more frames than there can be operations is not Weft. */
#define NOTE_LIMIT (2 * WEFT_QUEUE_LIMIT)

static void set_busy(struct weft_conn *conn, bool busy)
{
	struct weft_station *station = conn->station;

	if (busy == !!conn->busy_prev)
		return;
	if (busy) {
		DL_APPEND2(station->busy, conn, busy_prev, busy_next);
		/* Sleepers do not know of this work. */
		weft_port_disarm(&station->port);
	} else {
		DL_DELETE2(station->busy, conn, busy_prev, busy_next);
		conn->busy_prev = NULL;
	}
}

void weft_output_review(struct weft_conn *conn)
{
	bool alive = weft_conn_is_alive(conn);
	bool drained = weft_output_is_free(conn) && !conn->ops[WEFT_PARKED];

	conn->clear = alive && drained && conn->link.open && !conn->envelopes_only;
	set_busy(conn, alive && (!drained || conn->ops[WEFT_BULK] || weft_share_has_work(conn)));
}

uint8_t *weft_note_begin(struct weft_conn *conn, size_t size)
{
	if (!weft_conn_is_alive(conn))
		return NULL;

	uint8_t *body = conn->ops[WEFT_WRITING] || conn->notes
				? NULL
				: weft_link_reserve(&conn->link, size);
	if (body)
		return body;

	struct weft_note *note =
		conn->note_count < NOTE_LIMIT ? malloc(sizeof(*note) + size) : NULL;
	if (!note) {
		weft_conn_break(conn, FI_ENOMEM, "no memory for the answers that it has not taken");
		return NULL;
	}
	DL_APPEND(conn->notes, note);
	conn->note_count++;
	return note->body;
}

void weft_note_end(struct weft_conn *conn, struct weft_frame frame)
{
	if (conn->notes) {
		conn->notes->prev->frame = frame;
		weft_output_review(conn);
		return;
	}
	weft_link_commit(&conn->link, frame, true);
	if (conn->batching)
		conn->unflushed = true;
	else
		weft_link_flush(&conn->link);
}

void weft_output_tell(struct weft_conn *conn, struct weft_frame frame, const uint8_t *body)
{
	uint8_t *room = weft_note_begin(conn, frame.size);

	if (!room)
		return;
	weft_copy(room, body, frame.size);
	weft_note_end(conn, frame);
}

void weft_output_acks(struct weft_conn *conn)
{
	if (conn->acks_owed)
		weft_tell(conn, WEFT_ACK, 0, &conn->acks_owed);
	conn->acks_owed = 0;
}

static void drop_first_note(struct weft_conn *conn)
{
	struct weft_note *note = conn->notes;

	DL_DELETE(conn->notes, note);
	conn->note_count--;
	free(note);
}

static bool write_note(struct weft_conn *conn)
{
	struct weft_frame frame = conn->notes->frame;
	uint8_t *body = weft_link_reserve(&conn->link, frame.size);

	if (!body)
		return false;
	memcpy(body, conn->notes->body, frame.size);
	weft_link_commit(&conn->link, frame, true);
	drop_first_note(conn);
	return true;
}

static void move_on(struct weft_op *op, bool acked)
{
	if (op->held)
		weft_op_stage(op, WEFT_AWAITING);
	else if (op->done < op->end)
		weft_op_stage(op, WEFT_BULK);
	else if (acked)
		weft_op_stage(op, WEFT_UNACKED);
	else if (!op->conn->link.open)
		weft_op_stage(op, WEFT_UNCONFIRMED);
	else
		weft_op_end(op, NULL);
}

static size_t write_stream(struct weft_conn *conn)
{
	struct weft_op *op = conn->ops[WEFT_WRITING];
	size_t size =
		weft_link_write_from(&conn->link, op->buffer.parts, op->buffer.count, op->done,
				     op->end, weft_min(conn->stream_end - op->done, SLICE_SIZE));

	op->done += size;
	if (op->done == conn->stream_end)
		move_on(op, conn->stream_acked);
	return size;
}

void weft_output_collect_loan(struct weft_conn *conn)
{
	if (conn->link.kind != WEFT_LINK_VERBS || !conn->ops[WEFT_WRITING] || conn->broken)
		return;
	write_stream(conn);
	weft_output_review(conn);
}

static void begin_stream(struct weft_op *op, size_t size, bool acked)
{
	op->conn->stream_end = op->done + size;
	op->conn->stream_acked = acked;
	weft_op_stage(op, WEFT_WRITING);
}

void weft_output_stream(struct weft_op *op, size_t size, bool acked)
{
	struct weft_conn *conn = op->conn;

	if (!size) {
		move_on(op, acked);
		return;
	}
	begin_stream(op, size, acked);
	write_stream(conn);
	if (conn->ops[WEFT_WRITING])
		weft_output_review(conn);
}

static bool start_slice(struct weft_conn *conn)
{
	struct weft_op *op = conn->ops[WEFT_BULK];
	struct weft_data_header header = {op->their_id, weft_min(op->end - op->done, SLICE_SIZE)};
	bool acked = op->role == WEFT_SENDING && op->done + header.size == op->end &&
		     weft_send_needs_ack(conn, op->flags);
	uint8_t *body = weft_link_reserve(&conn->link, sizeof(header));

	if (!body)
		return false;
	memcpy(body, &header, sizeof(header));
	weft_link_commit(&conn->link,
			 (struct weft_frame){sizeof(header), WEFT_DATA, acked ? WEFT_WANTS_ACK : 0},
			 true);
	begin_stream(op, header.size, acked);
	return true;
}

void weft_output_enqueue(struct weft_op *op)
{
	weft_op_stage(op, WEFT_BACKLOG);
	op->conn->waiting++;
	weft_output_review(op->conn);
}

static enum weft_start start_waiting(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	enum weft_start result =
		op->role == WEFT_SENDING ? weft_send_start(op) : weft_access_start(op);

	conn->waiting -= result == WEFT_STARTED;
	return result;
}

static bool start_next(struct weft_conn *conn)
{
	struct weft_op *parked = conn->ops[WEFT_PARKED], *op = conn->ops[WEFT_BACKLOG];

	if (conn->barrier)
		return false;
	if (parked && start_waiting(parked) == WEFT_STARTED)
		return true;
	if (!op || (parked && op->flags & FI_FENCE))
		return false;

	enum weft_start result =
		parked && op->role == WEFT_SENDING ? WEFT_NO_CREDIT : start_waiting(op);
	/* Nothing may pass a fence. */
	if (result == WEFT_NO_CREDIT && !(op->flags & FI_FENCE)) {
		weft_op_stage(op, WEFT_PARKED);
		return true;
	}
	return result == WEFT_STARTED;
}

/* The share of a call's work that it did, or 0 if nothing can be done. */
static size_t step(struct weft_conn *conn)
{
	if (conn->ops[WEFT_WRITING])
		return weft_steps_for(write_stream(conn));
	if (conn->notes)
		return write_note(conn);
	return start_next(conn) || (conn->ops[WEFT_BULK] && start_slice(conn));
}

bool weft_output_progress(struct weft_conn *conn)
{
	size_t steps = 0, more;

	while (steps < WEFT_STEPS_PER_CALL && weft_conn_is_alive(conn) && (more = step(conn)))
		steps += more;
	if (steps)
		weft_link_flush(&conn->link);

	bool copied = weft_share_has_work(conn) && weft_share_progress(conn);
	weft_output_review(conn);
	return steps || copied;
}

void weft_output_close(struct weft_conn *conn)
{
	while (conn->notes)
		drop_first_note(conn);
	set_busy(conn, false);
}
