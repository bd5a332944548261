/* Opens, connects and closes an endpoint on any provider. */
#include "endpoint.h"

#include <rdma/fi_cm.h>

#include "fail.h"

enum {
	CQ_SIZE = 1024,
};

void require_success(const char *call, ssize_t status)
{
	if (status)
		fail("%s: %s", call, fi_strerror((int)-status));
}

static void open_endpoint(struct endpoint *endpoint, struct fi_info *info)
{
	/* A multi-receive buffer is released only when it is full. */
	size_t least_room = 1;

	must(fi_endpoint, endpoint->domain, info, &endpoint->ep, NULL);
	must(fi_ep_bind, endpoint->ep, endpoint->av ? &endpoint->av->fid : &endpoint->eq->fid, 0);
	must(fi_ep_bind, endpoint->ep, &endpoint->cq->fid, FI_TRANSMIT | FI_RECV);
	if (endpoint->variations & VARY_MULTI_RECV)
		must(fi_setopt, &endpoint->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
		     &least_room, sizeof(least_room));
	must(fi_enable, endpoint->ep);
}

static void open_connectionless(struct endpoint *endpoint, size_t peer_count)
{
	struct fi_av_attr attr = {.type = endpoint->info->domain_attr->av_type,
				  .count = peer_count + 1};

	must(fi_av_open, endpoint->domain, &attr, &endpoint->av, NULL);
	open_endpoint(endpoint, endpoint->info);
}

static void open_connected(struct endpoint *endpoint, bool listens)
{
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};

	must(fi_eq_open, endpoint->fabric, &attr, &endpoint->eq, NULL);
	if (!listens) {
		open_endpoint(endpoint, endpoint->info);
		return;
	}
	must(fi_passive_ep, endpoint->fabric, endpoint->info, &endpoint->listener, NULL);
	must(fi_pep_bind, endpoint->listener, &endpoint->eq->fid, 0);
	must(fi_listen, endpoint->listener);
}

void endpoint_init(struct endpoint *endpoint, const struct endpoint_request *request)
{
	struct fi_info *info = find_provider(request);
	struct fi_cq_attr cq_attr = {
		.format = FI_CQ_FORMAT_TAGGED,
		.size = CQ_SIZE,
		.wait_obj = request->variations & VARY_BLOCKING ? FI_WAIT_UNSPEC : FI_WAIT_NONE,
	};

	*endpoint = (struct endpoint){
		.info = info,
		.inject_size = info->tx_attr->inject_size,
		.variations = request->variations,
	};
	must(fi_fabric, info->fabric_attr, &endpoint->fabric, NULL);
	must(fi_domain, endpoint->fabric, info, &endpoint->domain, NULL);
	must(fi_cq_open, endpoint->domain, &cq_attr, &endpoint->cq, NULL);
	if (request->variations & VARY_CONNECTED)
		open_connected(endpoint, request->side == 1);
	else
		open_connectionless(endpoint, request->peer_count);

	while (((size_t)1 << endpoint->row_shift) < request->max_slots)
		endpoint->row_shift++;
	endpoint->contexts =
		allocate((size_t)LANE_COUNT << endpoint->row_shift, sizeof(*endpoint->contexts));
}

struct address endpoint_address(const struct endpoint *endpoint)
{
	struct address address = {0};
	size_t length = sizeof(address.bytes);

	if (endpoint->listener)
		must(fi_getname, &endpoint->listener->fid, address.bytes, &length);
	else if (endpoint->av)
		must(fi_getname, &endpoint->ep->fid, address.bytes, &length);
	return address;
}

fi_addr_t endpoint_insert(struct endpoint *endpoint, const struct address *address)
{
	fi_addr_t peer;
	int inserted = fi_av_insert(endpoint->av, address->bytes, 1, &peer, 0, NULL);

	if (inserted != 1)
		require_success("fi_av_insert", inserted ? inserted : -FI_EINVAL);
	return peer;
}

static struct fi_info *await_event(struct endpoint *endpoint, uint32_t expected)
{
	struct fi_eq_err_entry error = {0};
	struct fi_eq_cm_entry entry;
	uint32_t event;
	ssize_t length;

	do
		length = fi_eq_sread(endpoint->eq, &event, &entry, sizeof(entry), -1, 0);
	while (length == -FI_EAGAIN);
	if (length == -FI_EAVAIL && fi_eq_readerr(endpoint->eq, &error, 0) > 0)
		length = -error.err;
	if (length < 0)
		fail("cannot connect: %s", fi_strerror((int)-length));
	if (event != expected)
		fail("cannot connect: got event %u, not %u", event, expected);
	return entry.info;
}

void endpoint_connect(struct endpoint *endpoint, const struct address *address)
{
	if (endpoint->av) {
		endpoint->peer = endpoint_insert(endpoint, address);
		return;
	}
	if (endpoint->listener) {
		struct fi_info *request = await_event(endpoint, FI_CONNREQ);

		open_endpoint(endpoint, request);
		must(fi_accept, endpoint->ep, NULL, 0);
		fi_freeinfo(request);
	} else {
		must(fi_connect, endpoint->ep, address->bytes, NULL, 0);
	}
	await_event(endpoint, FI_CONNECTED);
}

struct region endpoint_adopt(struct endpoint *endpoint, const struct payloads *payloads)
{
	int mode = endpoint->info->domain_attr->mr_mode;
	uint64_t access = FI_SEND | FI_RECV;

	endpoint->payloads = *payloads;
	if (endpoint->info->caps & (FI_RMA | FI_ATOMIC))
		access |= FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	else if (!(mode & FI_MR_LOCAL))
		return (struct region){0};

	must(fi_mr_reg, endpoint->domain, payloads->memory, 2 * payloads->capacity, access, 0, 0, 0,
	     &endpoint->mr, NULL);
	if (mode & FI_MR_ENDPOINT) {
		must(fi_mr_bind, endpoint->mr, &endpoint->ep->fid, 0);
		must(fi_mr_enable, endpoint->mr);
	}
	endpoint->descriptor = fi_mr_desc(endpoint->mr);
	return (struct region){
		.key = fi_mr_key(endpoint->mr),
		.base = mode & FI_MR_VIRT_ADDR ? (uintptr_t)payloads->memory : 0,
	};
}

void endpoint_stop(struct endpoint *endpoint)
{
	must(fi_close, &endpoint->ep->fid);
	if (endpoint->mr)
		must(fi_close, &endpoint->mr->fid);
	endpoint->ep = NULL;
}

void endpoint_fini(struct endpoint *endpoint)
{
	if (endpoint->ep)
		endpoint_stop(endpoint);
	if (endpoint->listener)
		must(fi_close, &endpoint->listener->fid);
	must(fi_close, &endpoint->cq->fid);
	must(fi_close, endpoint->av ? &endpoint->av->fid : &endpoint->eq->fid);
	must(fi_close, &endpoint->domain->fid);
	must(fi_close, &endpoint->fabric->fid);
	fi_freeinfo(endpoint->info);
	free(endpoint->contexts);
}
