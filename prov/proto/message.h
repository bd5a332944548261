/* A message that has arrived, in whole or in part. */
#pragma once

#include "proto/index.h"

#include <assert.h>
#include <sys/uio.h>

struct weft_conn;
struct weft_receiver;

#define WEFT_MESSAGE_INDEXES 4

struct weft_envelope {
	uint64_t tag, data;
	size_t size;
	uint64_t flags; /* As its completion has them. */
	struct weft_conn *conn;
	struct weft_receiver *receiver;
	uint32_t eager; /* The bytes that come unasked. */
	uint32_t send_id;
	uint8_t part_count; /* The sender's iovecs, where it is local. */
	bool held;
};

/* One that no receive has taken. */
struct weft_message {
	struct weft_message *prev, *next;
	struct weft_peer *from;
	struct weft_envelope envelope;
	struct weft_index_node nodes[WEFT_MESSAGE_INDEXES];
	struct weft_message *held_prev, *held_next; /* Among its conn's held messages. */
	void *claimant;
	bool claimed;
	uint32_t arrived;
	uint8_t bytes[]; /* The eager bytes, or the sender's iovecs. */
};

/* What a message counts for against the receiver's memory, besides its bytes. */
#define WEFT_MESSAGE_COST ((size_t)256)
static_assert(sizeof(struct weft_message) + 4 * sizeof(size_t) <= WEFT_MESSAGE_COST,
	      "the cost covers malloc's header and a bucket");

WEFT_INLINE size_t weft_message_cost(size_t eager, size_t part_count)
{
	return WEFT_MESSAGE_COST + eager + part_count * sizeof(struct iovec);
}
