/* The atomic calls. They count elements, and the layers below count bytes. */
#include "api/access.h"

/* No call needs a descriptor. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define PLAIN WEFT_IS_ATOMIC
#define FETCH (PLAIN | WEFT_FETCHES)
#define COMPARE (FETCH | WEFT_COMPARES)

struct elements {
	const struct fi_ioc *pieces;
	size_t count;
};

WEFT_INLINE int check(uint8_t form, enum fi_datatype datatype, enum fi_op op, size_t count,
		      size_t *size)
{
	size_t element = weft_atomic_valid_size(weft_atomic_form_of(form), datatype, op);

	if (weft_unlikely(!element))
		return weft_refuse(FI_EOPNOTSUPP, EP_DATA,
				   "this call has no operation %d on type %d", op, datatype);
	*size = count * element;
	if (weft_unlikely(count > WEFT_ATOMIC_LIMIT || *size > WEFT_ATOMIC_LIMIT))
		return weft_refuse(FI_EMSGSIZE, EP_DATA,
				   "%zu elements exceed the %zu bytes of an atomic", count,
				   WEFT_ATOMIC_LIMIT);
	return 0;
}

WEFT_INLINE ssize_t post(struct fid_ep *ep, uint8_t form, const uint8_t *operands,
			 const uint8_t *compares, uint8_t *results, size_t count, fi_addr_t peer,
			 uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op op,
			 void *context, uint64_t flags)
{
	size_t size;
	int ret = check(form, datatype, op, count, &size);

	if (ret)
		return ret;
	return weft_post_access(ep, (struct weft_access){.size = size,
							 WEFT_ONE_RANGE(address, size, key),
							 .operands = WEFT_ONE_PART(operands, size),
							 .compares = WEFT_ONE_PART(compares, size),
							 .results = WEFT_ONE_PART(results, size),
							 .form = form,
							 .datatype = datatype,
							 .operation = op,
							 .to = peer,
							 .flags = flags,
							 .context = context});
}

/* Past the limit of an atomic, one count is as good as another. */
static size_t bytes_of(size_t count, size_t element)
{
	return weft_min(count, WEFT_ATOMIC_LIMIT + 1) * element;
}

/* False unless the elements fit the limits and cover `size` bytes. */
static bool convert(struct weft_parts *list, struct iovec *room, struct elements elements,
		    size_t element, size_t size)
{
	if (elements.count > WEFT_IOV_LIMIT)
		return false;
	for (size_t i = 0; i < elements.count; i++)
		room[i] = (struct iovec){elements.pieces[i].addr,
					 bytes_of(elements.pieces[i].count, element)};
	*list = (struct weft_parts){room, elements.count};
	return weft_iov_size(room, elements.count) >= size;
}

static ssize_t post_msg(struct fid_ep *fid, uint8_t form, const struct fi_msg_atomic *msg,
			struct elements compares, struct elements results, uint64_t flags)
{
	struct elements operands = {msg->msg_iov, msg->op == FI_ATOMIC_READ ? 0 : msg->iov_count};
	struct elements counted = msg->op == FI_ATOMIC_READ ? results : operands;
	struct weft_access access = {.form = form,
				     .datatype = msg->datatype,
				     .operation = msg->op,
				     .to = msg->addr,
				     .data = flags & FI_REMOTE_CQ_DATA ? msg->data : 0,
				     .flags = weft_tx_flags(weft_ep_of(&fid->fid), flags),
				     .context = msg->context};
	struct fi_rma_iov ranges[WEFT_RANGE_LIMIT];
	struct iovec room[3][WEFT_IOV_LIMIT];
	size_t element = weft_atomic_size(msg->datatype), count = 0;

	for (size_t i = 0; i < weft_min(counted.count, WEFT_IOV_LIMIT); i++)
		count += bytes_of(counted.pieces[i].count, 1);

	int ret = check(form, msg->datatype, msg->op, count, &access.size);
	if (ret)
		return ret;
	if (!convert(&access.operands, room[0], operands, element, 0) ||
	    !convert(&access.compares, room[1], compares, element,
		     form & WEFT_COMPARES ? access.size : 0) ||
	    !convert(&access.results, room[2], results, element,
		     form & WEFT_FETCHES ? access.size : 0))
		return weft_refuse(
			FI_EINVAL, EP_DATA,
			"a vector exceeds iov_limit, or has fewer elements than the operands");
	for (size_t i = 0; i < weft_min(msg->rma_iov_count, WEFT_RANGE_LIMIT); i++)
		ranges[i] = (struct fi_rma_iov){msg->rma_iov[i].addr,
						bytes_of(msg->rma_iov[i].count, element),
						msg->rma_iov[i].key};
	return weft_post_vector_access(fid, &access, ranges, msg->rma_iov_count);
}

static ssize_t post_vector(struct fid_ep *fid, uint8_t form, struct elements operands,
			   struct elements compares, struct elements results, fi_addr_t peer,
			   uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op op,
			   void *context)
{
	const struct fi_rma_ioc range = {address, SIZE_MAX, key};
	const struct fi_msg_atomic msg = {operands.pieces, NULL, operands.count, peer, &range, 1,
					  datatype,	   op,	 context,	 0};

	return post_msg(fid, form, &msg, compares, results, weft_ep_of(&fid->fid)->tx_flags);
}

