/* One input's link to a proven peer, which the target plays, with operations in every state. */
#pragma once

#include "subject.h"

#include "link/shm/layout.h"

#define LANE_OFFSET sizeof(struct weft_shm_header)

enum operation {
	SHORT_RECEIVE,
	LONG_RECEIVE,
	MULTI_RECEIVE,
	ACKED_SEND,
	HELD_SEND,
	WRITE,
	SHORT_READ,
	LONG_READ,
	FETCH,
	OPERATIONS
};

struct bout {
	const size_t *sizes; /* Of each operation. The caller sets this and `pool`. */
	uint8_t *pool;	     /* The opponent's, or NULL for a TCP link. */
	int pool_fd;
	int socket;
	struct weft_link *link;
	uint8_t *buffers[OPERATIONS];
	struct ticket tickets[OPERATIONS];
};

/* An opponent with an empty pool. */
struct bout bout_with_pool(const size_t *sizes);
void bout_begin(struct bout *bout, uint8_t plan);
/* Those of them that are not pending. */
void bout_post(struct bout *bout, enum operation first, enum operation last);
/* The opponent hangs up. Every operation must end, and the subject recover. */
void bout_end(struct bout *bout);
