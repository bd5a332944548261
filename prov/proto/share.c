/* Claiming and copying pieces. */
#include "proto/share.h"

#include "link/shm/windows.h"
#include "proto/access.h"
#include "proto/receive.h"

#include <limits.h>

/* Below this, halving a copy saves less than it costs to agree on. */
#define LEAST_HALVED (24 * WEFT_KIB)
/* From here up, the second system call that halving takes matters little. */
#define MOST_IN_TURN (128 * WEFT_KIB)
/* Large enough to amortise a system call, small enough that both sides end together. */
#define USUAL_PIECE (256 * WEFT_KIB)
#define PIECE_LIMIT UINT16_MAX
#define LOOKAHEAD (2 * WEFT_SHM_SHARES + 1)
#define BYTES_PER_CALL (2 * WEFT_MIB)

/* The word that both sides change. The generation keeps a late helper out of the slot's next use.
 */
union claims {
	struct {
		uint16_t front, back; /* The pieces from `front` to before `back` are unclaimed. */
		uint32_t generation;
	};
	uint64_t word;
};

static struct weft_share *share_of(const struct weft_op *op)
{
	struct weft_shm_link *shm = &op->conn->link.shm;

	return &(op->copy.leads ? shm->out.lane : shm->in.lane)->shares[op->copy.slot];
}

/* The piece that this side now owns, or -1. With `all`, it takes the rest as well. */
static int claim(struct weft_op *op, bool all)
{
	struct weft_copy *copy = &op->copy;

	if (!copy->shared)
		return copy->front < copy->pieces && !all ? (int)copy->front++ : -1;

	struct weft_share *share = share_of(op);
	union claims old = {.word = atomic_load_explicit(&share->claims, memory_order_relaxed)},
		     new;
	do {
		if (old.generation != copy->generation || old.front >= old.back ||
		    old.back > copy->pieces || (copy->leads && old.front != copy->front))
			return -1;
		new = old;
		if (copy->leads)
			new.front = all ? old.back : old.front + 1;
		else
			new.back--;
	} while (!atomic_compare_exchange_weak(&share->claims, &old.word, new.word));
	copy->front = new.front;
	return copy->leads ? old.front : new.back;
}

static bool enter(struct weft_op *op)
{
	struct weft_link *link = &op->conn->link;
	struct weft_window window;

	if (op->copy.window)
		return weft_link_enter_window(link, op->tag, &window) &&
		       window.serial == op->copy.window;
	return !op->copy.pushes || weft_link_enter(link, WEFT_VISIT_BUFFER);
}

static bool copy_piece(struct weft_op *op, size_t index)
{
	struct weft_copy *copy = &op->copy;
	size_t offset = index * copy->piece, end = weft_min(offset + copy->piece, copy->size);
	bool copied = enter(op);

	while (copied && offset < end) {
		struct weft_iov ours, theirs;
		size_t size = weft_iov_slice(&theirs, copy->theirs.parts, copy->theirs.count,
					     offset, end - offset);

		size = weft_iov_slice(&ours, op->buffer.parts, op->buffer.count, offset, size);
		copied = size && weft_link_copy(&op->conn->link, &ours, &theirs,
						copy->pushes ? WEFT_PUSH : WEFT_PULL);
		offset += size;
	}
	weft_link_leave(&op->conn->link);
	return copied;
}

static void cut(struct weft_copy *copy, size_t piece)
{
	copy->piece = piece;
	copy->pieces = (copy->size + piece - 1) / piece;
}

static bool has_free_slot(const struct weft_conn *conn)
{
	return conn->shares_used != (1U << WEFT_SHM_SHARES) - 1;
}

