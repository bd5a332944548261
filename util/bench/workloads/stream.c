/*
 * Streams. The window has two halves, and the receiver signals when it has posted one: so no
 * message is unexpected, and one half is in flight while the other is refilled.
 */
#include "../worker.h"

enum {
	HALVES = 2,
};

static void post_half(struct endpoint *endpoint, unsigned half)
{
	size_t count = endpoint->payloads.slots / HALVES;

	for (size_t slot = half * count; slot < (half + 1) * count; slot++)
		endpoint_receive(endpoint, LANE_RECEIVE + half, slot, 0);
}

static void send_half(struct endpoint *endpoint, unsigned half)
{
	size_t count = endpoint->payloads.slots / HALVES;

	endpoint_await_signal(endpoint);
	endpoint_wait(endpoint, LANE_SEND + half);
	for (size_t slot = half * count; slot < (half + 1) * count; slot++)
		endpoint_send(endpoint, LANE_SEND + half, slot, 0);
}

static void receive_half(struct endpoint *endpoint, unsigned half, bool more_follow)
{
	size_t count = endpoint->payloads.slots / HALVES;

	endpoint_wait(endpoint, LANE_RECEIVE + half);
	payloads_received(&endpoint->payloads, half * count, count);
	if (more_follow)
		post_half(endpoint, half);
	endpoint_signal(endpoint);
}

static void stream(struct endpoint *endpoint, uint64_t iterations, bool sends, bool receives)
{
	for (unsigned half = 0; receives && half < HALVES; half++) {
		post_half(endpoint, half);
		endpoint_signal(endpoint);
	}
	while (iterations--) {
		for (unsigned half = 0; half < HALVES; half++) {
			if (sends)
				send_half(endpoint, half);
			if (receives)
				receive_half(endpoint, half, iterations);
		}
		payloads_advance(&endpoint->payloads);
	}
	/* The last two signals say that everything has arrived. */
	for (unsigned half = 0; sends && half < HALVES; half++) {
		endpoint_await_signal(endpoint);
		endpoint_wait(endpoint, LANE_SEND + half);
	}
}

void run_stream(struct worker *worker, uint64_t iterations)
{
	stream(&worker->endpoint, iterations, worker->side == 0, worker->side == 1);
}

void run_exchange(struct worker *worker, uint64_t iterations)
{
	stream(&worker->endpoint, iterations, true, true);
}
