/* Opens and closes a loopback endpoint on any provider, with the hints that favour speed. */
#include "endpoint.h"

#include <rdma/fi_cm.h>
#include <string.h>

#include "fail.h"

#define API_VERSION FI_VERSION(1, 17)
#define CQ_SIZE 1024

#define must(function, ...) require_success(#function, function(__VA_ARGS__))

static void require_success(const char *call, ssize_t status)
{
	if (status)
		fail("%s: %s", call, fi_strerror((int)-status));
}

static struct fi_info *make_hints(const struct endpoint_request *request)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints || !(hints->fabric_attr->prov_name = strdup(request->provider)))
		fail_errno("cannot allocate hints");
	hints->caps = FI_TAGGED | FI_MSG;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = request->threading;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	return hints;
}

static bool uses_ip_addresses(const struct fi_info *info)
{
	return info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
	       info->addr_format == FI_SOCKADDR_IN6;
}

static struct fi_info *find_provider(const struct endpoint_request *request)
{
	struct fi_info *hints = make_hints(request);
	struct fi_info *info;
	int status = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info);

	/* Only now is it known that a node means an interface: shm would take it as a name. */
	if (!status && uses_ip_addresses(info)) {
		fi_freeinfo(info);
		status = fi_getinfo(API_VERSION, "127.0.0.1", NULL, FI_SOURCE, hints, &info);
	}
	fi_freeinfo(hints);
	if (status == -FI_ENODATA)
		fail("libfabric has no provider '%s' with tagged messages on loopback; "
		     "see fi_info -l, FI_PROVIDER_PATH and FI_LOG_LEVEL=info",
		     request->provider);
	require_success("fi_getinfo", status);
	return info;
}

static void register_payloads(struct endpoint *endpoint, size_t capacity)
{
	must(fi_mr_reg, endpoint->domain, endpoint->payloads.outgoing, 2 * capacity,
	     FI_SEND | FI_RECV, 0, 0, 0, &endpoint->mr, NULL);
	if (endpoint->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
		must(fi_mr_bind, endpoint->mr, &endpoint->ep->fid, 0);
		must(fi_mr_enable, endpoint->mr);
	}
	endpoint->descriptor = fi_mr_desc(endpoint->mr);
}

void endpoint_init(struct endpoint *endpoint, const struct endpoint_request *request)
{
	struct fi_info *info = find_provider(request);
	struct fi_av_attr av_attr = {.type = info->domain_attr->av_type, .count = 2};
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED, .size = CQ_SIZE};

	*endpoint = (struct endpoint){.info = info, .inject_size = info->tx_attr->inject_size};
	must(fi_fabric, info->fabric_attr, &endpoint->fabric, NULL);
	must(fi_domain, endpoint->fabric, info, &endpoint->domain, NULL);
	must(fi_av_open, endpoint->domain, &av_attr, &endpoint->av, NULL);
	must(fi_cq_open, endpoint->domain, &cq_attr, &endpoint->cq, NULL);
	must(fi_endpoint, endpoint->domain, info, &endpoint->ep, NULL);
	must(fi_ep_bind, endpoint->ep, &endpoint->av->fid, 0);
	must(fi_ep_bind, endpoint->ep, &endpoint->cq->fid, FI_TRANSMIT | FI_RECV);
	must(fi_enable, endpoint->ep);

	while (((size_t)1 << endpoint->row_shift) < request->max_slots)
		endpoint->row_shift++;
	endpoint->contexts =
		allocate((size_t)LANE_COUNT << endpoint->row_shift, sizeof(*endpoint->contexts));
	payloads_init(&endpoint->payloads, request->payload_capacity, request->side,
		      request->touch);
	if (info->domain_attr->mr_mode & FI_MR_LOCAL)
		register_payloads(endpoint, request->payload_capacity);
}

void endpoint_fini(struct endpoint *endpoint)
{
	must(fi_close, &endpoint->ep->fid);
	if (endpoint->mr)
		must(fi_close, &endpoint->mr->fid);
	must(fi_close, &endpoint->cq->fid);
	must(fi_close, &endpoint->av->fid);
	must(fi_close, &endpoint->domain->fid);
	must(fi_close, &endpoint->fabric->fid);
	fi_freeinfo(endpoint->info);
	payloads_fini(&endpoint->payloads);
	free(endpoint->contexts);
}

struct address endpoint_address(const struct endpoint *endpoint)
{
	struct address address = {0};
	size_t length = sizeof(address.bytes);

	must(fi_getname, &endpoint->ep->fid, address.bytes, &length);
	return address;
}

void endpoint_set_peer(struct endpoint *endpoint, const struct address *address)
{
	int inserted = fi_av_insert(endpoint->av, address->bytes, 1, &endpoint->peer, 0, NULL);

	if (inserted != 1)
		require_success("fi_av_insert", inserted ? inserted : -FI_EINVAL);
}

void endpoint_signal(struct endpoint *endpoint)
{
	ssize_t status;

	while ((status = fi_inject(endpoint->ep, endpoint->payloads.outgoing, 0, endpoint->peer)))
		endpoint_recover(endpoint, "fi_inject", status);
}

void endpoint_await_signal(struct endpoint *endpoint)
{
	ssize_t status;

	while ((status = fi_recv(endpoint->ep, endpoint->payloads.incoming, 0, endpoint->descriptor,
				 FI_ADDR_UNSPEC, endpoint_context(endpoint, LANE_SIGNAL, 0))))
		endpoint_recover(endpoint, "fi_recv", status);
	endpoint->pending[LANE_SIGNAL]++;
	endpoint_wait(endpoint, LANE_SIGNAL);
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
