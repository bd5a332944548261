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
REFUSE(int, passive_ep, struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **pep,
       void *context)
REFUSE(int, wait_open, struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **set)
REFUSE(int, cq_open, struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
       void *context)
REFUSE(int, endpoint, struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
       void *context)
REFUSE(int, cntr_open, struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **cntr,
       void *context)
REFUSE(int, poll_open, struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **set)
REFUSE(int, stx_context, struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **stx,
       void *context)
REFUSE(int, srx_context, struct fid_domain *domain, struct fi_rx_attr *attr, struct fid_ep **srx,
       void *context)
REFUSE(int, query_atomic, struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
       struct fi_atomic_attr *attr, uint64_t flags)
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

REFUSE(static ssize_t, read, struct fid_ep *ep, void *buf, size_t count, void *desc, fi_addr_t peer,
       uint64_t address, uint64_t key, void *context)
REFUSE(static ssize_t, rma_vector, struct fid_ep *ep, const struct iovec *iov, void **desc,
       size_t count, fi_addr_t peer, uint64_t address, uint64_t key, void *context)
REFUSE(static ssize_t, rma_msg, struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
REFUSE(static ssize_t, write, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       fi_addr_t peer, uint64_t address, uint64_t key, void *context)
REFUSE(static ssize_t, inject_write, struct fid_ep *ep, const void *buf, size_t count,
       fi_addr_t peer, uint64_t address, uint64_t key)
REFUSE(static ssize_t, writedata, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key, void *context)
REFUSE(static ssize_t, inject_writedata, struct fid_ep *ep, const void *buf, size_t count,
       uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key)

struct fi_ops_rma weft_no_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = weft_no_read,
	.readv = weft_no_rma_vector,
	.writev = weft_no_rma_vector,
	.readmsg = weft_no_rma_msg,
	.writemsg = weft_no_rma_msg,
	.write = weft_no_write,
	.inject = weft_no_inject_write,
	.writedata = weft_no_writedata,
	.injectdata = weft_no_inject_writedata,
};

REFUSE(static ssize_t, atomic, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype type, enum fi_op op,
       void *context)
REFUSE(static ssize_t, atomicv, struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
       size_t count, fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype type,
       enum fi_op op, void *context)
REFUSE(static ssize_t, atomicmsg, struct fid_ep *ep, const struct fi_msg_atomic *msg,
       uint64_t flags)
REFUSE(static ssize_t, inject_atomic, struct fid_ep *ep, const void *buf, size_t count,
       fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype type, enum fi_op op)
REFUSE(static ssize_t, fetch_atomic, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       void *result, void *result_desc, fi_addr_t peer, uint64_t address, uint64_t key,
       enum fi_datatype type, enum fi_op op, void *context)
REFUSE(static ssize_t, fetch_atomicv, struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
       size_t count, struct fi_ioc *results, void **result_desc, size_t result_count,
       fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype type, enum fi_op op,
       void *context)
REFUSE(static ssize_t, fetch_atomicmsg, struct fid_ep *ep, const struct fi_msg_atomic *msg,
       struct fi_ioc *results, void **result_desc, size_t result_count, uint64_t flags)
REFUSE(static ssize_t, compare_atomic, struct fid_ep *ep, const void *buf, size_t count, void *desc,
       const void *compare, void *compare_desc, void *result, void *result_desc, fi_addr_t peer,
       uint64_t address, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
REFUSE(static ssize_t, compare_atomicv, struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
       size_t count, const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
       struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
       uint64_t address, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
REFUSE(static ssize_t, compare_atomicmsg, struct fid_ep *ep, const struct fi_msg_atomic *msg,
       const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
       struct fi_ioc *results, void **result_desc, size_t result_count, uint64_t flags)
REFUSE(static int, atomicvalid, struct fid_ep *ep, enum fi_datatype type, enum fi_op op,
       size_t *count)

struct fi_ops_atomic weft_no_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = weft_no_atomic,
	.writev = weft_no_atomicv,
	.writemsg = weft_no_atomicmsg,
	.inject = weft_no_inject_atomic,
	.readwrite = weft_no_fetch_atomic,
	.readwritev = weft_no_fetch_atomicv,
	.readwritemsg = weft_no_fetch_atomicmsg,
	.compwrite = weft_no_compare_atomic,
	.compwritev = weft_no_compare_atomicv,
	.compwritemsg = weft_no_compare_atomicmsg,
	.writevalid = weft_no_atomicvalid,
	.readwritevalid = weft_no_atomicvalid,
	.compwritevalid = weft_no_atomicvalid,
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
