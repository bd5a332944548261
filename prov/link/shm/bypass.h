/*
 * Writing long payloads to memory, past the caches. Between cores that share no cache this can be
 * twice as quick, since neither side then waits for the other's; between others it is slower.
 */
#pragma once

#include "base/iov.h"

/* A shorter payload does not repay the fence. */
#define WEFT_BYPASS_LEAST (WEFT_KIB + 1)
/* A shorter body may be a shorter payload with its header. */
#define WEFT_BYPASS_LEAST_BODY (WEFT_BYPASS_LEAST + WEFT_CACHE_LINE)

struct weft_bypass {
	bool chosen;
	bool asked;    /* There has been a long payload since the last trial. */
	uint8_t doubt; /* Trials in a row that went against the choice. */
	uint64_t tried_at;
};

/* As weft_iov_gather, and likewise ordered before a later release. `to` follows a frame's word. */
void weft_bypass_gather(uint8_t *to, const struct iovec *parts, size_t count, size_t offset,
			size_t size);

/* Now and then, times both ways on ring memory that the reader has finished with, and chooses. */
void weft_bypass_review(struct weft_bypass *bypass, uint8_t *spare, size_t size);
