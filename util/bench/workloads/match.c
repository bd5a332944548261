/*
 * Matching in a deep queue. Tags are sent in the reverse of the order in which they are received,
 * so each match is the last entry of a list. Filling the queue is timed too: it is where an index
 * pays for its fast look-ups.
 */
#include "../worker.h"

enum {
	/* Nothing can complete meanwhile, so a provider that refuses this often is full. */
	REFUSALS_WHEN_FULL = 1000,
};

static void send_in_reverse(struct endpoint *endpoint)
{
	for (size_t slot = endpoint->payloads.slots; slot--;)
		endpoint_send(endpoint, LANE_SEND, slot, slot);
}

static void post_despite_refusal(struct endpoint *endpoint, size_t slot)
{
	for (unsigned refusals = 0; refusals < REFUSALS_WHEN_FULL; refusals++) {
		ssize_t status = endpoint_try_receive(endpoint, LANE_RECEIVE, slot, slot);

		if (!status)
			return;
		if (status != -FI_ENOMEM)
			endpoint_recover(endpoint, "receive", status);
	}
	give_up(OUTCOME_CANNOT_RUN_POINT, "holds only %zu posted receives", slot);
}

static void finish_receiving(struct endpoint *endpoint)
{
	endpoint_wait(endpoint, LANE_RECEIVE);
	payloads_received(&endpoint->payloads, 0, endpoint->payloads.slots);
	endpoint_signal(endpoint);
}

static void finish_sending(struct endpoint *endpoint)
{
	endpoint_await_signal(endpoint);
	endpoint_wait(endpoint, LANE_SEND);
}

void run_posted(struct worker *worker, uint64_t iterations)
{
	struct endpoint *endpoint = &worker->endpoint;

	while (iterations--) {
		if (worker->side == 0) {
			endpoint_await_signal(endpoint);
			send_in_reverse(endpoint);
			finish_sending(endpoint);
		} else {
			for (size_t slot = 0; slot < endpoint->payloads.slots; slot++)
				if (endpoint_try_receive(endpoint, LANE_RECEIVE, slot, slot))
					post_despite_refusal(endpoint, slot);
			endpoint_signal(endpoint);
			finish_receiving(endpoint);
		}
		payloads_advance(&endpoint->payloads);
	}
}

static void receive_queued(struct endpoint *endpoint)
{
	for (size_t slot = 0; slot < endpoint->payloads.slots; slot++) {
		endpoint_receive(endpoint, LANE_RECEIVE, slot, slot);
		/* These complete at once, and must not overrun the completion queue. */
		if (endpoint->pending[LANE_RECEIVE] >= COMPLETION_BATCH)
			endpoint_poll(endpoint);
	}
}

void run_unexpected(struct worker *worker, uint64_t iterations)
{
	struct endpoint *endpoint = &worker->endpoint;

	while (iterations--) {
		if (worker->side == 0) {
			send_in_reverse(endpoint);
			/* Sends keep their order: when this arrives, all the others are queued. */
			endpoint_signal(endpoint);
			finish_sending(endpoint);
		} else {
			endpoint_await_signal(endpoint);
			receive_queued(endpoint);
			finish_receiving(endpoint);
		}
		payloads_advance(&endpoint->payloads);
	}
}
