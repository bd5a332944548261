/* Buffers in one or more pieces, with guard bytes around each, and the patterns that fill them. */
#pragma once

#include "heap.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

/* What a buffer holds where nothing was written. */
#define BLANK_BYTE 0xa5

struct payload {
	uint8_t *memory;
	struct fi_weft_heap *heap; /* or NULL */
	size_t extent;
	struct iovec *pieces;
	size_t piece_count;
};

/* Blank. The layout number decides the alignment and the uneven cuts, some of them empty. */
void payload_init(struct payload *payload, size_t size, size_t piece_count, uint64_t layout);
/* The same, in a heap of that domain unless it is NULL. */
void payload_init_in(struct fid_domain *domain, struct payload *payload, size_t size,
		     size_t piece_count, uint64_t layout);
void payload_fini(struct payload *payload);
void payload_fill(struct payload *payload, uint64_t seed);
void payload_blank(struct payload *payload);
/* NULL if the pieces hold size bytes of the pattern from start on and all else is blank; else the
 * fault. */
const char *payload_fault(const struct payload *payload, uint64_t seed, size_t start, size_t size);

/* A seed is a place in one endless pattern. These are for bytes that lie at the given offset of
 * their message. */
void pattern_fill(uint8_t *bytes, size_t size, uint64_t seed, size_t offset);
bool pattern_matches(const uint8_t *bytes, size_t size, uint64_t seed, size_t offset);
bool is_blank(const uint8_t *bytes, size_t size);

/* A seeded generator: equal states give equal numbers in every rank. */
uint64_t random_below(uint64_t *state, uint64_t limit);
