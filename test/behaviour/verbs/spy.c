/* The program exports these ibv_ functions, so the plugin calls them in place of the library's. */
#include "spy.h"

#include "../harness/op.h"

#include <dlfcn.h>

#define FEEBLE_DEPTH 16
#define NO_SUCH_PAIR 0xabcde

#define REAL(name) ((__typeof__(name) *)dlsym(dlopen("libibverbs.so.1", RTLD_LAZY), #name))

struct spy spy;
static bool faking_event;
static int (*real_post_send)(struct ibv_qp *qp, struct ibv_send_wr *request,
			     struct ibv_send_wr **refused);

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	int error = REAL(ibv_query_device)(context, device_attr);

	if (spy.feeble)
		device_attr->max_qp_wr = device_attr->max_srq_wr = FEEBLE_DEPTH;
	if (spy.windowless)
		device_attr->device_cap_flags &=
			~(IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	return error;
}

static void do_damage(struct ibv_sge *message)
{
	const struct damage *damage = spy.damage;

	((uint8_t *)message->addr)[damage->offset] = damage->value;
	message->length = damage->length ?: message->length;
	spy.damage = NULL;
}

static int spied_post_send(struct ibv_qp *qp, struct ibv_send_wr *request,
			   struct ibv_send_wr **refused)
{
	spy.posts++;
	spy.signalled_posts += !!(request->send_flags & IBV_SEND_SIGNALED);
	if (spy.feeble)
		expect(!(request->send_flags & IBV_SEND_INLINE));
	if (request->opcode == IBV_WR_RDMA_READ) {
		spy.reads++;
		spy.read = *request;
		spy.read_into = *request->sg_list;
	}
	if (spy.damage && request->opcode == IBV_WR_SEND && request->sg_list->length > SMALL)
		do_damage(request->sg_list);
	return real_post_send(qp, request, refused);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	if (spy.feeble &&
	    (qp_init_attr->cap.max_inline_data || qp_init_attr->cap.max_send_wr > FEEBLE_DEPTH)) {
		errno = EINVAL;
		return NULL;
	}
	if (spy.watch_posts && pd->context->ops.post_send != spied_post_send) {
		real_post_send = pd->context->ops.post_send;
		pd->context->ops.post_send = spied_post_send;
	}

	struct ibv_qp *qp = REAL(ibv_create_qp)(pd, qp_init_attr);

	/* libfabric's own verbs provider makes some too, to probe the device. */
	if (!spy.first_pair && qp_init_attr->srq)
		spy.first_pair = qp;
	return qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	struct ibv_qp_attr changed = *attr;

	if (attr_mask & IBV_QP_AV)
		spy.path = *attr;
	if (spy.misaddress)
		changed.dest_qp_num = NO_SUCH_PAIR;
	return REAL(ibv_modify_qp)(qp, &changed, attr_mask);
}

/* The header calls this one when the rights are not a constant, as a cached region's are not. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	spy.remote_registrations += !!(access & (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
						 IBV_ACCESS_REMOTE_ATOMIC));
	return REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	int ret = REAL(ibv_get_async_event)(context, event);

	if (ret || event->event_type != IBV_EVENT_SRQ_LIMIT_REACHED)
		return ret;
	REAL(ibv_ack_async_event)(event);
	*event = (struct ibv_async_event){{.qp = spy.first_pair}, IBV_EVENT_QP_FATAL};
	faking_event = true;
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	if (!faking_event)
		REAL(ibv_ack_async_event)(event);
	faking_event = false;
}

void spy_repeat_read(void)
{
	struct ibv_send_wr *refused;

	spy.read.sg_list = &spy.read_into;
	expect_ok(real_post_send(spy.first_pair, &spy.read, &refused));
}

void spy_raise_fatal_event(void)
{
	struct ibv_srq *srq = spy.first_pair->srq;
	struct ibv_srq_attr attributes;

	expect_ok(REAL(ibv_query_srq)(srq, &attributes));
	attributes.srq_limit = attributes.max_wr;
	expect_ok(REAL(ibv_modify_srq)(srq, &attributes, IBV_SRQ_LIMIT));
}
