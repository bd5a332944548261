/* One process's libfabric objects, and the inline calls that the timed loops are made of. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "payload.h"

enum {
	COMPLETION_BATCH = 64,
	ADDRESS_CAPACITY = 256,
};

/* A lane is a group of operations that are waited for together. */
enum lane {
	LANE_SEND,
	LANE_OTHER_SEND,
	LANE_RECEIVE,
	LANE_OTHER_RECEIVE,
	LANE_SIGNAL,
	LANE_COUNT,
};

struct address {
	uint8_t bytes[ADDRESS_CAPACITY];
};

struct endpoint {
	struct fid_ep *ep;
	struct fid_cq *cq;
	fi_addr_t peer;
	size_t inject_size;
	void *descriptor;
	struct payloads payloads;
	/* A row for each lane, so that a context's address tells its lane without a cache miss. */
	struct fi_context2 *contexts;
	unsigned row_shift;
	size_t pending[LANE_COUNT];
	struct fi_cq_tagged_entry completions[COMPLETION_BATCH];

	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_mr *mr;
};

struct endpoint_request {
	const char *provider;
	enum fi_threading threading;
	unsigned side;
	bool touch;
	size_t payload_capacity;
	size_t max_slots;
};

/* Like everything here, these end the process on failure. */
void endpoint_init(struct endpoint *endpoint, const struct endpoint_request *request);
void endpoint_fini(struct endpoint *endpoint);
struct address endpoint_address(const struct endpoint *endpoint);
void endpoint_set_peer(struct endpoint *endpoint, const struct address *address);

/* Signals are empty untagged messages, which stay out of the tagged queues under test. */
void endpoint_signal(struct endpoint *endpoint);
void endpoint_await_signal(struct endpoint *endpoint);

/* Makes room after a call that returned -FI_EAGAIN; any other `status` is fatal. */
void endpoint_recover(struct endpoint *endpoint, const char *call, ssize_t status);
__attribute__((cold)) _Noreturn void endpoint_fail_poll(struct endpoint *endpoint, ssize_t status);

static inline void endpoint_poll(struct endpoint *endpoint)
{
	ssize_t count = fi_cq_read(endpoint->cq, endpoint->completions, COMPLETION_BATCH);

	if (count < 0 && count != -FI_EAGAIN)
		endpoint_fail_poll(endpoint, count);
	for (ssize_t i = 0; i < count; i++) {
		const struct fi_context2 *context = endpoint->completions[i].op_context;

		endpoint->pending[(size_t)(context - endpoint->contexts) >> endpoint->row_shift]--;
	}
}

static inline void endpoint_wait(struct endpoint *endpoint, enum lane lane)
{
	while (endpoint->pending[lane])
		endpoint_poll(endpoint);
}

static inline struct fi_context2 *endpoint_context(const struct endpoint *endpoint, enum lane lane,
						   size_t slot)
{
	return &endpoint->contexts[((size_t)lane << endpoint->row_shift) + slot];
}

__attribute__((always_inline)) static inline void
endpoint_send(struct endpoint *endpoint, enum lane lane, size_t slot, uint64_t tag)
{
	const uint8_t *bytes = payload_to_send(&endpoint->payloads, slot);
	size_t size = endpoint->payloads.size;
	ssize_t status;

	if (size <= endpoint->inject_size) {
		while ((status = fi_tinject(endpoint->ep, bytes, size, endpoint->peer, tag)))
			endpoint_recover(endpoint, "fi_tinject", status);
		return;
	}
	while ((status = fi_tsend(endpoint->ep, bytes, size, endpoint->descriptor, endpoint->peer,
				  tag, endpoint_context(endpoint, lane, slot))))
		endpoint_recover(endpoint, "fi_tsend", status);
	endpoint->pending[lane]++;
}

__attribute__((always_inline)) static inline ssize_t
endpoint_try_receive(struct endpoint *endpoint, enum lane lane, size_t slot, uint64_t tag)
{
	ssize_t status = fi_trecv(endpoint->ep, payload_to_receive(&endpoint->payloads, slot),
				  endpoint->payloads.size, endpoint->descriptor, FI_ADDR_UNSPEC,
				  tag, 0, endpoint_context(endpoint, lane, slot));

	if (!status)
		endpoint->pending[lane]++;
	return status;
}

__attribute__((always_inline)) static inline void
endpoint_receive(struct endpoint *endpoint, enum lane lane, size_t slot, uint64_t tag)
{
	ssize_t status;

	while ((status = endpoint_try_receive(endpoint, lane, slot, tag)))
		endpoint_recover(endpoint, "fi_trecv", status);
}