static void invite(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	struct weft_copy *copy = &op->copy;
	size_t parts_size = op->buffer.count * sizeof(struct iovec);

	if (copy->shared || copy->front || !copy->wants_help || !has_free_slot(conn) ||
	    conn->notes || weft_shm_reader_lags(&conn->link.shm))
		return;
	copy->slot = __builtin_ctz(~conn->shares_used);
	copy->generation = ++conn->share_generation;
	copy->shared = true;
	conn->shares_used |= 1U << copy->slot;

	struct weft_share *share = share_of(op);
	const union claims claims = {.back = copy->pieces, .generation = copy->generation};
	atomic_store_explicit(&share->helped, 0, memory_order_relaxed);
	atomic_store_explicit(&share->failed, 0, memory_order_relaxed);
	/* The invitation's frame publishes these. */
	atomic_store_explicit(&share->claims, claims.word, memory_order_relaxed);

	const struct weft_help help = {copy->size,	 copy->piece, op->their_id,
				       copy->generation, copy->slot,  op->buffer.count};
	bool is_access = op->role == WEFT_ACCESSING;
	size_t prefix = is_access ? weft_access_header_size(1) : 0;
	struct weft_frame frame = {prefix + sizeof(help) + parts_size,
				   is_access ? WEFT_HELP_ACCESS : WEFT_HELP, 0};
	uint8_t *body = weft_note_begin(conn, frame.size);

	if (!body)
		return;
	if (is_access)
		frame.flags = weft_access_pack(&op->saved->access, 0, op->target, body);
	memcpy(body + prefix, &help, sizeof(help));
	memcpy(body + prefix + sizeof(help), op->buffer.parts, parts_size);
	weft_note_end(conn, frame);
}

/* In a stream into several buffers, the two sides can take whole messages in turn. */
static bool follows_another_buffer(const struct weft_op *op)
{
	const struct weft_op *copying = op->conn->ops[WEFT_COPYING];

	return copying && copying->prev->buffer.parts->iov_base != op->buffer.parts->iov_base;
}

void weft_share_lead(struct weft_op *op, enum weft_direction direction, uint64_t window)
{
	/* A peer that we are sending to has copies of its own. Waiting for one could cost our CPU.
	 */
	bool alone = op->conn->issued > op->conn->accesses ||
		     (op->end < 2 * USUAL_PIECE &&
		      weft_idle_is_crowded(&op->conn->station->engine->idle));
	bool in_turn = !alone && op->end < MOST_IN_TURN && follows_another_buffer(op);
	size_t piece = alone ? BYTES_PER_CALL : (op->conn->ops[WEFT_COPYING] ? 2 : 1) * USUAL_PIECE;
	size_t pieces = (op->end - 1) / piece + 1;

	if (!alone && !in_turn && op->end >= LEAST_HALVED)
		pieces = weft_align_up(pieces, 2);
	pieces = weft_min(pieces, PIECE_LIMIT);
	op->copy = (struct weft_copy){.theirs = op->copy.theirs,
				      .size = op->end,
				      .leads = true,
				      .wants_help = in_turn || pieces > 1,
				      .pushes = direction == WEFT_PUSH,
				      .window = window};
	cut(&op->copy, weft_align_up((op->end - 1) / pieces + 1, WEFT_CACHE_LINE));
	weft_op_stage(op, WEFT_COPYING);
	invite(op);
	weft_output_review(op->conn);
}

static void stop_helping(struct weft_op *op)
{
	if (op->role == WEFT_SENDING)
		weft_op_stage(op, WEFT_AWAITING);
	else
		weft_op_end(op, NULL);
}

enum weft_verdict weft_share_help(struct weft_op *op, const struct weft_help *help,
				  struct weft_body *body, enum weft_direction direction)
{
	struct weft_link *link = &op->conn->link;
	struct weft_copy *copy = &op->copy;
	bool well_formed = weft_link_is_local(link) && help->slot < WEFT_SHM_SHARES &&
			   help->part_count <= WEFT_IOV_LIMIT &&
			   body->size == help->part_count * sizeof(struct iovec) && help->piece &&
			   help->piece <= WEFT_MAX_MESSAGE_SIZE &&
			   help->size / help->piece <= PIECE_LIMIT;

