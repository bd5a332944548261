/* The send queue. Requests complete in order, so a signalled one speaks for all before it. */
#include "base/log.h"
#include "link/verbs/pair.h"

/* One step posts at most a window and a message, and `filling` must always have its place. */
#define SPARE_PLACES 4
#define SIGNALS_PER_QUEUE 4

bool weft_pair_has_room(const struct weft_verbs_pair *pair)
{
	return !pair->error && pair->posted - pair->retired + SPARE_PLACES <= pair->hub->send_depth;
}

void weft_pair_post(struct weft_verbs_pair *pair, struct ibv_send_wr *request,
		    struct weft_verbs_request record)
{
	struct ibv_send_wr *refused;

	pair->requests[pair->posted++ % WEFT_SEND_DEPTH] = record;
	pair->owed += record.owed;
	/* A slot must not stay with a pair that has gone quiet. */
	if (record.slot ||
	    pair->posted - pair->signalled >= pair->hub->send_depth / SIGNALS_PER_QUEUE)
		request->send_flags |= IBV_SEND_SIGNALED;
	if (request->send_flags & IBV_SEND_SIGNALED)
		pair->signalled = pair->posted;
	request->wr_id = pair->posted << 1 | WEFT_SEND_QUEUE_MARK;

	int error = pair->error ? 0 : ibv_post_send(pair->qp, request, &refused);
	if (!error)
		return;
	weft_info(EP_DATA, "cannot post a work request: %s", strerror(error));
	weft_pair_fail(pair, FI_EIO, "the device refused a work request");
}

void weft_pair_probe(struct weft_verbs_pair *pair)
{
	weft_pair_post(
		pair,
		&(struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED},
		(struct weft_verbs_request){0});
}

void weft_pair_hasten(struct weft_verbs_pair *pair)
{
	if (pair->signalled < pair->posted && weft_pair_has_room(pair))
		weft_pair_probe(pair);
}

void weft_pair_retire(struct weft_verbs_pair *pair, uint64_t count)
{
	while (pair->retired < count) {
		struct weft_verbs_request *record =
			&pair->requests[pair->retired++ % WEFT_SEND_DEPTH];

		pair->owed -= record->owed;
		if (record->slot)
			weft_slots_put(&pair->hub->send_slots, record->slot);
	}
}
