/* Planning a split copy, inviting its helper, and choosing what each side copies next. */
#include "proto/share.h"

#include "proto/access.h"
#include "proto/pieces.h"
#include "proto/receive.h"
#include "proto/relay.h"

#include <limits.h>

/* Below this, halving a copy saves less than it costs to agree on. */
#define LEAST_HALVED (24 * WEFT_KIB)
/* From here up, the second system call that halving takes matters little. */
#define MOST_IN_TURN (128 * WEFT_KIB)
/* Large enough to amortise a system call, small enough that both sides end together. */
#define USUAL_PIECE (256 * WEFT_KIB)
#define LOOKAHEAD (2 * WEFT_SHM_SHARES + 1)
#define BYTES_PER_CALL (2 * WEFT_MIB)

static void cut(struct weft_copy *copy, size_t piece)
{
	copy->piece = piece;
	copy->pieces = (copy->size + piece - 1) / piece;
}

static bool has_free_slot(const struct weft_conn *conn)
{
	return conn->shares_used != (1U << WEFT_SHM_SHARES) - 1;
}

static bool is_untouched(const struct weft_copy *copy)
{
	return !copy->shared && !copy->front;
}

static void invite(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	struct weft_copy *copy = &op->copy;
	size_t parts_size = op->buffer.count * sizeof(struct iovec);
	unsigned flags = 0;

	if (!is_untouched(copy) || !has_free_slot(conn))
		return;
	if (weft_relay_suits(op)) {
		flags = weft_relay_ask(op);
		cut(copy, WEFT_RELAYED_PIECE);
	} else if (!copy->wants_help || conn->notes || weft_shm_reader_lags(&conn->link.shm)) {
		return;
	}
	copy->slot = __builtin_ctz(~conn->shares_used);
	copy->generation = ++conn->share_generation;
	copy->shared = true;
	conn->shares_used |= 1U << copy->slot;

	struct weft_share *share = weft_share_of(op);
	const union weft_claims claims = {.back = copy->pieces, .generation = copy->generation};
	atomic_store_explicit(&share->helped, 0, memory_order_relaxed);
	atomic_store_explicit(&share->failed, 0, memory_order_relaxed);
	/* The invitation's frame publishes these. */
	atomic_store_explicit(&share->claims, claims.word, memory_order_relaxed);

	const struct weft_help help = {copy->size,	 copy->piece, op->their_id,
				       copy->generation, copy->slot,  op->buffer.count};
	bool is_access = op->role == WEFT_ACCESSING;
	size_t prefix = is_access ? weft_access_header_size(1) : 0;
	struct weft_frame frame = {prefix + sizeof(help) + parts_size,
				   is_access ? WEFT_HELP_ACCESS : WEFT_HELP, flags};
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

static bool is_sending(const struct weft_conn *conn)
{
	return conn->issued > conn->accesses;
}

/* A message that came before its receive also came before the send that the caller posts next. */
static bool is_exchange(const struct weft_op *op)
{
	const struct weft_conn *conn = op->conn;

	return is_sending(conn) ||
	       (conn->was_sending && op->role == WEFT_RECEIVING && !conn->batching);
}

void weft_share_lead(struct weft_op *op, enum weft_direction direction, uint64_t window)
{
	bool in_exchange = is_exchange(op);
	/* In an exchange, the peer has copies of its own. Waiting for one could cost our CPU. */
	bool alone = in_exchange || (op->end < 2 * USUAL_PIECE &&
				     weft_idle_is_crowded(&op->conn->station->engine->idle));
	bool in_turn = !alone && op->end < MOST_IN_TURN && follows_another_buffer(op);
	size_t piece = alone ? BYTES_PER_CALL : (op->conn->ops[WEFT_COPYING] ? 2 : 1) * USUAL_PIECE;
	size_t pieces = (op->end - 1) / piece + 1;

	if (!alone && !in_turn && op->end >= LEAST_HALVED)
		pieces = weft_align_up(pieces, 2);
	pieces = weft_min(pieces, WEFT_PIECE_LIMIT);
	op->copy = (struct weft_copy){.theirs = op->copy.theirs,
				      .size = op->end,
				      .leads = true,
				      .wants_help = in_turn || pieces > 1,
				      .pushes = direction == WEFT_PUSH,
				      .window = window};
	cut(&op->copy, weft_align_up((op->end - 1) / pieces + 1, WEFT_CACHE_LINE));
	weft_relay_note_start(op, in_exchange);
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
	bool relayed = op->role == WEFT_SENDING && body->flags & WEFT_RELAYED;
	bool well_formed = weft_link_is_local(link) &&
			   (!relayed || help->piece == WEFT_RELAYED_PIECE) &&
			   help->slot < WEFT_SHM_SHARES && help->part_count <= WEFT_IOV_LIMIT &&
			   body->size == help->part_count * sizeof(struct iovec) && help->piece &&
			   help->piece <= WEFT_MAX_MESSAGE_SIZE &&
			   help->size / help->piece <= WEFT_PIECE_LIMIT;

	weft_buffer_fini(&copy->theirs);
	*copy = (struct weft_copy){.size = help->size,
				   .generation = help->generation,
				   .slot = help->slot,
				   .pushes = direction == WEFT_PUSH,
				   .shared = true};
	if (well_formed && weft_buffer_copy(&copy->theirs, body->bytes, help->part_count) &&
	    weft_link_can_reach(link, copy->theirs.parts, copy->theirs.count)) {
		cut(copy, help->piece);
		if (relayed)
			weft_relay_accept(op, body->flags);
		else
			weft_op_stage(op, WEFT_COPYING);
		weft_output_review(op->conn);
	} else {
		stop_helping(op);
	}
	return well_formed ? WEFT_TAKEN : WEFT_MALFORMED;
}

static void help_with(struct weft_op *op, struct weft_span span)
{
	struct weft_share *share = weft_share_of(op);
	bool copied = weft_pieces_copy(op, span);

	if (!copied)
		atomic_store_explicit(&share->failed, 1, memory_order_relaxed);
	/* Release: the leader that counts the piece sees its bytes, or its failure. */
	atomic_fetch_add_explicit(&share->helped, span.count, memory_order_release);
	weft_shm_notify(&op->conn->link.shm);
	if (!copied)
		stop_helping(op);
}

/* Copies directly. Returns the work that it did, as bytes. */
static size_t take_pieces(struct weft_op *op)
{
	struct weft_copy *copy = &op->copy;
	uint32_t most = copy->relayed ? USUAL_PIECE / WEFT_RELAYED_PIECE : 1;
	struct weft_span span = weft_pieces_claim(op, copy->failed ? WEFT_PIECE_LIMIT : most);
	/* A relay may have resumed by the end of this, which only the next poll can show. */
	size_t work = copy->relayed ? BYTES_PER_CALL : copy->piece;

	if (!span.count || copy->failed) {
		copy->exhausted = true;
		if (!copy->leads)
			stop_helping(op);
		return 1;
	}
	copy->taken += span.count;
	if (copy->leads)
		copy->failed = !weft_pieces_copy(op, span);
	else
		help_with(op, span);
	return work;
}

/* Waiting for room counts as work, since it ends by the clock. */
static size_t relay_piece(struct weft_op *op)
{
	if (!weft_relay_has_room(op->conn))
		return weft_relay_is_draining(op->conn) ? BYTES_PER_CALL : take_pieces(op);

	struct weft_span span = weft_pieces_claim(op, 1);
	if (span.count)
		weft_relay_send(op, span.first);
	else
		stop_helping(op);
	return WEFT_RELAYED_PIECE;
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
	return (copy->exhausted || copy->relayed || !has_own_half_left(copy)) &&
	       atomic_load_explicit(&weft_share_of(op)->helped, memory_order_acquire) ==
		       copy->pieces - copy->front - copy->relayed_pieces;
}

static void finish(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	struct weft_copy *copy = &op->copy;

	if (copy->shared) {
		copy->failed |=
			atomic_load_explicit(&weft_share_of(op)->failed, memory_order_relaxed);
		conn->shares_used &= ~(1U << copy->slot);
	}
	if (!copy->failed)
		conn->link.direct_bytes += copy->size - copy->relayed_bytes;
	conn->was_sending = is_sending(conn);
	weft_relay_note_finish(op, conn->was_sending);
	weft_buffer_fini(&copy->theirs);
	if (op->role == WEFT_RECEIVING)
		weft_receive_copied(op, !copy->failed);
	else
		weft_access_copied(op, !copy->failed);
}

/*
 * Lower goes first. A side takes from the other's half only when it has nothing else to do, so that
 * a buffer in repeated use stays in the same two caches. A copy waits for a slot only if an earlier
 * one holds it, since later ones may get no turn before it.
 */
static unsigned rank_of(const struct weft_op *op, bool follows_holder)
{
	const struct weft_copy *copy = &op->copy;
	bool awaits_slot = follows_holder && is_untouched(copy) && !has_free_slot(op->conn) &&
			   (copy->wants_help || weft_relay_suits(op));

	if (copy->exhausted || awaits_slot)
		return UINT_MAX;
	return (copy->leads ? 0 : 2) + (copy->relayed || !has_own_half_left(copy));
}

/* Ends the copies that are over, and returns the one to work on next, if any. */
static struct weft_op *choose(struct weft_conn *conn, size_t *work)
{
	struct weft_op *op, *next, *best = NULL;
	unsigned best_rank = UINT_MAX, seen = 0;
	bool follows_holder = false;

	DL_FOREACH_SAFE(conn->ops[WEFT_COPYING], op, next) {
		if (op->copy.leads && is_over(op)) {
			finish(op);
			++*work;
			continue;
		}
		if (op->copy.leads)
			invite(op);

		unsigned rank = rank_of(op, follows_holder);
		follows_holder |= op->copy.leads && op->copy.shared;
		if (op->copy.relayed && weft_relay_is_fed(conn)) {
			/* This wait ends by the clock, so the caller must not sleep. */
			++*work;
		} else if (rank < best_rank) {
			best = op;
			best_rank = rank;
		}
		if (++seen == LOOKAHEAD)
			break;
	}
	return best;
}

bool weft_share_progress(struct weft_conn *conn)
{
	struct weft_op *op;
	size_t work = 0, relayed = 0;

	while (!conn->broken && (op = choose(conn, &work)) && work < BYTES_PER_CALL)
		work += take_pieces(op);
	while (!conn->broken && conn->ops[WEFT_RELAYING] && relayed < BYTES_PER_CALL)
		relayed += relay_piece(conn->ops[WEFT_RELAYING]);
	return work || relayed;
}
