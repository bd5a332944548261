/* Ping-pong. Each receive is posted while the message that it answers is in flight. */
#include "../worker.h"

static inline void send_one(struct endpoint *endpoint)
{
	endpoint_wait(endpoint, LANE_SEND);
	endpoint_send(endpoint, LANE_SEND, 0, 0);
}

static inline void receive_one(struct endpoint *endpoint)
{
	endpoint_receive(endpoint, LANE_RECEIVE, 0, 0);
	endpoint_wait(endpoint, LANE_RECEIVE);
	payloads_received(&endpoint->payloads, 0, 1);
}

__attribute__((flatten)) void run_latency(struct worker *worker, uint64_t iterations)
{
	struct endpoint *endpoint = &worker->endpoint;
	bool serves = worker->side == 0;

	while (iterations--) {
		if (serves)
			send_one(endpoint);
		receive_one(endpoint);
		if (!serves)
			send_one(endpoint);
		payloads_advance(&endpoint->payloads);
	}
	endpoint_wait(endpoint, LANE_SEND);
}