	weft_buffer_fini(&copy->theirs);
	*copy = (struct weft_copy){.size = help->size,
				   .generation = help->generation,
				   .slot = help->slot,
				   .pushes = direction == WEFT_PUSH,
				   .shared = true};
	if (well_formed && weft_buffer_copy(&copy->theirs, body->bytes, help->part_count) &&
	    weft_link_can_reach(link, copy->theirs.parts, copy->theirs.count)) {
		cut(copy, help->piece);
		weft_op_stage(op, WEFT_COPYING);
		weft_output_review(op->conn);
	} else {
		stop_helping(op);
	}
	return well_formed ? WEFT_TAKEN : WEFT_MALFORMED;
}

static void help_with(struct weft_op *op, size_t index)
{
	struct weft_share *share = share_of(op);
	bool copied = copy_piece(op, index);

	if (!copied)
		atomic_store_explicit(&share->failed, 1, memory_order_relaxed);
	/* Release: the leader that counts the piece sees its bytes, or its failure. */
	atomic_fetch_add_explicit(&share->helped, 1, memory_order_release);
	weft_shm_notify(&op->conn->link.shm);
	if (!copied)
		stop_helping(op);
}

/* Returns the work that it did, as bytes. */
static size_t take_piece(struct weft_op *op)
{
	struct weft_copy *copy = &op->copy;
	size_t piece = copy->piece;
	int index = claim(op, copy->failed);

	if (index < 0 || copy->failed) {
		copy->exhausted = true;
		if (!copy->leads)
			stop_helping(op);
		return 1;
	}
	copy->taken++;
	if (copy->leads)
		copy->failed = !copy_piece(op, index);
	else
		help_with(op, index);
	return piece;
}

static bool has_own_half_left(const struct weft_copy *copy)
{
	return !copy->shared || copy->taken < (copy->pieces + copy->leads) / 2;
}

/* For a leader: no piece is unclaimed or still being copied. It acquires what help_with did. */
static bool is_over(const struct weft_op *op)
{
	const struct weft_copy *copy = &op->copy;

	if (!copy->shared)
		return copy->exhausted || copy->front == copy->pieces;
	return (copy->exhausted || !has_own_half_left(copy)) &&
	       atomic_load_explicit(&share_of(op)->helped, memory_order_acquire) ==
		       copy->pieces - copy->front;
}

static void finish(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	struct weft_copy *copy = &op->copy;

	if (copy->shared) {
		copy->failed |= atomic_load_explicit(&share_of(op)->failed, memory_order_relaxed);
		conn->shares_used &= ~(1U << copy->slot);
	}
	if (!copy->failed)
		conn->link.direct_bytes += copy->size;
	weft_buffer_fini(&copy->theirs);
	if (op->role == WEFT_RECEIVING)
		weft_receive_copied(op, !copy->failed);
	else
		weft_access_copied(op, !copy->failed);
}

/*
 * Lower goes first. A side takes from the other's half only when it has nothing else to do, so that
 * a buffer in repeated use stays in the same two caches.
 */
static unsigned rank_of(const struct weft_op *op)
{
	const struct weft_copy *copy = &op->copy;
	bool awaits_slot =
		!copy->shared && !copy->front && copy->wants_help && !has_free_slot(op->conn);

	if (copy->exhausted || awaits_slot)
		return UINT_MAX;
	return (copy->leads ? 0 : 2) + !has_own_half_left(copy);
}

/* Ends the copies that are over, and returns the one to work on next, if any. */
static struct weft_op *choose(struct weft_conn *conn, size_t *work)
{
	struct weft_op *op, *next, *best = NULL;
	unsigned best_rank = UINT_MAX, seen = 0;

	DL_FOREACH_SAFE(conn->ops[WEFT_COPYING], op, next) {
		if (op->copy.leads && is_over(op)) {
			finish(op);
			++*work;
			continue;
		}
		if (op->copy.leads)
			invite(op);
		if (rank_of(op) < best_rank) {
			best = op;
			best_rank = rank_of(op);
		}
		if (++seen == LOOKAHEAD)
			break;
	}
	return best;
}

bool weft_share_progress(struct weft_conn *conn)
{
	struct weft_op *op;
	size_t work = 0;

	while (!conn->broken && (op = choose(conn, &work)) && work < BYTES_PER_CALL)
		work += take_piece(op);
	return work;
}
