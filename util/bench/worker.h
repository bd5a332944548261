/* One of the two processes that run a workload on a provider. */
#pragma once

#include "endpoint.h"
#include "options.h"

enum {
	SIDES = 2,
	REASON_CAPACITY = 80,
};

/* What a pair of workers is to measure. */
struct job {
	const struct options *options;
	const struct provider *provider;
	const struct workload *workload;
	size_t point_count;
	struct point points[LIST_CAPACITY];
};

/* The result for one point. */
struct outcome {
	double nanoseconds;	      /* for one message */
	uint64_t bytes;		      /* sent by both sides, warm-up included */
	char reason[REASON_CAPACITY]; /* why there is no figure; empty if there is one */
};

struct worker {
	unsigned side;
	int peer_socket;
	int outcome_pipe;
	struct endpoint endpoint;
};

/* Side 0 writes an outcome to its pipe for each point. Ends the process on failure. */
void worker_run(struct worker *worker, const struct job *job);

/* Reports that the provider cannot run the current point, and waits to be stopped. */
__attribute__((format(printf, 2, 3))) _Noreturn void worker_give_up(struct worker *worker,
								    const char *format, ...);
