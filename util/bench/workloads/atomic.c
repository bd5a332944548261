/* Atomic sums of 64-bit words. Word N of side 1's incoming slot starts at 0 and gains N + 1. */
#include <inttypes.h>
#include <rdma/fi_atomic.h>
#include <sys/param.h>

#include "../fail.h"
#include "one_sided.h"

static size_t word_count(const struct payloads *payloads)
{
	return MAX(howmany(payloads->size, sizeof(uint64_t)), 1);
}

static uint64_t *terms_of(const struct payloads *payloads)
{
	return (uint64_t *)payloads->outgoing;
}

static uint64_t *sums_of(const struct payloads *payloads)
{
	return (uint64_t *)payloads->incoming;
}

void prepare_sums(struct worker *worker, __attribute__((unused)) uint64_t iterations)
{
	const struct payloads *payloads = &worker->endpoint.payloads;

	if (fi_atomicvalid(worker->endpoint.ep, FI_UINT64, FI_SUM, &worker->max_atomic_count))
		give_up(OUTCOME_CANNOT_RUN_JOB, "has no atomic sum of 64-bit words");
	for (size_t i = 0; i < word_count(payloads); i++) {
		terms_of(payloads)[i] = i + 1;
		sums_of(payloads)[i] = 0;
	}
}

void check_sums(struct worker *worker, uint64_t iterations)
{
	const struct payloads *payloads = &worker->endpoint.payloads;

	for (size_t i = 0; worker->side == 1 && i < word_count(payloads); i++)
		if (sums_of(payloads)[i] != iterations * (i + 1))
			fail("wrong sum: word %zu is %" PRIu64 ", not %" PRIu64, i,
			     sums_of(payloads)[i], iterations * (i + 1));
}

static void fetch_add(struct worker *worker, uint64_t index)
{
	struct endpoint *endpoint = &worker->endpoint;
	uint64_t *fetched = sums_of(&endpoint->payloads);
	ssize_t status;

	while ((status = fi_fetch_atomic(endpoint->ep, terms_of(&endpoint->payloads), 1,
					 endpoint->descriptor, fetched, endpoint->descriptor,
					 endpoint->peer,
					 remote_address(worker, endpoint->payloads.incoming),
					 worker->peer_region.key, FI_UINT64, FI_SUM,
					 endpoint_context(endpoint, LANE_SEND, 0))))
		endpoint_recover(endpoint, "fi_fetch_atomic", status);
	endpoint->pending[LANE_SEND]++;
	endpoint_wait(endpoint, LANE_SEND);
	if (*fetched != index)
		fail("fetch-and-add returned %" PRIu64 ", not %" PRIu64, *fetched, index);
}

__attribute__((flatten)) void run_fetch_add(struct worker *worker, uint64_t iterations)
{
	run_one_sided(worker, iterations, fetch_add);
}

/* A vector that is too long for one call goes in pieces, as MPI would send it. */
static void accumulate(struct worker *worker, __attribute__((unused)) uint64_t index)
{
	struct endpoint *endpoint = &worker->endpoint;
	const struct payloads *payloads = &endpoint->payloads;
	size_t words = word_count(payloads);
	size_t slot = 0;
	ssize_t status;

	for (size_t done = 0, count; done < words; done += count) {
		uint64_t target = remote_address(worker, (uint8_t *)&sums_of(payloads)[done]);

		count = MIN(words - done, worker->max_atomic_count);
		while ((status = fi_atomic(endpoint->ep, &terms_of(payloads)[done], count,
					   endpoint->descriptor, endpoint->peer, target,
					   worker->peer_region.key, FI_UINT64, FI_SUM,
					   endpoint_context(endpoint, LANE_SEND, slot))))
			endpoint_recover(endpoint, "fi_atomic", status);
		endpoint->pending[LANE_SEND]++;
		slot = (slot + 1) % LEAST_SLOTS;
		if (!slot)
			endpoint_wait(endpoint, LANE_SEND);
	}
	endpoint_wait(endpoint, LANE_SEND);
}

void run_accumulate(struct worker *worker, uint64_t iterations)
{
	run_one_sided(worker, iterations, accumulate);
}
