/* What a workload is. To add one, write its function in a file and give it a row in workload.c. */
#pragma once

#include "endpoint.h"

struct worker;

/* What varies from one measurement to the next, which also sets the number of payload slots. */
enum sweep {
	SWEEP_SIZES,	      /* --sizes, with one slot */
	SWEEP_WINDOWED_SIZES, /* --sizes, with a window of slots */
	SWEEP_DEPTHS,	      /* --depths, with that many slots of its own point's size */
	SWEEP_NOTHING,	      /* the workload's own point */
};

/* The sides whose incoming slots are filled with patterns, as a mask. */
enum traffic {
	TRAFFIC_OTHER = 0,
	TRAFFIC_TO_FIRST = 1 << 0,
	TRAFFIC_TO_SECOND = 1 << 1,
	TRAFFIC_BOTH_WAYS = TRAFFIC_TO_FIRST | TRAFFIC_TO_SECOND,
};

enum figure {
	FIGURE_TIME,	/* nanoseconds a message */
	FIGURE_RATE,	/* message rate and bandwidth */
	FIGURE_CPU,	/* side 0's share of a core */
	FIGURE_FIRST,	/* nanoseconds to connect and run one iteration, with no warm-up */
	FIGURE_STARTUP, /* nanoseconds to open the endpoint */
};

/* One measurement of a workload. */
struct point {
	size_t size;
	size_t slots;
};

/*
 * Runs on both sides, and is timed on side 0. One iteration moves every slot once in each
 * direction of the traffic. It returns with nothing pending, and on side 0 only when all the
 * data has arrived.
 */
typedef void workload_body(struct worker *worker, uint64_t iterations);

struct workload {
	const char *name;
	const char *summary;
	workload_body *run;
	/* Optional and untimed, around each batch. */
	workload_body *prepare;
	workload_body *check;
	enum sweep sweep;
	struct point point;
	enum traffic traffic;
	enum figure figure;
	struct needs needs;
	unsigned implies; /* variations */
	unsigned refuses;
	size_t default_peers;
	bool by_default;
};

extern const struct workload workloads[];
extern const size_t workload_count;

workload_body run_latency, run_stream, run_exchange, run_incast, run_posted, run_unexpected;
workload_body run_writes, run_reads, run_flushed_writes, run_idle;
workload_body prepare_sums, run_fetch_add, run_accumulate, check_sums;
