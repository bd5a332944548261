/* A request to read, write or atomically change a peer's memory. */
#pragma once

#include "base/iov.h"
#include "proto/arithmetic.h"
#include "proto/wire.h"

struct weft_parts {
	const struct iovec *parts;
	size_t count;
};

struct weft_access {
	size_t size; /* Of the ranges together, and of each list below that the access uses. */
	const struct fi_rma_iov *ranges;
	size_t range_count;
	struct weft_parts operands, compares, results;
	uint8_t form; /* WEFT_FETCHES, WEFT_COMPARES and WEFT_IS_ATOMIC. */
	uint8_t datatype, operation;
	fi_addr_t to;
	uint64_t data;
	uint64_t flags; /* As its completion has them, and the caller's. */
	void *context;
};

/* A copy that outlives the call. With FI_INJECT it holds the outgoing bytes too. */
struct weft_saved_access {
	struct weft_access access;
	struct fi_rma_iov ranges[WEFT_RANGE_LIMIT];
	struct iovec parts[3][WEFT_IOV_LIMIT];
	bool by_frames; /* A direct copy has failed. */
	bool noticed;	/* The target must hear when its split copy is done. */
	uint8_t bytes[];
};

/* NULL without memory. Release it with free. */
struct weft_saved_access *weft_access_save(const struct weft_access *access);

WEFT_INLINE enum weft_atomic_form weft_atomic_form_of(uint8_t form)
{
	if (form & WEFT_COMPARES)
		return WEFT_ATOMIC_COMPARE;
	return form & WEFT_FETCHES ? WEFT_ATOMIC_FETCH : WEFT_ATOMIC_PLAIN;
}

WEFT_INLINE size_t weft_operand_size(uint8_t form, uint8_t operation, size_t size)
{
	bool only_reads = form & WEFT_IS_ATOMIC ? operation == FI_ATOMIC_READ : form & WEFT_FETCHES;

	return only_reads ? 0 : size;
}

/* The memory of ours that stays in use while the access is under way. */
WEFT_INLINE struct weft_parts weft_access_buffer(const struct weft_access *access)
{
	return access->form & WEFT_FETCHES ? access->results : access->operands;
}

WEFT_INLINE size_t weft_access_header_size(size_t range_count)
{
	return sizeof(struct weft_access_header) + range_count * sizeof(struct fi_rma_iov);
}

/* Writes the header and the ranges, and returns the frame's flags. */
WEFT_INLINE uint8_t weft_access_pack(const struct weft_access *access, uint32_t id, size_t context,
				     uint8_t *body)
{
	const struct weft_access_header header = {access->data,	    id,
						  context,	    access->range_count,
						  access->datatype, access->operation};

	memcpy(body, &header, sizeof(header));
	for (size_t i = 0; i < access->range_count; i++)
		memcpy(body + weft_access_header_size(i), &access->ranges[i],
		       sizeof(*access->ranges));
	return access->form | (access->flags & FI_REMOTE_CQ_DATA ? WEFT_HAS_DATA : 0);
}
