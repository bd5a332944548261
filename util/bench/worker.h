/* One of the two processes that run a workload on a provider. */
#pragma once

#include "memory.h"
#include "options.h"
#include "outcome.h"

enum {
	SIDES = 2,
	/* Every lane has at least this many contexts. */
	LEAST_SLOTS = 64,
};

/* What a pair of workers is to measure. */
struct job {
	const struct options *options;
	const struct provider *provider;
	const struct workload *workload;
	size_t point_count;
	struct point points[LIST_CAPACITY];
};

struct worker {
	unsigned side;
	int peer_socket;
	struct endpoint endpoint;
	struct region peer_region;
	size_t max_atomic_count;
	struct memory memory;
	/* Further endpoints, each in a domain of its own and connected to the other side. */
	struct endpoint *crowd;
	size_t crowd_size;
	double startup_seconds;
	double connect_seconds;
};

/* What the workers tell each other outside the fabric. */
struct note {
	struct address address;
	struct region region;
	uint64_t iterations;
};

/* Side 0 sends an outcome for each point. Ends the process on failure. */
void worker_run(const struct job *job, unsigned side, int peer_socket);

/* Opens the endpoints and connects them to those of the other side. */
void worker_open(struct worker *worker, const struct job *job);
void worker_close(struct worker *worker);

/* Also a barrier. It keeps polling, since the peer's last operations may need our progress. */
struct note worker_swap_notes(struct worker *worker, struct note note);
void worker_poll_all(struct worker *worker);
