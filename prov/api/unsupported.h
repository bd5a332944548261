/* Entries that answer -FI_ENOSYS: libfabric calls through its tables without a NULL check. */
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>

int weft_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int weft_no_control(struct fid *fid, int command, void *argument);
int weft_no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);

/* The fi_ops of an object with no extensions, and of one that can only be closed. */
#define WEFT_FID_OPS(closer, binder, controller) \
	{ \
		.size = sizeof(struct fi_ops), .close = (closer), .bind = (binder), \
		.control = (controller), .ops_open = weft_no_ops_open \
	}
#define WEFT_CLOSE_ONLY_OPS(closer) WEFT_FID_OPS(closer, weft_no_bind, weft_no_control)

int weft_no_query_collective(struct fid_domain *domain, enum fi_collective_op op,
			     struct fi_collective_attr *attr, uint64_t flags);
int weft_no_av_set(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **set,
		   void *context);

int weft_no_getpeer(struct fid_ep *ep, void *address, size_t *size);
int weft_no_connect(struct fid_ep *ep, const void *address, const void *data, size_t size);
int weft_no_listen(struct fid_pep *pep);
int weft_no_accept(struct fid_ep *ep, const void *data, size_t size);
int weft_no_reject(struct fid_pep *pep, fid_t request, const void *data, size_t size);
int weft_no_shutdown(struct fid_ep *ep, uint64_t flags);
int weft_no_join(struct fid_ep *ep, const void *address, uint64_t flags, struct fid_mc **mc,
		 void *context);
int weft_no_tx_ctx(struct fid_ep *sep, int index, struct fi_tx_attr *attr, struct fid_ep **ep,
		   void *context);
int weft_no_rx_ctx(struct fid_ep *sep, int index, struct fi_rx_attr *attr, struct fid_ep **ep,
		   void *context);
ssize_t weft_no_cancel(struct fid *fid, void *context);
ssize_t weft_no_size_left(struct fid_ep *ep);
/* These two answer -FI_ENOPROTOOPT. */
int weft_no_getopt(struct fid *fid, int level, int name, void *value, size_t *size);
int weft_no_setopt(struct fid *fid, int level, int name, const void *value, size_t size);

extern struct fi_ops_ep weft_bare_ep_ops;
extern struct fi_ops_collective weft_no_collective_ops;
