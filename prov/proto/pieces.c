/* Claiming and copying pieces. */
#include "proto/pieces.h"

#include "link/shm/visit.h"
#include "link/shm/windows.h"

struct weft_span weft_pieces_claim(struct weft_op *op, uint32_t most)
{
	struct weft_copy *copy = &op->copy;
	uint32_t count = weft_min(most, copy->pieces - copy->front);

	if (!copy->shared) {
		copy->front += count;
		return (struct weft_span){copy->front - count, count};
	}

	struct weft_share *share = weft_share_of(op);
	union weft_claims old = {.word = atomic_load_explicit(&share->claims,
							      memory_order_relaxed)},
			  new;
	do {
		if (old.generation != copy->generation || old.front >= old.back ||
		    old.back > copy->pieces || (copy->leads && old.front != copy->front))
			return (struct weft_span){0};
		count = weft_min(most, old.back - old.front);
		new = old;
		if (copy->leads)
			new.front += count;
		else
			new.back -= count;
	} while (!atomic_compare_exchange_weak(&share->claims, &old.word, new.word));
	copy->front = new.front;
	return (struct weft_span){copy->leads ? old.front : new.back, count};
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

bool weft_pieces_copy(struct weft_op *op, struct weft_span span)
{
	struct weft_copy *copy = &op->copy;
	size_t offset = span.first * copy->piece;
	size_t end = weft_min(offset + span.count * copy->piece, copy->size);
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
