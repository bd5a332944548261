/* The data calls that are not inlined into the timed loops: signals, variations and errors. */
#include "endpoint.h"
#include "fail.h"
#include "outcome.h"

/* Above every tag in use, so that a wildcard receive still matches its own message alone. */
#define WILDCARD_BITS ((uint64_t)0xff << 32)

ssize_t endpoint_try_signal(struct endpoint *endpoint, fi_addr_t peer)
{
	return fi_inject(endpoint->ep, endpoint->payloads.memory, 0, peer);
}

void endpoint_signal(struct endpoint *endpoint)
{
	ssize_t status;

	while ((status = endpoint_try_signal(endpoint, endpoint->peer)))
		endpoint_recover(endpoint, "fi_inject", status);
}

void endpoint_expect_signal(struct endpoint *endpoint, enum lane lane)
{
	ssize_t status;

	while ((status = fi_recv(endpoint->ep, endpoint->payloads.memory, 0, endpoint->descriptor,
				 FI_ADDR_UNSPEC, endpoint_context(endpoint, lane, 0))))
		endpoint_recover(endpoint, "fi_recv", status);
	endpoint->pending[lane]++;
}

void endpoint_await_signal(struct endpoint *endpoint)
{
	endpoint_expect_signal(endpoint, LANE_SIGNAL);
	endpoint_wait(endpoint, LANE_SIGNAL);
}

struct pieces {
	struct iovec iov[IOVEC_PIECES];
	void *descriptors[IOVEC_PIECES];
};

static void split(const struct endpoint *endpoint, const uint8_t *bytes, struct pieces *pieces)
{
	size_t size = endpoint->payloads.size;

	for (size_t i = 0; i < IOVEC_PIECES; i++) {
		size_t start = size * i / IOVEC_PIECES;

		pieces->iov[i].iov_base = (uint8_t *)bytes + start;
		pieces->iov[i].iov_len = size * (i + 1) / IOVEC_PIECES - start;
		pieces->descriptors[i] = endpoint->descriptor;
	}
}

static ssize_t post_send(struct endpoint *endpoint, const uint8_t *bytes, uint64_t tag,
			 struct fi_context2 *context)
{
	bool tagged = !(endpoint->variations & WITHOUT_TAGS);
	size_t size = endpoint->payloads.size;
	struct fid_ep *ep = endpoint->ep;
	fi_addr_t peer = endpoint->peer;
	struct pieces pieces;

	if (!(endpoint->variations & VARY_IOVECS))
		return tagged ? fi_tsend(ep, bytes, size, endpoint->descriptor, peer, tag, context)
			      : fi_send(ep, bytes, size, endpoint->descriptor, peer, context);
	split(endpoint, bytes, &pieces);
	if (tagged)
		return fi_tsendv(ep, pieces.iov, pieces.descriptors, IOVEC_PIECES, peer, tag,
				 context);
	return fi_sendv(ep, pieces.iov, pieces.descriptors, IOVEC_PIECES, peer, context);
}

ssize_t endpoint_try_varied_send(struct endpoint *endpoint, enum lane lane, size_t slot,
				 uint64_t tag)
{
	struct payloads *payloads = &endpoint->payloads;
	const uint8_t *bytes = payload_to_send(payloads, slot);
	ssize_t status;

	if (payloads->size > endpoint->inject_size || endpoint->variations & VARY_IOVECS)
		status = endpoint_posted(
			endpoint, lane,
			post_send(endpoint, bytes, tag, endpoint_context(endpoint, lane, slot)));
	else if (endpoint->variations & WITHOUT_TAGS)
		status = fi_inject(endpoint->ep, bytes, payloads->size, endpoint->peer);
	else
		status = fi_tinject(endpoint->ep, bytes, payloads->size, endpoint->peer, tag);
	if (endpoint->variations & VARY_COLD && !status && slot + 1 == payloads->slots)
		payloads_next_outgoing_set(payloads);
	return status;
}

