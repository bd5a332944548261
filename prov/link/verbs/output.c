/*
 * A lone frame is sent at once. A burst is gathered into one message, which leaves when it is full,
 * at the owner's next poll, or else by the service thread. Long pieces are lent, not copied.
 */
#include "link/verbs/pair.h"

#include <utlist.h>

/* More messages than this with no poll between them are a burst. */
#define BURST_LENGTH 2
#define FLUSH_DELAY (750 * WEFT_MICROSECOND)

void weft_pair_set_dirty(struct weft_verbs_pair *pair, bool dirty)
{
	if (dirty && !pair->dirty_prev) {
		DL_APPEND2(pair->hub->dirty, pair, dirty_prev, dirty_next);
	} else if (!dirty && pair->dirty_prev) {
		DL_DELETE2(pair->hub->dirty, pair, dirty_prev, dirty_next);
		pair->dirty_prev = NULL;
	}
}

static struct weft_slot *begin_message(struct weft_verbs_pair *pair)
{
	struct weft_slot *slot =
		weft_pair_has_room(pair) ? weft_slots_get(&pair->hub->send_slots) : NULL;

	if (slot)
		slot->end = sizeof(struct weft_verbs_header);
	return slot;
}

static void send_message(struct weft_verbs_pair *pair, struct weft_slot *slot)
{
	bool answers = pair->header.flags & WEFT_VERBS_ANSWERS;
	/* The next offer waits for this one to complete, and should not need a probe for that. */
	unsigned signal = pair->header.flags & WEFT_VERBS_OFFERS ? IBV_SEND_SIGNALED : 0;
	bool is_inline = slot->end <= pair->inline_limit;
	bool matters = answers || slot->end > sizeof(pair->header);

	memcpy(slot->bytes, &pair->header, sizeof(pair->header));
	pair->unread -= pair->header.credits;
	pair->header = (struct weft_verbs_header){0};
	weft_pair_post(
		pair,
		&(struct ibv_send_wr){
			.sg_list = &(struct ibv_sge){(uintptr_t)slot->bytes, slot->end, slot->lkey},
			.num_sge = 1,
			.opcode = answers ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND,
			.send_flags = signal | (is_inline ? IBV_SEND_INLINE : 0),
			.invalidate_rkey = answers ? pair->answered_key : 0},
		(struct weft_verbs_request){is_inline ? NULL : slot, matters ? slot->end : 0});
	if (is_inline)
		weft_slots_put(&pair->hub->send_slots, slot);
}

void weft_pair_flush(struct weft_verbs_pair *pair)
{
	struct weft_slot *slot = pair->filling ? pair->filling : begin_message(pair);

	pair->filling = NULL;
	if (slot)
		send_message(pair, slot);
	weft_pair_set_dirty(pair, !slot && !pair->error);
}

bool weft_pair_fill(struct weft_verbs_pair *pair, size_t size)
{
	if (pair->filling && size > WEFT_VERBS_BYTES_END - pair->filling->end)
		weft_pair_flush(pair);
	if (!pair->filling && pair->credits) {
		pair->filling = begin_message(pair);
		pair->credits -= pair->filling != NULL;
	}
	return pair->filling && !pair->error;
}

/* Ends the owner's turn at the lock, and sees that what it wrote will be sent. */
static void finish(struct weft_verbs_pair *pair)
{
	struct weft_verbs_hub *hub = pair->hub;

	pair->burst = pair->burst_poll == hub->polls ? pair->burst + 1 : 1;
	pair->burst_poll = hub->polls;
	if (pair->filling &&
	    (pair->burst <= BURST_LENGTH || pair->filling->end > WEFT_FRAME_LIMIT)) {
		weft_pair_flush(pair);
	} else if (pair->filling) {
		weft_pair_set_dirty(pair, true);
		if (!hub->flush_due)
			weft_timer_start(&hub->flush_timer, FLUSH_DELAY);
		hub->flush_due = true;
	}
	weft_pair_unlock(pair);
}

uint8_t *weft_verbs_reserve(struct weft_link *link, size_t size)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);

	if (weft_pair_fill(pair, WEFT_FRAME_HEADER + size))
		return pair->filling->bytes + pair->filling->end + WEFT_FRAME_HEADER;
	weft_pair_unlock(pair);
	return NULL;
}

