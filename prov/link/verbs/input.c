/* Messages wait in their slots until the owner has read them; offers are fetched or declined. */
#include "link/verbs/pair.h"

#include <utlist.h>

static bool refuse(struct weft_verbs_pair *pair)
{
	weft_pair_fail(pair, FI_EIO, "it sent a malformed message");
	return false;
}

static bool take_answer(struct weft_verbs_pair *pair, uint32_t taken,
			const struct ibv_wc *completion)
{
	struct weft_verbs_loan *loan = &pair->loan;

	/* The device must have closed the window. Soft-RoCE names the key without WITH_INV. */
	if (loan->state != WEFT_OFFERED || taken > loan->size ||
	    completion->wc_flags & IBV_WC_WITH_IMM ||
	    completion->invalidated_rkey != pair->window->rkey)
		return false;
	loan->taken = taken;
	loan->state = WEFT_ANSWERED;
	return true;
}

bool weft_pair_arrive(struct weft_verbs_pair *pair, struct weft_slot *slot,
		      const struct ibv_wc *completion)
{
	struct weft_verbs_header header;

	memcpy(&header, slot->bytes, sizeof(header));
	slot->offers = header.flags & WEFT_VERBS_OFFERS;
	slot->start = sizeof(header);

	uint32_t trailer = slot->offers ? sizeof(struct weft_verbs_offer) : 0;
	if (pair->error || completion->opcode != IBV_WC_RECV ||
	    completion->byte_len < sizeof(header) + trailer ||
	    pair->credits + header.credits > WEFT_VERBS_CREDITS ||
	    (header.flags & WEFT_VERBS_ANSWERS && !take_answer(pair, header.taken, completion)))
		return refuse(pair);
	pair->credits += header.credits;
	if (completion->byte_len == sizeof(header))
		return false;
	if (++pair->unread > WEFT_VERBS_CREDITS)
		return refuse(pair);
	slot->end = completion->byte_len - trailer;
	DL_APPEND(pair->inbox, slot);
	weft_pair_stir(pair);
	return true;
}

/* Under the lock. */
static void finish_message(struct weft_verbs_pair *pair)
{
	weft_slots_put(&pair->hub->receive_slots, pair->reading);
	pair->reading = NULL;
	if (++pair->header.credits >= WEFT_VERBS_CREDITS / 2 || pair->header.flags)
		weft_pair_flush(pair);
}

/* The message that has unread bytes or an unanswered offer, or NULL. */
static struct weft_slot *current(struct weft_link *link)
{
	struct weft_verbs_pair *pair = link->verbs;
	struct weft_slot *slot = pair->reading;

	if (slot && (slot->start < slot->end || slot->offers))
		return pair->garbled ? NULL : slot;
	weft_pair_lock(link);
	if (slot)
		finish_message(pair);
	slot = pair->reading = pair->inbox;
	if (slot)
		DL_DELETE(pair->inbox, slot);

	int error = pair->error;
	weft_pair_unlock(pair);
	if (!slot && error)
		weft_link_end(link, error, pair->cause);
	if (!slot && !link->ended)
		weft_port_deactivate(link);
	return slot;
}

static void garble(struct weft_link *link)
{
	link->verbs->garbled = true;
	weft_link_end(link, FI_EIO, "it sent a malformed frame");
}

const uint8_t *weft_verbs_peek(struct weft_link *link, struct weft_frame *frame)
{
	struct weft_slot *slot = current(link);

	if (!slot)
		return NULL;
	if (slot->end - slot->start >= WEFT_FRAME_HEADER) {
		*frame = weft_frame_load(slot->bytes + slot->start);
		if (frame->size <= slot->end - slot->start - WEFT_FRAME_HEADER)
			return slot->bytes + slot->start + WEFT_FRAME_HEADER;
	}
	garble(link);
	return NULL;
}

