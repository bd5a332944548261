/* RMA writes and reads: one at a time, in a window, or injected and then flushed. */
#include <rdma/fi_rma.h>

#include "one_sided.h"

static inline ssize_t try_transfer(struct worker *worker, bool writes, enum lane lane, size_t slot)
{
	struct endpoint *endpoint = &worker->endpoint;
	const uint8_t *source = payload_to_send(&endpoint->payloads, slot);
	uint8_t *target = payload_to_receive(&endpoint->payloads, slot);
	struct fi_context2 *context = endpoint_context(endpoint, lane, slot);
	size_t size = endpoint->payloads.size;
	uint64_t key = worker->peer_region.key;

	if (writes)
		return fi_write(endpoint->ep, source, size, endpoint->descriptor, endpoint->peer,
				remote_address(worker, target), key, context);
	return fi_read(endpoint->ep, target, size, endpoint->descriptor, endpoint->peer,
		       remote_address(worker, source), key, context);
}

static inline void transfer_slots(struct worker *worker, bool writes, enum lane lane, size_t first,
				  size_t end)
{
	struct endpoint *endpoint = &worker->endpoint;
	ssize_t status;

	endpoint_wait(endpoint, lane);
	for (size_t slot = first; slot < end; slot++) {
		while ((status = try_transfer(worker, writes, lane, slot)))
			endpoint_recover(endpoint, writes ? "fi_write" : "fi_read", status);
		endpoint->pending[lane]++;
	}
}

/* Half of a window is in flight while the other is refilled. A lone slot is waited for each time.
 */
static inline void transfer_window(struct worker *worker, bool writes)
{
	size_t slots = worker->endpoint.payloads.slots;

	transfer_slots(worker, writes, LANE_SEND, 0, slots / 2);
	transfer_slots(worker, writes, LANE_OTHER_SEND, slots / 2, slots);
}

static void write_window(struct worker *worker, __attribute__((unused)) uint64_t index)
{
	transfer_window(worker, true);
}

static void read_window(struct worker *worker, __attribute__((unused)) uint64_t index)
{
	transfer_window(worker, false);
}

__attribute__((flatten)) void run_writes(struct worker *worker, uint64_t iterations)
{
	run_one_sided(worker, iterations, write_window);
}

__attribute__((flatten)) void run_reads(struct worker *worker, uint64_t iterations)
{
	run_one_sided(worker, iterations, read_window);
}

/* Writes are ordered, so when this one is delivered, so are those before it. */
static void write_as_flush(struct worker *worker, size_t slot)
{
	struct endpoint *endpoint = &worker->endpoint;
	const struct payloads *payloads = &endpoint->payloads;
	struct iovec source = {(uint8_t *)payload_to_send(payloads, slot), payloads->size};
	struct fi_rma_iov target = {remote_address(worker, payload_to_receive(payloads, slot)),
				    payloads->size, worker->peer_region.key};
	struct fi_msg_rma message = {
		.msg_iov = &source,
		.desc = &endpoint->descriptor,
		.iov_count = 1,
		.addr = endpoint->peer,
		.rma_iov = &target,
		.rma_iov_count = 1,
		.context = endpoint_context(endpoint, LANE_SEND, slot),
	};
	ssize_t status;

	while ((status = fi_writemsg(endpoint->ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)))
		endpoint_recover(endpoint, "fi_writemsg", status);
	endpoint->pending[LANE_SEND]++;
	endpoint_wait(endpoint, LANE_SEND);
}

static void inject_and_flush(struct worker *worker, __attribute__((unused)) uint64_t index)
{
	struct endpoint *endpoint = &worker->endpoint;
	const struct payloads *payloads = &endpoint->payloads;
	ssize_t status;

	for (size_t slot = 0; slot + 1 < payloads->slots; slot++) {
		uint64_t target = remote_address(worker, payload_to_receive(payloads, slot));

		while ((status = fi_inject_write(endpoint->ep, payload_to_send(payloads, slot),
						 payloads->size, endpoint->peer, target,
						 worker->peer_region.key)))
			endpoint_recover(endpoint, "fi_inject_write", status);
	}
	write_as_flush(worker, payloads->slots - 1);
}

void run_flushed_writes(struct worker *worker, uint64_t iterations)
{
	run_one_sided(worker, iterations, inject_and_flush);
}