void weft_verbs_commit(struct weft_link *link, struct weft_frame frame, bool more)
{
	struct weft_verbs_pair *pair = link->verbs;

	weft_frame_store(pair->filling->bytes + pair->filling->end, frame);
	pair->filling->end += WEFT_FRAME_HEADER + frame.size;
	if (more)
		weft_pair_unlock(pair);
	else
		finish(pair);
}

void weft_verbs_flush(struct weft_link *link)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);

	if (pair->filling)
		weft_pair_flush(pair);
	weft_pair_unlock(pair);
}

static size_t copy_out(struct weft_link *link, const struct iovec *parts, size_t count, size_t size)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);
	size_t done = 0;

	while (done < size && weft_pair_fill(pair, 1)) {
		struct weft_slot *slot = pair->filling;
		size_t piece = weft_min(size - done, WEFT_VERBS_BYTES_END - slot->end);

		weft_iov_gather(slot->bytes + slot->end, parts, count, done, piece);
		slot->end += piece;
		done += piece;
	}
	finish(pair);
	return done;
}

/* Opens the window on just these bytes, and tells the peer. */
static void offer(struct weft_verbs_pair *pair, const void *bytes)
{
	struct weft_verbs_loan *loan = &pair->loan;
	struct weft_verbs_offer offer = {(uintptr_t)bytes, ibv_inc_rkey(pair->window->rkey),
					 loan->size};

	weft_pair_post(
		pair,
		&(struct ibv_send_wr){.opcode = IBV_WR_BIND_MW,
				      .bind_mw = {pair->window,
						  offer.key,
						  {weft_verbs_mr(loan->pinned), offer.address,
						   offer.size, IBV_ACCESS_REMOTE_READ}}},
		(struct weft_verbs_request){0});
	/* For this type of window, the library leaves that to us. */
	pair->window->rkey = offer.key;
	loan->state = WEFT_OFFERED;
	memcpy(pair->filling->bytes + pair->filling->end, &offer, sizeof(offer));
	pair->filling->end += sizeof(offer);
	pair->header.flags |= WEFT_VERBS_OFFERS;
}

/*
 * When Soft-RoCE resends a message, it repeats the binds queued behind it. The second bind fails,
 * and the pair then stops without an error.
 */
static bool has_drained(struct weft_verbs_pair *pair)
{
	if (pair->retired == pair->posted)
		return true;
	if (pair->filling)
		weft_pair_flush(pair);
	weft_pair_hasten(pair);
	return false;
}

/* False while the peer has yet to answer. */
static bool advance_loan(struct weft_link *link, const void *bytes)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);
	bool answered = pair->loan.state == WEFT_ANSWERED;

	if (answered)
		pair->loan.state = WEFT_UNOFFERED;
	else if (pair->loan.state == WEFT_UNOFFERED && has_drained(pair) && weft_pair_fill(pair, 0))
		offer(pair, bytes);
	if (pair->filling)
		weft_pair_flush(pair);
	weft_pair_unlock(pair);
	return answered;
}

static bool has_taken_some(struct weft_link *link)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);
	bool taken = pair->loan.state == WEFT_ANSWERED && pair->loan.taken;

	weft_pair_unlock(pair);
	return taken;
}

size_t weft_verbs_lend(struct weft_link *link, const struct weft_iov *rest, size_t size)
{
	struct weft_verbs_pair *pair = link->verbs;
	struct weft_verbs_device *device = pair->hub->device;
	struct weft_verbs_loan *loan = &pair->loan;
	size_t first =
		weft_min(weft_min(size, rest->parts->iov_len), pair->hub->choice.port.max_msg_sz);

	if (link->ended && !(loan->pinned && has_taken_some(link)))
		return 0;
	if (!pair->window || (size <= WEFT_VERBS_COPY_LIMIT && !loan->pinned && !loan->declined))
		return copy_out(link, rest->parts, rest->count, size);
	if (!loan->pinned && !loan->declined) {
		if (first > WEFT_VERBS_COPY_LIMIT)
			loan->pinned = weft_verbs_pin(device, rest->parts, first);
		loan->size = loan->declined = first;
	}
	if (loan->pinned) {
		if (!advance_loan(link, rest->parts->iov_base))
			return 0;
		weft_verbs_unpin(device, &loan->pinned);
		loan->declined -= loan->taken;
		link->direct_bytes += loan->taken;
		if (loan->taken)
			return loan->taken;
	}
	size = copy_out(link, rest->parts, rest->count, loan->declined);
	loan->declined -= size;
	return size;
}
