/* The same for libibverbs. Some of its calls go through a table in the device's context. */
#include "injection.h"

#include <infiniband/verbs.h>

#define ENTRY(name, type, failure, parameters, ...) \
	static type(*real_##name) parameters; \
	static type failing_##name parameters \
	{ \
		if (!injection_is_due("ibv_" #name)) \
			return real_##name(__VA_ARGS__); \
		errno = ENOMEM; \
		return failure; \
	}

/* clang-format off */
WRAP(ibv_get_device_list, struct ibv_device **, NULL, (int *a), a)
WRAP(ibv_query_device, int, ENOMEM, (struct ibv_context *a, struct ibv_device_attr *b), a, b)
WRAP(ibv_create_comp_channel, struct ibv_comp_channel *, NULL, (struct ibv_context *a), a)
WRAP(ibv_alloc_pd, struct ibv_pd *, NULL, (struct ibv_context *a), a)
WRAP(ibv_create_cq, struct ibv_cq *, NULL, (struct ibv_context *a, int b, void *c, struct ibv_comp_channel *d, int e), a, b, c, d, e)
WRAP(ibv_create_srq, struct ibv_srq *, NULL, (struct ibv_pd *a, struct ibv_srq_init_attr *b), a, b)
WRAP(ibv_create_qp, struct ibv_qp *, NULL, (struct ibv_pd *a, struct ibv_qp_init_attr *b), a, b)
WRAP(ibv_modify_qp, int, ENOMEM, (struct ibv_qp *a, struct ibv_qp_attr *b, int c), a, b, c)
WRAP(ibv_reg_mr, struct ibv_mr *, NULL, (struct ibv_pd *a, void *b, size_t c, int d), a, b, c, d)
WRAP(ibv_reg_mr_iova2, struct ibv_mr *, NULL, (struct ibv_pd *a, void *b, size_t c, uint64_t d, unsigned e), a, b, c, d, e)

ENTRY(query_port, int, ENOMEM, (struct ibv_context *a, uint8_t b, struct ibv_port_attr *c, size_t d), a, b, c, d)
ENTRY(alloc_mw, struct ibv_mw *, NULL, (struct ibv_pd *a, enum ibv_mw_type b), a, b)
ENTRY(post_srq_recv, int, (*c = b, ENOMEM), (struct ibv_srq *a, struct ibv_recv_wr *b, struct ibv_recv_wr **c), a, b, c)
ENTRY(post_send, int, (*c = b, ENOMEM), (struct ibv_qp *a, struct ibv_send_wr *b, struct ibv_send_wr **c), a, b, c)
/* clang-format on */

#define REPLACE(table, name) (real_##name = (table).name, (table).name = failing_##name)

struct ibv_context *real_open_device(struct ibv_device *device) __asm__("__real_ibv_open_device");
struct ibv_context *wrap_open_device(struct ibv_device *device) __asm__("__wrap_ibv_open_device");

struct ibv_context *wrap_open_device(struct ibv_device *device)
{
	errno = ENOMEM;

	struct ibv_context *context =
		injection_is_due("ibv_open_device") ? NULL : real_open_device(device);

	if (context) {
		REPLACE(*verbs_get_ctx(context), query_port);
		REPLACE(context->ops, alloc_mw);
		REPLACE(context->ops, post_srq_recv);
		REPLACE(context->ops, post_send);
	}
	return context;
}
