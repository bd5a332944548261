/*
 * Streams. The window has two halves, and the receiver signals when it has posted one: so no
 * message is unexpected, and one half is in flight while the other is refilled.
 */
#include "../worker.h"

enum {
	HALVES = 2,
};

/* Each message is tagged with its slot, which keeps it in place when there are many senders. */
static void post_half(struct endpoint *endpoint, unsigned half)
{
	size_t count = endpoint->payloads.slots / HALVES;

	if (endpoint->variations & VARY_MULTI_RECV) {
		endpoint_multi_receive(endpoint, LANE_RECEIVE + half, half * count, count);
		return;
	}
	for (size_t slot = half * count; slot < (half + 1) * count; slot++)
		endpoint_receive(endpoint, LANE_RECEIVE + half, slot, slot);
}

/* A signal's receive is posted early: some providers hold up all that follows an unexpected one. */
static void expect_signals(struct endpoint *endpoint)
{
	for (unsigned half = 0; half < HALVES; half++)
		endpoint_expect_signal(endpoint, LANE_SIGNAL + half);
}

static void await_room(struct endpoint *endpoint, unsigned half)
{
	endpoint_wait(endpoint, LANE_SIGNAL + half);
	endpoint_wait(endpoint, LANE_SEND + half);
}

static void send_half(struct endpoint *endpoint, unsigned half)
{
	size_t count = endpoint->payloads.slots / HALVES;

	await_room(endpoint, half);
	endpoint_expect_signal(endpoint, LANE_SIGNAL + half);
	for (size_t slot = half * count; slot < (half + 1) * count; slot++)
		endpoint_send(endpoint, LANE_SEND + half, slot, slot);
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
	if (sends)
		expect_signals(endpoint);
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
	for (unsigned half = 0; sends && half < HALVES; half++)
		await_room(endpoint, half);
}

void run_stream(struct worker *worker, uint64_t iterations)
{
	stream(&worker->endpoint, iterations, worker->side == 0, worker->side == 1);
}

void run_exchange(struct worker *worker, uint64_t iterations)
{
	stream(&worker->endpoint, iterations, true, true);
}

static void await_room_for_crowd(struct worker *worker, unsigned half)
{
	while (worker->endpoint.pending[LANE_SIGNAL + half])
		worker_poll_all(worker);
	for (size_t i = 0; i < worker->crowd_size; i++)
		endpoint_wait(&worker->crowd[i], LANE_SEND + half);
}

static void send_from_crowd(struct worker *worker, uint64_t iterations)
{
	size_t count = worker->endpoint.payloads.slots / HALVES;
	size_t turn = 0;

	for (size_t i = 0; i < worker->crowd_size; i++)
		worker->crowd[i].payloads = worker->endpoint.payloads;
	expect_signals(&worker->endpoint);
	while (iterations--) {
		for (unsigned half = 0; half < HALVES; half++) {
			await_room_for_crowd(worker, half);
			endpoint_expect_signal(&worker->endpoint, LANE_SIGNAL + half);
			for (size_t slot = half * count; slot < (half + 1) * count; slot++) {
				endpoint_send(&worker->crowd[turn], LANE_SEND + half, slot, slot);
				if (++turn == worker->crowd_size)
					turn = 0;
			}
		}
	}
	for (unsigned half = 0; half < HALVES; half++)
		await_room_for_crowd(worker, half);
}

void run_incast(struct worker *worker, uint64_t iterations)
{
	if (worker->side == 0)
		send_from_crowd(worker, iterations);
	else
		stream(&worker->endpoint, iterations, false, true);
}
