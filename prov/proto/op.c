/* Finding and ending operations. */
#include "proto/op.h"

#include "proto/access.h"
#include "proto/receive.h"
#include "proto/send.h"
#include "proto/serve.h"

bool weft_buffer_copy(struct weft_buffer *buffer, const uint8_t *parts, size_t count)
{
	buffer->parts = count > 1 ? malloc(count * sizeof(struct iovec)) : &buffer->only;
	buffer->count = buffer->parts ? count : 0;
	buffer->only = (struct iovec){0};
	if (buffer->count)
		memcpy(buffer->parts, parts, count * sizeof(struct iovec));
	return buffer->parts;
}

struct weft_op *weft_op_named(const struct weft_conn *conn, uint32_t id)
{
	struct weft_pooled *pooled = weft_pool_at(conn->station->ops, id);
	struct weft_op *op = pooled ? container_of(pooled, struct weft_op, pooled) : NULL;

	return op && op->conn == conn ? op : NULL;
}

void weft_op_end(struct weft_op *op, const struct weft_fault *fault)
{
	static void (*const enders[])(struct weft_op * op, const struct weft_fault *fault) = {
		[WEFT_SENDING] = weft_send_end,
		[WEFT_RECEIVING] = weft_receive_end,
		[WEFT_ACCESSING] = weft_access_end,
		[WEFT_SERVING] = weft_serve_end,
	};
	struct weft_pool *pool = op->conn->station->ops;

	weft_op_unlist(op);
	enders[op->role](op, fault);
	weft_buffer_fini(&op->copy.theirs);
	op->conn = NULL;
	weft_op_put(pool, op);
}
