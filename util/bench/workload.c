/* The table of workloads. */
#include "workload.h"

#include "fail.h"

const struct workload workloads[] = {
	{"latency", run_latency, SWEEP_SIZES, TRAFFIC_BOTH_WAYS, FIGURE_TIME,
	 "half of a round trip"},
	{"bandwidth", run_stream, SWEEP_WINDOWED_SIZES, TRAFFIC_ONE_WAY, FIGURE_RATE,
	 "a window of messages, one way"},
	{"exchange", run_exchange, SWEEP_WINDOWED_SIZES, TRAFFIC_BOTH_WAYS, FIGURE_RATE,
	 "a stream each way at once, added together"},
	{"posted", run_posted, SWEEP_DEPTHS, TRAFFIC_ONE_WAY, FIGURE_TIME,
	 "cost of a message that matches among posted receives"},
	{"unexpected", run_unexpected, SWEEP_DEPTHS, TRAFFIC_ONE_WAY, FIGURE_TIME,
	 "cost of a receive that matches among unexpected messages"},
};

const size_t workload_count = ARRAY_LENGTH(workloads);
