/* The entries for calls that Weft lacks. */
#include "api/unsupported.h"

#include "base/log.h"

/* The signatures are libfabric's, and a refusal needs none of their parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define REFUSE(type, name, ...) \
	type weft_no_##name(__VA_ARGS__) \
	{ \
		return weft_refuse(FI_ENOSYS, CORE, #name " is not supported on this object"); \
	}

REFUSE(int, bind, struct fid *fid, struct fid *other, uint64_t flags)
REFUSE(int, control, struct fid *fid, int command, void *argument)
REFUSE(int, ops_open, struct fid *fid, const char *name, uint64_t flags, void **ops, void *context)
REFUSE(int, query_collective, struct fid_domain *domain, enum fi_collective_op op,
       struct fi_collective_attr *attr, uint64_t flags)
REFUSE(int, av_set, struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **set,
       void *context)
REFUSE(int, getpeer, struct fid_ep *ep, void *address, size_t *size)
REFUSE(int, connect, struct fid_ep *ep, const void *address, const void *data, size_t size)
REFUSE(int, listen, struct fid_pep *pep)
REFUSE(int, accept, struct fid_ep *ep, const void *data, size_t size)
REFUSE(int, reject, struct fid_pep *pep, fid_t request, const void *data, size_t size)
REFUSE(int, shutdown, struct fid_ep *ep, uint64_t flags)
REFUSE(int, join, struct fid_ep *ep, const void *address, uint64_t flags, struct fid_mc **mc,
       void *context)
REFUSE(int, tx_ctx, struct fid_ep *sep, int index, struct fi_tx_attr *attr, struct fid_ep **ep,
       void *context)
REFUSE(int, rx_ctx, struct fid_ep *sep, int index, struct fi_rx_attr *attr, struct fid_ep **ep,
       void *context)

REFUSE(ssize_t, cancel, struct fid *fid, void *context)
REFUSE(ssize_t, size_left, struct fid_ep *ep)

int weft_no_getopt(struct fid *fid, int level, int name, void *value, size_t *size)
{
	return weft_no_setopt(fid, level, name, value, 0);
}

int weft_no_setopt(struct fid *fid, int level, int name, const void *value, size_t size)
{
	return weft_refuse(FI_ENOPROTOOPT, EP_CTRL, "the object has no option %d at level %d", name,
			   level);
}

struct fi_ops_ep weft_bare_ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = weft_no_cancel,
	.getopt = weft_no_getopt,
	.setopt = weft_no_setopt,
	.tx_ctx = weft_no_tx_ctx,
	.rx_ctx = weft_no_rx_ctx,
	.rx_size_left = weft_no_size_left,
	.tx_size_left = weft_no_size_left,
};

REFUSE(static ssize_t, barrier, struct fid_ep *ep, fi_addr_t group, void *context)
REFUSE(static ssize_t, barrier2, struct fid_ep *ep, fi_addr_t group, uint64_t flags, void *context)
REFUSE(static ssize_t, broadcast, struct fid_ep *ep, void *buf, size_t count, void *desc,
       fi_addr_t group, fi_addr_t root, enum fi_datatype type, uint64_t flags, void *context)
REFUSE(static ssize_t, exchange, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       void *result, void *result_desc, fi_addr_t group, enum fi_datatype type, uint64_t flags,
       void *context)
REFUSE(static ssize_t, allreduce, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       void *result, void *result_desc, fi_addr_t group, enum fi_datatype type, enum fi_op op,
       uint64_t flags, void *context)
REFUSE(static ssize_t, reduce, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       void *result, void *result_desc, fi_addr_t group, fi_addr_t root, enum fi_datatype type,
       enum fi_op op, uint64_t flags, void *context)
REFUSE(static ssize_t, scatter_gather, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       void *result, void *result_desc, fi_addr_t group, fi_addr_t root, enum fi_datatype type,
       uint64_t flags, void *context)
REFUSE(static ssize_t, collective_msg, struct fid_ep *ep, const struct fi_msg_collective *msg,
       struct fi_ioc *results, void **result_desc, size_t result_count, uint64_t flags)

struct fi_ops_collective weft_no_collective_ops = {
	.size = sizeof(struct fi_ops_collective),
	.barrier = weft_no_barrier,
	.barrier2 = weft_no_barrier2,
	.broadcast = weft_no_broadcast,
	.alltoall = weft_no_exchange,
	.allgather = weft_no_exchange,
	.allreduce = weft_no_allreduce,
	.reduce_scatter = weft_no_allreduce,
	.reduce = weft_no_reduce,
	.scatter = weft_no_scatter_gather,
	.gather = weft_no_scatter_gather,
	.msg = weft_no_collective_msg,
};

/* NOLINTEND(misc-unused-parameters) */
