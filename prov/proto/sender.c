/* The start of an outgoing operation. */
#include "proto/sender.h"

#include "base/log.h"

int weft_sender_begin(struct weft_sender *sender, struct weft_conn *conn, enum weft_role role,
		      fi_addr_t to, size_t size, struct weft_op **begun)
{
	struct weft_station *station = sender->station;
	size_t target = weft_station_context(station, to);

	if (size > WEFT_MAX_MESSAGE_SIZE)
		return weft_refuse(FI_EMSGSIZE, EP_DATA, "%zu bytes exceed max_msg_size", size);

	int ret = conn ? 0 : weft_conn_reach(station, to, &conn);
	if (ret)
		return ret;
	/* Until the link opens, only the peer can tell, and it does so by ending the link. */
	if (target &&
	    target > (conn->link.open ? conn->link.last_context : WEFT_CONTEXT_LIMIT - 1U))
		return weft_refuse(FI_EINVAL, EP_DATA, "the peer has no receive context %zu",
				   target);

	struct weft_op *op = weft_op_get(station->ops, role);
	if (!op) {
		weft_station_progress(station);
		return -FI_EAGAIN;
	}
	op->conn = conn;
	op->outlet = &sender->outlet;
	op->size = size;
	op->target = target;
	op->done = op->end = 0;
	*begun = op;
	return 0;
}

void weft_sender_undo(struct weft_sender *sender, struct weft_op *op)
{
	free(op->injected);
	op->injected = NULL;
	op->conn = NULL;
	weft_op_put(sender->station->ops, op);
	weft_station_progress(sender->station);
}

void weft_sender_report(const struct weft_op *op, const struct weft_fault *fault)
{
	if (fault)
		weft_report_fault(
			op->outlet,
			&(struct fi_cq_tagged_entry){.op_context = op->context,
						     .flags = op->flags & WEFT_ENTRY_FLAGS,
						     .tag = op->flags & FI_TAGGED ? op->tag : 0},
			fault);
	else
		weft_report_sent(op->outlet, op->flags, op->context);
}
