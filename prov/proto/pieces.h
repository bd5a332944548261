/* The pieces of a split copy. Its leader claims from the front, and its helper from the back. */
#pragma once

#include "proto/conn.h"

/* Both sides change this word. The generation keeps a late helper out of the slot's next use. */
union weft_claims {
	struct {
		uint16_t front, back; /* The pieces from `front` to before `back` are unclaimed. */
		uint32_t generation;
	};
	uint64_t word;
};

static inline struct weft_share *weft_share_of(const struct weft_op *op)
{
	struct weft_shm_link *shm = &op->conn->link.shm;

	return &(op->copy.leads ? shm->out.lane : shm->in.lane)->shares[op->copy.slot];
}

struct weft_span {
	uint32_t first, count;
};

/* Up to `most` pieces, which this side now owns. */
struct weft_span weft_pieces_claim(struct weft_op *op, uint32_t most);
/* Straight between the two buffers. */
bool weft_pieces_copy(struct weft_op *op, struct weft_span span);
