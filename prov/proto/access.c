/*
 * Accesses to one peer take effect in order: frames are served in order, and a direct access starts
 * only when all earlier ones have ended.
 */
#include "proto/access.h"

#include "proto/sender.h"
#include "proto/share.h"

#define REPEATS_PER_POLL 1024
#define MOST_STREAMED (128 * WEFT_KIB)

static void issue(struct weft_op *op)
{
	weft_output_issue(op);
	op->conn->accesses++;
	op->conn->replies += !!(op->flags & FI_READ);
}

static void withdraw(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;

	if (op->issued) {
		conn->accesses--;
		conn->replies -= !!(op->flags & FI_READ);
	}
	if (!conn->accesses && !conn->broken)
		weft_link_entrust(&conn->link, false);
	if (conn->barrier == op)
		conn->barrier = NULL;
	weft_output_retire(op);
}

void weft_access_acknowledged(struct weft_op *op, const struct weft_fault *fault)
{
	if (!op->repeats) {
		weft_op_end(op, fault);
		return;
	}
	op->repeats--;
	weft_sender_report(op, fault);
}

void weft_access_end(struct weft_op *op, const struct weft_fault *fault)
{
	for (weft_sender_report(op, fault); op->repeats; op->repeats--)
		weft_sender_report(op, fault);
	withdraw(op);
	free(op->saved);
	op->saved = NULL;
}

static void deny(struct weft_op *op, enum weft_denial denial)
{
	static const char *const causes[WEFT_DENIALS] = {
		[WEFT_WRONG_KEY] = "it has no region with that key",
		[WEFT_WRONG_RANGE] = "the range is not within the region with that key",
		[WEFT_WRONG_RIGHT] = "the region with that key does not allow this access",
	};

	weft_access_acknowledged(
		op, &(struct weft_fault){FI_EACCES, causes[denial], op->conn->peer, 0});
}

/* False if the link is full. `streamed` bytes of the operands must follow. */
WEFT_INLINE bool write_frame(struct weft_conn *conn, const struct weft_access *access, uint32_t id,
			     size_t target, size_t streamed)
{
	size_t packed = weft_operand_size(access->form, access->operation, access->size) - streamed;
	size_t header_size = weft_access_header_size(access->range_count);
	struct weft_frame frame = {header_size +
					   (access->form & WEFT_COMPARES ? 2 * packed : packed),
				   access->form ? WEFT_READ : WEFT_WRITE, 0};
	uint8_t *body = weft_link_reserve(&conn->link, frame.size);

	if (!body)
		return false;
	if (access->form & WEFT_IS_ATOMIC)
		frame.kind = WEFT_ATOMIC;
	weft_count_access(conn, access);
	if (packed)
		weft_link_pack(&conn->link, body + header_size, access->operands.parts,
			       access->operands.count, packed);
	if (access->form & WEFT_COMPARES)
		weft_link_pack(&conn->link, body + header_size + packed, access->compares.parts,
			       access->compares.count, packed);
	frame.flags = weft_access_pack(access, id, target, body);
	weft_link_commit(&conn->link, frame, streamed);
	return true;
}

static enum weft_start start_frames(struct weft_op *op, const struct weft_access *access)
{
	struct weft_conn *conn = op->conn;
	bool fetches = access->form & WEFT_FETCHES;
	size_t streamed = !fetches && access->size > WEFT_SHORT_LIMIT ? access->size : 0;

	weft_link_entrust(&conn->link, true);
	if (conn->ops[WEFT_WRITING] || conn->notes ||
	    (fetches && conn->replies == WEFT_REPLY_LIMIT) ||
	    !write_frame(conn, access, op->pooled.id, op->target, streamed))
		return WEFT_BLOCKED;
	issue(op);
	op->end = fetches ? access->size : streamed;
	if (streamed)
		weft_output_stream(op, streamed, true);
	else
		weft_op_stage(op, fetches ? WEFT_AWAITING : WEFT_UNACKED);
	return WEFT_STARTED;
}

static enum weft_start start_share(struct weft_op *op, const struct weft_direct *direct)
{
	const struct weft_access *access = &op->saved->access;
	struct iovec theirs = {(uint8_t *)(uintptr_t)direct->address, access->size};

	if (!weft_link_can_reach(&op->conn->link, &theirs, 1)) {
		op->saved->by_frames = true;
		return start_frames(op, access);
	}
	weft_link_entrust(&op->conn->link, true);
	issue(op);
	op->conn->barrier = op;
	op->tag = access->ranges->key;
	op->end = access->size;
	op->saved->noticed = direct->noticed;
	weft_buffer_point(&op->copy.theirs, theirs);
	weft_share_lead(op, access->form & WEFT_FETCHES ? WEFT_PULL : WEFT_PUSH, direct->serial);
	return WEFT_STARTED;
}

void weft_access_copied(struct weft_op *op, bool copied)
{
	struct weft_conn *conn = op->conn;

	conn->was_helped = copied && op->copy.taken < op->copy.pieces;
	if (copied) {
		weft_count_access(conn, &op->saved->access);
		if (op->saved->noticed)
			weft_direct_notice(conn, &op->saved->access);
		weft_op_end(op, NULL);
		return;
	}
	/* The target will serve it, or say what is wrong with it. */
	withdraw(op);
	op->saved->by_frames = true;
	weft_op_unlist(op);
	op->list = &conn->ops[WEFT_BACKLOG];
	DL_PREPEND(*op->list, op);
	conn->waiting++;
}

