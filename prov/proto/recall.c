/* Taking back the operations of one context, while the station's others go on. */
#include "base/clock.h"
#include "base/log.h"
#include "proto/send.h"

#define RECALL_TIMEOUT WEFT_SECOND

static bool uses_callers_buffer(const struct weft_op *op)
{
	bool injected = op->flags & FI_INJECT && !(op->flags & FI_READ);

	return !injected && !weft_op_is_in(op, WEFT_UNACKED) &&
	       !weft_op_is_in(op, WEFT_UNCONFIRMED);
}

/* True if it takes another look to know that the buffer is free. */
static bool recall(struct weft_op *op)
{
	static struct weft_outlet nowhere;

	if (!uses_callers_buffer(op)) {
		op->outlet = &nowhere;
		return false;
	}
	if (op->role != WEFT_RECEIVING && weft_send_can_withdraw(op))
		weft_send_withdraw(op);
	return true;
}

static bool recall_on(struct weft_conn *conn, const struct weft_outlet *outlet)
{
	struct weft_op *op, *next;
	bool found = false;

	for (int stage = 0; stage < WEFT_STAGES; stage++) {
		DL_FOREACH_SAFE(conn->ops[stage], op, next) {
			if (op->role != WEFT_SERVING && op->outlet == outlet)
				found |= recall(op);
		}
	}
	return found;
}

int weft_station_recall(struct weft_station *station, const struct weft_outlet *outlet)
{
	for (uint64_t deadline = weft_now() + RECALL_TIMEOUT;;) {
		const struct weft_conn *awaited = NULL;
		struct weft_conn *conn;

		DL_FOREACH(station->conns, conn) {
			if (recall_on(conn, outlet))
				awaited = conn;
		}
		if (!awaited)
			return 0;
		if (weft_now() > deadline)
			return weft_refuse(FI_EBUSY, EP_CTRL,
					   "%s has stalled in an operation of the context",
					   weft_socket_text(&awaited->link.identity.socket).text);
		if (!weft_station_progress(station))
			weft_engine_pause(station->engine);
	}
}