#define NONE ((struct elements){0})
#define LIST(pieces, count) ((struct elements){pieces, count})

static ssize_t plain(struct fid_ep *ep, const void *operands, size_t count, void *desc,
		     fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype,
		     enum fi_op op, void *context)
{
	return post(ep, PLAIN, operands, NULL, NULL, count, peer, address, key, datatype, op,
		    context, weft_usual_tx_flags(ep));
}

static ssize_t plain_vector(struct fid_ep *ep, const struct fi_ioc *operands, void **desc,
			    size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op, void *context)
{
	return post_vector(ep, PLAIN, LIST(operands, count), NONE, NONE, peer, address, key,
			   datatype, op, context);
}

static ssize_t plain_msg(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return post_msg(ep, PLAIN, msg, NONE, NONE, flags);
}

static ssize_t plain_inject(struct fid_ep *ep, const void *operands, size_t count, fi_addr_t peer,
			    uint64_t address, uint64_t key, enum fi_datatype datatype,
			    enum fi_op op)
{
	return post(ep, PLAIN, operands, NULL, NULL, count, peer, address, key, datatype, op, NULL,
		    FI_INJECT);
}

static ssize_t fetch(struct fid_ep *ep, const void *operands, size_t count, void *desc,
		     void *results, void *result_desc, fi_addr_t peer, uint64_t address,
		     uint64_t key, enum fi_datatype datatype, enum fi_op op, void *context)
{
	return post(ep, FETCH, operands, NULL, results, count, peer, address, key, datatype, op,
		    context, weft_usual_tx_flags(ep));
}

static ssize_t fetch_vector(struct fid_ep *ep, const struct fi_ioc *operands, void **desc,
			    size_t count, struct fi_ioc *results, void **result_desc,
			    size_t result_count, fi_addr_t peer, uint64_t address, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op, void *context)
{
	return post_vector(ep, FETCH, LIST(operands, count), NONE, LIST(results, result_count),
			   peer, address, key, datatype, op, context);
}

static ssize_t fetch_msg(struct fid_ep *ep, const struct fi_msg_atomic *msg, struct fi_ioc *results,
			 void **result_desc, size_t result_count, uint64_t flags)
{
	return post_msg(ep, FETCH, msg, NONE, LIST(results, result_count), flags);
}

static ssize_t compare(struct fid_ep *ep, const void *operands, size_t count, void *desc,
		       const void *compares, void *compare_desc, void *results, void *result_desc,
		       fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype,
		       enum fi_op op, void *context)
{
	return post(ep, COMPARE, operands, compares, results, count, peer, address, key, datatype,
		    op, context, weft_usual_tx_flags(ep));
}

static ssize_t compare_vector(struct fid_ep *ep, const struct fi_ioc *operands, void **desc,
			      size_t count, const struct fi_ioc *compares, void **compare_desc,
			      size_t compare_count, struct fi_ioc *results, void **result_desc,
			      size_t result_count, fi_addr_t peer, uint64_t address, uint64_t key,
			      enum fi_datatype datatype, enum fi_op op, void *context)
{
	return post_vector(ep, COMPARE, LIST(operands, count), LIST(compares, compare_count),
			   LIST(results, result_count), peer, address, key, datatype, op, context);
}

static ssize_t compare_msg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			   const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
			   struct fi_ioc *results, void **result_desc, size_t result_count,
			   uint64_t flags)
{
	return post_msg(ep, COMPARE, msg, LIST(compares, compare_count),
			LIST(results, result_count), flags);
}

static int largest_count(uint8_t form, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	if (!weft_atomic_valid(weft_atomic_form_of(form), datatype, op))
		return -FI_EOPNOTSUPP;
	if (count)
		*count = WEFT_ATOMIC_LIMIT / weft_atomic_size(datatype);
	return 0;
}

static int plain_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return largest_count(PLAIN, datatype, op, count);
}

static int fetch_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return largest_count(FETCH, datatype, op, count);
}

static int compare_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return largest_count(COMPARE, datatype, op, count);
}

int weft_query_atomic(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		      struct fi_atomic_attr *attr, uint64_t flags)
{
	if (flags & FI_TAGGED)
		return weft_refuse(FI_EOPNOTSUPP, DOMAIN, "atomics cannot target tagged receives");
	if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return weft_refuse(FI_EBADFLAGS, DOMAIN,
				   "the flags are FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC or none");

	int ret = largest_count(flags == FI_COMPARE_ATOMIC ? COMPARE
				: flags			   ? FETCH
							   : PLAIN,
				datatype, op, attr ? &attr->count : NULL);
	if (!ret && attr)
		attr->size = weft_atomic_size(datatype);
	return ret;
}

struct fi_ops_atomic weft_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = plain,
	.writev = plain_vector,
	.writemsg = plain_msg,
	.inject = plain_inject,
	.readwrite = fetch,
	.readwritev = fetch_vector,
	.readwritemsg = fetch_msg,
	.compwrite = compare,
	.compwritev = compare_vector,
	.compwritemsg = compare_msg,
	.writevalid = plain_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};

/* NOLINTEND(misc-unused-parameters) */