static ssize_t post_receive(struct endpoint *endpoint, uint8_t *bytes, uint64_t tag,
			    struct fi_context2 *context)
{
	uint64_t ignore = endpoint->variations & VARY_WILDCARDS ? WILDCARD_BITS : 0;
	bool tagged = !(endpoint->variations & WITHOUT_TAGS);
	size_t size = endpoint->payloads.size;
	struct fid_ep *ep = endpoint->ep;
	fi_addr_t any = FI_ADDR_UNSPEC;
	struct pieces pieces;

	if (!(endpoint->variations & VARY_IOVECS))
		return tagged ? fi_trecv(ep, bytes, size, endpoint->descriptor, any, tag, ignore,
					 context)
			      : fi_recv(ep, bytes, size, endpoint->descriptor, any, context);
	split(endpoint, bytes, &pieces);
	if (tagged)
		return fi_trecvv(ep, pieces.iov, pieces.descriptors, IOVEC_PIECES, any, tag, ignore,
				 context);
	return fi_recvv(ep, pieces.iov, pieces.descriptors, IOVEC_PIECES, any, context);
}

ssize_t endpoint_try_varied_receive(struct endpoint *endpoint, enum lane lane, size_t slot,
				    uint64_t tag)
{
	struct payloads *payloads = &endpoint->payloads;
	size_t set = payloads->incoming_set;

	/* Before the first slot, not after the last: the final set must stay to be checked. */
	if (endpoint->variations & VARY_COLD && slot == 0)
		payloads_next_incoming_set(payloads);

	ssize_t status = post_receive(endpoint, payload_to_receive(payloads, slot), tag,
				      endpoint_context(endpoint, lane, slot));

	if (status)
		payloads->incoming_set = set;
	return endpoint_posted(endpoint, lane, status);
}

void endpoint_multi_receive(struct endpoint *endpoint, enum lane lane, size_t first, size_t count)
{
	struct iovec iov = {payload_to_receive(&endpoint->payloads, first),
			    count * endpoint->payloads.size};
	struct fi_msg message = {
		.msg_iov = &iov,
		.desc = &endpoint->descriptor,
		.iov_count = 1,
		.addr = FI_ADDR_UNSPEC,
		.context = endpoint_context(endpoint, lane, first),
	};
	ssize_t status;

	if (!iov.iov_len)
		give_up(OUTCOME_CANNOT_RUN_POINT, "empty messages never fill a buffer");
	while ((status = fi_recvmsg(endpoint->ep, &message, FI_MULTI_RECV | FI_COMPLETION)))
		endpoint_recover(endpoint, "fi_recvmsg", status);
	/* The messages, and the release of the buffer. */
	endpoint->pending[lane] += count + 1;
}

/* A release comes with the last message or in an entry of its own. */
void endpoint_count_packed(struct endpoint *endpoint, ssize_t count)
{
	for (ssize_t i = 0; i < count; i++) {
		const struct fi_cq_tagged_entry *completion = &endpoint->completions[i];
		size_t *pending = endpoint_pending_of(endpoint, completion);
		bool packed = pending == &endpoint->pending[LANE_RECEIVE] ||
			      pending == &endpoint->pending[LANE_OTHER_RECEIVE];

		*pending -= packed && completion->flags & FI_MULTI_RECV && completion->len ? 2 : 1;
	}
}

void endpoint_recover(struct endpoint *endpoint, const char *call, ssize_t status)
{
	if (status != -FI_EAGAIN)
		require_success(call, status);
	endpoint_poll(endpoint);
}

void endpoint_fail_poll(struct endpoint *endpoint, ssize_t status)
{
	struct fi_cq_err_entry entry = {0};
	char detail[256] = "";

	if (status != -FI_EAVAIL || fi_cq_readerr(endpoint->cq, &entry, 0) != 1)
		fail("fi_cq_read: %s", fi_strerror((int)-status));
	fail("an operation failed: %s (%s)", fi_strerror(entry.err),
	     fi_cq_strerror(endpoint->cq, entry.prov_errno, entry.err_data, detail,
			    sizeof(detail)));
}