static bool could_be_shared(const struct weft_op *op, const struct weft_access *access)
{
	return access->size >= WEFT_LARGE_ACCESS && access->range_count == 1 &&
	       weft_link_is_local(&op->conn->link) && op->conn->link.shm.access != WEFT_SHM_DENIED;
}

/*
 * Split copies go one at a time, so a stream of short ones is slower than the ring. A peer that
 * helped with the last is polling, and will serve frames, unless that was its progress thread.
 */
static bool joins_stream(const struct weft_conn *conn, const struct weft_access *access)
{
	return access->size <= MOST_STREAMED && conn->was_helped &&
	       (conn->accesses || conn->waiting > 1) && !weft_link_heap_count(&conn->link) &&
	       !conn->link.shm.in.pool->unattended;
}

static enum weft_start start(struct weft_op *op, const struct weft_access *access)
{
	struct weft_conn *conn = op->conn;
	struct weft_direct direct;

	/* A local peer's windows show once the link is open, and it may never poll for a frame. */
	if (weft_output_is_fenced(conn, op->flags) ||
	    (!conn->link.open && weft_link_is_local(&conn->link)))
		return WEFT_BLOCKED;
	if ((op->saved && op->saved->by_frames) ||
	    (could_be_shared(op, access) && joins_stream(conn, access)))
		return start_frames(op, access);
	if (conn->accesses)
		return could_be_shared(op, access) ? WEFT_BLOCKED : start_frames(op, access);

	switch (weft_direct(conn, access, &direct)) {
	case WEFT_WAS_DIRECT:
		issue(op);
		weft_op_end(op, NULL);
		return WEFT_STARTED;
	case WEFT_WAS_DENIED:
		issue(op);
		deny(op, direct.denial);
		return WEFT_STARTED;
	case WEFT_BY_FRAMES:
		return start_frames(op, access);
	case WEFT_BY_SHARE:
		op->saved = op->saved ?: weft_access_save(access);
		return op->saved ? start_share(op, &direct) : start_frames(op, access);
	default:
		return WEFT_BLOCKED;
	}
}

enum weft_start weft_access_start(struct weft_op *op)
{
	weft_assume(op->saved);
	return start(op, &op->saved->access);
}

static int submit(struct weft_sender *sender, struct weft_op *op, const struct weft_access *access)
{
	struct weft_conn *conn = op->conn;
	bool is_next = !conn->barrier && !conn->ops[WEFT_BACKLOG] &&
		       !(conn->ops[WEFT_PARKED] && op->flags & FI_FENCE);

	if (is_next && start(op, access) == WEFT_STARTED)
		return 0;
	if (conn->waiting >= sender->backlog_limit)
		return -FI_EAGAIN;
	op->saved = op->saved ?: weft_access_save(access);
	if (!op->saved)
		return -FI_EAGAIN;
	weft_output_enqueue(op);
	/* A caller that only injects would otherwise never drive the backlog. */
	weft_station_progress(sender->station);
	return 0;
}

/* A run of like injections needs only one operation, which counts them. */
static bool repeat_last(struct weft_sender *sender, struct weft_conn *conn,
			const struct weft_access *access)
{
	struct weft_op *last =
		conn && conn->ops[WEFT_UNACKED] ? conn->ops[WEFT_UNACKED]->prev : NULL;

	if (!last || last->flags != access->flags || last->outlet != &sender->outlet ||
	    last->context != access->context || last->repeats == UINT32_MAX ||
	    !write_frame(conn, access, 0, 0, 0))
		return false;
	/* Otherwise the target would have to keep its acknowledgements without end. */
	if (!(++last->repeats % REPEATS_PER_POLL))
		weft_station_progress(sender->station);
	return true;
}

ssize_t weft_access_miss(struct weft_sender *sender, struct weft_conn *conn,
			 const struct weft_access *access)
{
	if ((access->flags & (FI_INJECT | FI_COMPLETION | FI_FENCE | FI_TRIGGER)) == FI_INJECT &&
	    repeat_last(sender, conn, access))
		return 0;

	struct weft_parts buffer = weft_access_buffer(access);
	struct weft_op *op;
	int ret = weft_sender_begin(sender, conn, WEFT_ACCESSING, access->to, access->size, &op);

	if (ret)
		return ret;
	op->flags = access->flags;
	op->context = access->context;
	ret = weft_buffer_init(&op->buffer, buffer.parts, buffer.count) ? submit(sender, op, access)
									: -FI_EAGAIN;
	if (ret)
		weft_sender_undo(sender, op);
	return ret;
}

enum weft_verdict weft_take_nak(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_op *op = conn->ops[WEFT_UNACKED];
	uint32_t denial;

	if (!weft_body_take(body, &denial) || !denial || denial >= WEFT_DENIALS || !op)
		return WEFT_MALFORMED;
	deny(op, denial);
	return WEFT_TAKEN;
}

enum weft_verdict weft_take_reply(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_reply reply;
	struct weft_op *op = weft_body_take(body, &reply) ? weft_op_named(conn, reply.id) : NULL;

	if (!op || op->role != WEFT_ACCESSING || !weft_op_is_in(op, WEFT_AWAITING) ||
	    reply.denial >= WEFT_DENIALS || body->size != (reply.denial ? 0 : op->size))
		return WEFT_MALFORMED;
	if (reply.denial) {
		deny(op, reply.denial);
	} else {
		weft_buffer_fill(&op->buffer, body->bytes, body->size);
		weft_op_end(op, NULL);
	}
	return WEFT_TAKEN;
}