void weft_verbs_pop(struct weft_link *link, struct weft_frame frame)
{
	link->verbs->reading->start += WEFT_FRAME_HEADER + frame.size;
}

static struct weft_verbs_offer offer_in(const struct weft_slot *slot)
{
	struct weft_verbs_offer offer;

	memcpy(&offer, slot->bytes + slot->end, sizeof(offer));
	return offer;
}

static void answer(struct weft_link *link)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);

	pair->answered_key = offer_in(pair->reading).key;
	pair->header.flags |= WEFT_VERBS_ANSWERS;
	pair->header.taken = pair->fetch.taken;
	pair->fetch.taken = 0;
	finish_message(pair);
	weft_pair_unlock(pair);
}

/* Stops at an offer. */
static size_t copy_in(struct weft_link *link, const struct iovec *parts, size_t count, size_t size)
{
	struct weft_slot *slot;
	size_t done = 0;

	while (done < size && (slot = current(link)) && slot->start < slot->end) {
		size_t piece = weft_min(size - done, slot->end - slot->start);

		weft_iov_scatter(parts, count, done, slot->bytes + slot->start, piece);
		slot->start += piece;
		done += piece;
	}
	return done;
}

static bool is_at_offer(const struct weft_verbs_pair *pair)
{
	const struct weft_slot *slot = pair->reading;

	return slot && slot->start == slot->end && slot->offers && !pair->garbled;
}

/* The next call may name another buffer, so the device cannot be left writing to this one. */
size_t weft_verbs_read(struct weft_link *link, const struct iovec *parts, size_t count)
{
	size_t size = copy_in(link, parts, count, weft_iov_size(parts, count));

	if (!size && is_at_offer(link->verbs))
		answer(link);
	return size;
}

/* True once the bytes have landed. */
static bool advance_fetch(struct weft_link *link, void *to, const struct weft_verbs_offer *offer)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);
	struct weft_verbs_fetch *fetch = &pair->fetch;

	if (!fetch->done_at && weft_pair_has_room(pair)) {
		weft_pair_post(
			pair,
			&(struct ibv_send_wr){
				.sg_list = &(struct ibv_sge){(uintptr_t)to, fetch->size,
							     weft_verbs_mr(fetch->pinned)->lkey},
				.num_sge = 1,
				.opcode = IBV_WR_RDMA_READ,
				.send_flags = IBV_SEND_SIGNALED,
				.wr.rdma = {offer->address + fetch->taken, offer->key}},
			(struct weft_verbs_request){0});
		fetch->done_at = pair->posted;
	}

	bool landed = fetch->done_at && pair->retired >= fetch->done_at;
	int error = pair->error;
	weft_pair_unlock(pair);
	if (!landed && error)
		weft_link_end(link, error, pair->cause);
	return landed;
}

size_t weft_verbs_fetch(struct weft_link *link, const struct weft_iov *rest, size_t size)
{
	struct weft_verbs_pair *pair = link->verbs;
	struct weft_verbs_fetch *fetch = &pair->fetch;
	size_t copied = copy_in(link, rest->parts, rest->count, size);

	if (copied || !is_at_offer(pair))
		return copied;

	struct weft_verbs_offer offer = offer_in(pair->reading);
	if (!fetch->pinned) {
		fetch->size = weft_min(
			weft_min(size, rest->parts->iov_len),
			weft_min(offer.size - fetch->taken, pair->hub->choice.port.max_msg_sz));
		fetch->pinned = weft_verbs_pin(pair->hub->device, rest->parts, fetch->size);
	}
	if (!fetch->pinned) {
		answer(link);
		return 0;
	}
	if (!advance_fetch(link, rest->parts->iov_base, &offer))
		return 0;
	weft_verbs_unpin(pair->hub->device, &fetch->pinned);
	fetch->done_at = 0;
	fetch->taken += fetch->size;
	link->direct_bytes += fetch->size;
	if (fetch->taken == offer.size)
		answer(link);
	return fetch->size;
}
