/* Claiming and copying pieces. */
#include "proto/share.h"

#include "link/shm/windows.h"
#include "proto/access.h"
#include "proto/receive.h"

/* Smaller copies are over before a helper could hear of them. */
#define LEAST_SHARED (16 * WEFT_KIB)
/* Large enough to amortise a system call, small enough that both sides end together. */
#define USUAL_PIECE (256 * WEFT_KIB)
#define PIECE_LIMIT UINT16_MAX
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

static void invite(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	struct weft_copy *copy = &op->copy;
	size_t parts_size = op->buffer.count * sizeof(struct iovec);

	if (copy->shared || copy->front || copy->size < LEAST_SHARED ||
	    conn->shares_used == (1U << WEFT_SHM_SHARES) - 1 || conn->notes ||
	    weft_shm_reader_lags(&conn->link.shm))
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

void weft_share_lead(struct weft_op *op, enum weft_direction direction, uint64_t window)
{
	/* In a stream the two sides can take whole messages in turn. */
	size_t part = op->conn->ops[WEFT_COPYING] ? op->end : (op->end + 1) / 2;
	size_t piece = op->end < LEAST_SHARED ? op->end : weft_min(part, USUAL_PIECE);

	op->copy = (struct weft_copy){.theirs = op->copy.theirs,
				      .size = op->end,
				      .leads = true,
				      .pushes = direction == WEFT_PUSH,
				      .window = window};
	cut(&op->copy, weft_align_up(weft_max(piece, op->end / PIECE_LIMIT + 1), WEFT_SHM_PAGE));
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

/* Each returns the work that it did, as bytes. */
static size_t help_once(struct weft_op *op)
{
	size_t piece = op->copy.piece;
	int index = claim(op, false);

	if (index < 0) {
		stop_helping(op);
		return 1;
	}

	struct weft_share *share = share_of(op);
	bool copied = copy_piece(op, index);
	if (!copied)
		atomic_store_explicit(&share->failed, 1, memory_order_relaxed);
	/* Release: the leader that counts the piece sees its bytes, or its failure. */
	atomic_fetch_add_explicit(&share->helped, 1, memory_order_release);
	weft_shm_notify(&op->conn->link.shm);
	if (!copied)
		stop_helping(op);
	return piece;
}

static size_t lead_once(struct weft_op *op)
{
	struct weft_conn *conn = op->conn;
	struct weft_copy *copy = &op->copy;
	int index = claim(op, copy->failed);

	if (index >= 0 && !copy->failed) {
		copy->failed = !copy_piece(op, index);
		return copy->piece;
	}
	if (copy->shared) {
		struct weft_share *share = share_of(op);

		if (atomic_load_explicit(&share->helped, memory_order_acquire) !=
		    copy->pieces - copy->front)
			return 0;
		copy->failed |= atomic_load_explicit(&share->failed, memory_order_relaxed);
		conn->shares_used &= ~(1U << copy->slot);
	}
	if (!copy->failed)
		conn->traffic.direct_bytes += copy->size;
	weft_buffer_fini(&copy->theirs);
	if (op->role == WEFT_RECEIVING)
		weft_receive_copied(op, !copy->failed);
	else
		weft_access_copied(op, !copy->failed);
	return 1;
}

static void invite_ahead(struct weft_op *op)
{
	for (int i = 0; op && i < WEFT_SHM_SHARES; i++, op = op->next) {
		if (op->copy.leads)
			invite(op);
	}
}

bool weft_share_progress(struct weft_conn *conn)
{
	struct weft_op *op, *next;
	size_t work = 0;

	DL_FOREACH_SAFE(conn->ops[WEFT_COPYING], op, next) {
		size_t more;

		invite_ahead(op);
		do {
			if (work >= BYTES_PER_CALL || conn->broken)
				return true;
			more = op->copy.leads ? lead_once(op) : help_once(op);
			work += more;
		} while (more && op->list == &conn->ops[WEFT_COPYING]);
	}
	return work;
}
