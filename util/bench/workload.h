/* What a workload is. To add one, write its function in a file and give it a row in workload.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct worker;

/* What varies from one measurement to the next, which also sets the number of payload slots. */
enum sweep {
	SWEEP_SIZES,	      /* --sizes, with one slot */
	SWEEP_WINDOWED_SIZES, /* --sizes, with a window of slots */
	SWEEP_DEPTHS,	      /* --depths, with that many slots of 8 bytes */
};

enum traffic {
	TRAFFIC_ONE_WAY, /* from side 0 to side 1 */
	TRAFFIC_BOTH_WAYS,
};

enum figure {
	FIGURE_TIME, /* nanoseconds a message */
	FIGURE_RATE, /* message rate and bandwidth */
};

/*
 * Runs on both sides, and is timed on side 0. One iteration moves every slot once in each
 * direction of the traffic. It returns with nothing pending, and on side 0 only when all the
 * data has arrived.
 */
typedef void workload_body(struct worker *worker, uint64_t iterations);

struct workload {
	const char *name;
	workload_body *run;
	enum sweep sweep;
	enum traffic traffic;
	enum figure figure;
	const char *summary;
};

/* One measurement of a workload. */
struct point {
	size_t size;
	size_t slots;
};

extern const struct workload workloads[];
extern const size_t workload_count;

workload_body run_latency, run_stream, run_exchange, run_posted, run_unexpected;
