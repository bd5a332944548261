/* An endpoint with its libfabric objects, and the inline calls that the timed loops are made of. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "payload.h"
#include "provider.h"

#define must(function, ...) require_success(#function, function(__VA_ARGS__))

enum {
	IOVEC_PIECES = 3,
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
	LANE_OTHER_SIGNAL,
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
	unsigned variations;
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
	struct fid_eq *eq;
	struct fid_pep *listener;
};

/* What a workload asks of a provider, besides untagged messages. */
struct needs {
	uint64_t caps;
	uint64_t op_flags;
	uint64_t order;
};

struct endpoint_request {
	const struct provider *provider;
	const char *node;
	bool insists_on_node; /* Even if the provider's addresses are not IP addresses. */
	struct needs needs;
	unsigned variations;
	unsigned side;
	size_t max_slots;
	size_t peer_count;
};

/* How a peer names the payload memory in one-sided operations. */
struct region {
	uint64_t key;
	uint64_t base;
};

/* Like everything here, these end the process on failure. */
void require_success(const char *call, ssize_t status);
struct fi_info *find_provider(const struct endpoint_request *request);

/* In this order: init, swap addresses, connect, adopt. */
void endpoint_init(struct endpoint *endpoint, const struct endpoint_request *request);
struct address endpoint_address(const struct endpoint *endpoint);
void endpoint_connect(struct endpoint *endpoint, const struct address *address);
struct region endpoint_adopt(struct endpoint *endpoint, const struct payloads *payloads);

/* Returns another peer's handle. */
fi_addr_t endpoint_insert(struct endpoint *endpoint, const struct address *address);

/* Fini stops it too. Stopping first lets go of the payload memory while the domain lasts. */
void endpoint_stop(struct endpoint *endpoint);
void endpoint_fini(struct endpoint *endpoint);

/* Signals are empty untagged messages, which stay out of the tagged queues under test. */
ssize_t endpoint_try_signal(struct endpoint *endpoint, fi_addr_t peer);
void endpoint_signal(struct endpoint *endpoint);
void endpoint_expect_signal(struct endpoint *endpoint, enum lane lane);
void endpoint_await_signal(struct endpoint *endpoint);

/* The variations, kept out of line so that the plain calls pay one predictable branch. */
ssize_t endpoint_try_varied_send(struct endpoint *endpoint, enum lane lane, size_t slot,
				 uint64_t tag);
ssize_t endpoint_try_varied_receive(struct endpoint *endpoint, enum lane lane, size_t slot,
				    uint64_t tag);
void endpoint_multi_receive(struct endpoint *endpoint, enum lane lane, size_t first, size_t count);
void endpoint_count_packed(struct endpoint *endpoint, ssize_t count);

/* Makes room after a call that returned -FI_EAGAIN; any other `status` is fatal. */
void endpoint_recover(struct endpoint *endpoint, const char *call, ssize_t status);
__attribute__((cold)) _Noreturn void endpoint_fail_poll(struct endpoint *endpoint, ssize_t status);

static inline size_t *endpoint_pending_of(struct endpoint *endpoint,
					  const struct fi_cq_tagged_entry *completion)
{
	const struct fi_context2 *context = completion->op_context;

	return &endpoint->pending[(size_t)(context - endpoint->contexts) >> endpoint->row_shift];
}

/* `count` is what a read of the completion queue returned. */
static inline void endpoint_count(struct endpoint *endpoint, ssize_t count)
{
	if (count == -FI_EAGAIN)
		return;
	if (count < 0)
		endpoint_fail_poll(endpoint, count);
	if (endpoint->variations & VARY_MULTI_RECV)
		endpoint_count_packed(endpoint, count);
	else
		for (ssize_t i = 0; i < count; i++)
			--*endpoint_pending_of(endpoint, &endpoint->completions[i]);
}

static inline void endpoint_poll(struct endpoint *endpoint)
{
	endpoint_count(endpoint, fi_cq_read(endpoint->cq, endpoint->completions, COMPLETION_BATCH));
}

static inline void endpoint_wait(struct endpoint *endpoint, enum lane lane)
{
	while (endpoint->pending[lane]) {
		if (endpoint->variations & VARY_BLOCKING)
			endpoint_count(endpoint, fi_cq_sread(endpoint->cq, endpoint->completions,
							     COMPLETION_BATCH, NULL, -1));
		else
			endpoint_poll(endpoint);
	}
}

static inline struct fi_context2 *endpoint_context(const struct endpoint *endpoint, enum lane lane,
						   size_t slot)
{
	return &endpoint->contexts[((size_t)lane << endpoint->row_shift) + slot];
}

/* Passes on the status of a call that, if it succeeded, owes a completion. */
static inline ssize_t endpoint_posted(struct endpoint *endpoint, enum lane lane, ssize_t status)
{
	if (!status)
		endpoint->pending[lane]++;
	return status;
}

__attribute__((always_inline)) static inline ssize_t
endpoint_try_send(struct endpoint *endpoint, enum lane lane, size_t slot, uint64_t tag)
{
	if (__builtin_expect(endpoint->variations & VARIED_CALLS, 0))
		return endpoint_try_varied_send(endpoint, lane, slot, tag);

	const uint8_t *bytes = payload_to_send(&endpoint->payloads, slot);
	size_t size = endpoint->payloads.size;

	if (size <= endpoint->inject_size)
		return fi_tinject(endpoint->ep, bytes, size, endpoint->peer, tag);
	return endpoint_posted(endpoint, lane,
			       fi_tsend(endpoint->ep, bytes, size, endpoint->descriptor,
					endpoint->peer, tag,
					endpoint_context(endpoint, lane, slot)));
}

__attribute__((always_inline)) static inline void
endpoint_send(struct endpoint *endpoint, enum lane lane, size_t slot, uint64_t tag)
{
	ssize_t status;

	while ((status = endpoint_try_send(endpoint, lane, slot, tag)))
		endpoint_recover(endpoint, "send", status);
}

__attribute__((always_inline)) static inline ssize_t
endpoint_try_receive(struct endpoint *endpoint, enum lane lane, size_t slot, uint64_t tag)
{
	if (__builtin_expect(endpoint->variations & VARIED_CALLS, 0))
		return endpoint_try_varied_receive(endpoint, lane, slot, tag);
	return endpoint_posted(endpoint, lane,
			       fi_trecv(endpoint->ep, payload_to_receive(&endpoint->payloads, slot),
					endpoint->payloads.size, endpoint->descriptor,
					FI_ADDR_UNSPEC, tag, 0,
					endpoint_context(endpoint, lane, slot)));
}

__attribute__((always_inline)) static inline void
endpoint_receive(struct endpoint *endpoint, enum lane lane, size_t slot, uint64_t tag)
{
	ssize_t status;

	while ((status = endpoint_try_receive(endpoint, lane, slot, tag)))
		endpoint_recover(endpoint, "receive", status);
}
