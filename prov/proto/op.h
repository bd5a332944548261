/* An operation in progress: ours, or our part in a peer's. */
#pragma once

#include "base/iov.h"
#include "base/pool.h"
#include "proto/index.h"
#include "proto/outlet.h"

#include <stdalign.h>
#include <stdlib.h>

struct weft_conn;
struct weft_saved_access;
struct weft_served;

enum weft_role {
	WEFT_UNUSED,
	WEFT_SENDING,
	WEFT_RECEIVING,
	WEFT_ACCESSING, /* A peer's memory. */
	WEFT_SERVING,	/* A peer's access to ours. */
};

/* A copy of an array of iovecs. */
struct weft_buffer {
	struct iovec *parts;
	size_t count;
	struct iovec only;
};

/* An operation's part in a split copy. */
struct weft_copy {
	struct weft_buffer theirs;
	size_t size, piece;
	uint32_t generation, pieces, front, taken;
	uint32_t relayed_pieces, relayed_bytes; /* That have come as frames. */
	uint8_t slot;
	bool leads, wants_help, pushes, shared, failed, exhausted, relayed;
	uint64_t window; /* The serial of the peer's window that `theirs` lies in, or 0. */
};

struct weft_op {
	/* What matching a posted receive touches comes first. */
	alignas(WEFT_CACHE_LINE) struct weft_op *prev;
	struct weft_op *next;
	uint64_t tag, ignore;
	struct weft_peer *from; /* The only source that a receive takes, or NULL. */
	uint64_t number;	/* Its place among the receives posted. */
	uint64_t flags;
	void *context;

	struct weft_buffer buffer;
	struct weft_index_node by_tag;
	size_t size; /* Of the buffer. */

	struct weft_pooled pooled;
	struct weft_index_node by_context;
	struct weft_outlet *outlet;
	struct weft_op **list; /* The list of `conn` that holds it, or NULL. */
	uint8_t role, pattern;
	uint8_t target;	 /* The peer's receive context. */
	bool held;	 /* A send whose answer has not come. */
	bool cancelling; /* The receiver has been asked to let go. */
	bool issued;	 /* A send or access that `conn` counts as under way. */
	bool retired;	 /* A multi-receive buffer that takes no more. */

	struct weft_conn *conn;
	size_t done, end; /* The bytes moved, and to be moved. */
	size_t message_size;
	uint64_t data;
	uint32_t their_id;
	uint32_t repeats; /* Further injections that it stands for. */
	uint32_t children;
	struct weft_op *parent;
	union {
		uint8_t *injected; /* Each of these is malloc'd, or NULL. */
		struct weft_saved_access *saved;
		struct weft_served *served;
	};
	struct weft_copy copy;
};

WEFT_INLINE void weft_buffer_point(struct weft_buffer *buffer, struct iovec only)
{
	buffer->only = only;
	buffer->parts = &buffer->only;
	buffer->count = 1;
}

/* `parts` may have any alignment. False without memory. */
bool weft_buffer_copy(struct weft_buffer *buffer, const uint8_t *parts, size_t count);

WEFT_INLINE bool weft_buffer_init(struct weft_buffer *buffer, const struct iovec *parts,
				  size_t count)
{
	if (weft_unlikely(count != 1))
		return weft_buffer_copy(buffer, (const uint8_t *)parts, count);
	weft_buffer_point(buffer, *parts);
	return true;
}

WEFT_INLINE void weft_buffer_fini(struct weft_buffer *buffer)
{
	if (weft_unlikely(buffer->count > 1))
		free(buffer->parts);
	buffer->count = 0;
}

WEFT_INLINE void weft_buffer_fill(const struct weft_buffer *buffer, const uint8_t *from,
				  size_t size)
{
	weft_iov_fill(buffer->parts, buffer->count, from, size);
}

/* NULL at the limit. A free operation is on no list or index, and owns no memory. */
WEFT_INLINE struct weft_op *weft_op_get(struct weft_pool *pool, enum weft_role role)
{
	struct weft_pooled *pooled = weft_pool_get(pool);

	if (weft_unlikely(!pooled))
		return NULL;

	struct weft_op *op = container_of(pooled, struct weft_op, pooled);
	op->role = role;
	return op;
}

WEFT_INLINE void weft_op_put(struct weft_pool *pool, struct weft_op *op)
{
	weft_buffer_fini(&op->buffer);
	op->role = WEFT_UNUSED;
	weft_pool_put(pool, &op->pooled);
}

WEFT_INLINE void weft_op_unlist(struct weft_op *op)
{
	if (op->list)
		DL_DELETE(*op->list, op);
	op->list = NULL;
}

WEFT_INLINE void weft_op_move(struct weft_op *op, struct weft_op **list)
{
	weft_op_unlist(op);
	DL_APPEND(*list, op);
	op->list = list;
}

/* The operation on `conn` that a peer's frame names, or NULL if there is none. */
struct weft_op *weft_op_named(const struct weft_conn *conn, uint32_t id);

/* Reports and frees an operation that has a conn. `fault` is NULL on success. */
void weft_op_end(struct weft_op *op, const struct weft_fault *fault);
