/* What the cache saves: ibv_reg_mr and ibv_dereg_mr on the first RDMA device. */
#include "config.h"

#ifdef WEFT_HAVE_VERBS
#include <infiniband/verbs.h>

#include "fail.h"
#include "rcache.h"

static struct ibv_context *context;
static struct ibv_pd *domain;

static bool has_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (!devices)
		return false;
	if (*devices)
		context = ibv_open_device(*devices);
	ibv_free_device_list(devices);
	return context;
}

static void open_domain(size_t regions)
{
	(void)regions;
	domain = ibv_alloc_pd(context);
	if (!domain)
		fail_errno("rcache: ibv_alloc_pd");
}

static void register_each(uint8_t *const *regions, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct ibv_mr *mr =
			ibv_reg_mr(domain, regions[i], REGION_SIZE, IBV_ACCESS_LOCAL_WRITE);

		if (!mr)
			fail_errno("rcache: ibv_reg_mr");
		ibv_dereg_mr(mr);
	}
}

static void close_domain(void)
{
	ibv_dealloc_pd(domain);
}

const struct registrar verbs_registrar = {"ibv_reg_mr", false,	       has_device,
					  open_domain,	register_each, close_domain};
#endif
