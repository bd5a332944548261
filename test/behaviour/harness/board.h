/* What the ranks of a job and their supervisor share out of band, in one inherited mapping. */
#pragma once

#include "address.h"

#include <rdma/fi_rma.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#define MAX_RANKS 8

enum rank_state {
	RANK_RUNNING,
	RANK_STOPPED,
	RANK_GONE
};

struct board_entry {
	pid_t pid;
	int log; /* the rank's stderr, which every process of the job can read */
	struct address address;
	_Atomic enum rank_state state;
	atomic_bool killed_on_purpose;
	atomic_uint barriers_reached;
	atomic_uint notices_sent[MAX_RANKS];
	struct fi_rma_iov window;    /* the region that the rank shared last */
	atomic_size_t shared_number; /* for a test to pass to the other ranks */
};

struct board {
	atomic_uint changes; /* a futex */
	struct board_entry ranks[MAX_RANKS];
};

/* Wakes the ranks that sleep in an idle wait. */
void board_announce(struct board *board);
/* Sleeps until changes differs from seen. */
void board_sleep(struct board *board, unsigned seen);
