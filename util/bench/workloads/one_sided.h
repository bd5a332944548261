/* What RMA and atomic workloads share. Side 0 acts; side 1 polls until it is told to stop. */
#pragma once

#include "../worker.h"

/* Both sides lay out their memory alike, so a local slot gives the place of the peer's. */
static inline uint64_t remote_address(const struct worker *worker, const uint8_t *local)
{
	return worker->peer_region.base + (uint64_t)(local - worker->endpoint.payloads.memory);
}

static inline void run_one_sided(struct worker *worker, uint64_t iterations,
				 void (*iteration)(struct worker *worker, uint64_t index))
{
	if (worker->side == 1) {
		endpoint_await_signal(&worker->endpoint);
		return;
	}
	for (uint64_t index = 0; index < iterations; index++)
		iteration(worker, index);
	endpoint_wait(&worker->endpoint, LANE_SEND);
	endpoint_wait(&worker->endpoint, LANE_OTHER_SEND);
	endpoint_signal(&worker->endpoint);
}
