/* Asks libfabric for a provider, with the hints that favour speed and nothing that is not used. */
#include <string.h>

#include "endpoint.h"
#include "fail.h"
#include "outcome.h"

#define API_VERSION FI_VERSION(1, 17)

static struct fi_info *name_only_hints(const struct provider *provider)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints || !(hints->fabric_attr->prov_name = strdup(provider->name)))
		fail_errno("cannot allocate hints");
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	return hints;
}

static struct fi_info *full_hints(const struct endpoint_request *request)
{
	struct fi_info *hints = name_only_hints(request->provider);
	unsigned flags = request->variations;

	hints->caps = FI_MSG | request->needs.caps;
	if (flags & WITHOUT_TAGS)
		hints->caps &= ~FI_TAGGED;
	if (flags & VARY_MULTI_RECV)
		hints->caps |= FI_MULTI_RECV;
	if (flags & VARY_IOVECS)
		hints->tx_attr->iov_limit = hints->rx_attr->iov_limit = IOVEC_PIECES;
	hints->ep_attr->type = flags & VARY_CONNECTED ? FI_EP_MSG : FI_EP_RDM;
	hints->tx_attr->op_flags = request->needs.op_flags;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS | request->needs.order;
	hints->domain_attr->threading =
		flags & VARY_THREAD_SAFE ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress =
		flags & VARY_AUTO_PROGRESS ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	return hints;
}

static bool uses_ip_addresses(const struct fi_info *info)
{
	return info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
	       info->addr_format == FI_SOCKADDR_IN6;
}

static void require_provider(const struct provider *provider)
{
	struct fi_info *hints = name_only_hints(provider);
	struct fi_info *info;

	if (fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info))
		fail("libfabric has no provider '%s'; see fi_info -l, FI_PROVIDER_PATH and "
		     "FI_LOG_LEVEL=info",
		     provider->name);
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

struct fi_info *find_provider(const struct endpoint_request *request)
{
	struct fi_info *hints = full_hints(request);
	struct fi_info *info;
	int status = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info);

	/* Only now is it known that a node means an interface: shm would take it as a name. */
	if (!status && (request->insists_on_node || uses_ip_addresses(info))) {
		fi_freeinfo(info);
		status = fi_getinfo(API_VERSION, request->node, NULL, FI_SOURCE, hints, &info);
	}
	fi_freeinfo(hints);
	if (status == -FI_ENODATA) {
		require_provider(request->provider);
		give_up(OUTCOME_CANNOT_RUN_JOB, "not offered; FI_LOG_LEVEL=info tells why");
	}
	require_success("fi_getinfo", status);
	return info;
}
