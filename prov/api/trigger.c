/*
 * A post with FI_TRIGGER leaves the ordinary path once it has been checked and converted. Deferred
 * work takes the same path, with a context that catches the saved operation.
 */
#include "api/trigger.h"

#include "proto/deferred.h"

/* An event type that no application has. */
#define CATCH ((enum fi_trigger_event)0x57656674)

struct catcher {
	struct fi_triggered_context context;
	struct weft_deferred *deferred;
};

int weft_counter_enlist(struct weft_domain *domain, struct fid_cntr *fid,
			struct weft_counter **counter)
{
	struct weft_counter_object *object = fid ? weft_counter_of(&fid->fid) : NULL;

	if (!fid || fid->fid.fclass != FI_CLASS_CNTR || object->domain != domain)
		return weft_refuse(FI_EINVAL, CNTR, "a counter is missing, or not this domain's");

	int ret = object->polls_all ? 0 : weft_engine_feed(&domain->engine, &object->counter.wait);
	if (ret)
		return weft_refuse(-ret, CNTR, "cannot poll the endpoints: %s", fi_strerror(-ret));
	object->polls_all = true;
	*counter = &object->counter;
	return 0;
}

/* One of `send`, `receive` and `access`. */
struct post {
	const struct weft_send *send;
	const struct weft_receive *receive;
	const struct weft_access *access;
};

static int save(struct weft_ep *ep, struct post post, struct weft_deferred **deferred)
{
	struct weft_engine *engine = &ep->domain->engine;

	if (post.send)
		*deferred = weft_defer_send(engine, ep->sender, post.send);
	else if (post.receive)
		*deferred = weft_defer_receive(engine, ep->receiver, post.receive);
	else
		*deferred = weft_defer_access(engine, ep->sender, post.access);
	return *deferred ? 0 : weft_refuse(FI_ENOMEM, EP_DATA, "no memory to defer an operation");
}

static int defer(struct weft_ep *ep, struct post post, struct fi_triggered_context *context)
{
	struct weft_domain *domain = ep->domain;
	struct weft_deferred *deferred;
	struct weft_counter *counter = NULL;

	if (!context)
		return weft_refuse(FI_EINVAL, EP_DATA, "FI_TRIGGER needs a fi_triggered_context");
	if (context->event_type == CATCH)
		return save(ep, post, &container_of(context, struct catcher, context)->deferred);
	if (context->event_type != FI_TRIGGER_THRESHOLD)
		return weft_refuse(FI_ENOSYS, EP_DATA, "the only trigger is FI_TRIGGER_THRESHOLD");
	weft_lock(&domain->lock);

	int ret = weft_counter_enlist(domain, context->trigger.threshold.cntr, &counter);
	if (!ret)
		ret = save(ep, post, &deferred);
	if (!ret) {
		deferred->trigger.threshold = context->trigger.threshold.threshold;
		weft_trigger_arm(&deferred->trigger, counter);
	}
	weft_domain_leave(domain);
	return ret;
}

static int check(bool enabled, size_t count, size_t size, uint64_t flags)
{
	return weft_post_is_valid(enabled, count, size, flags & ~FI_TRIGGER)
		       ? 0
		       : weft_refuse_post(enabled, count, size);
}

ssize_t weft_divert_send(struct weft_ep *ep, const struct weft_send *send)
{
	return check(ep->sender->enabled, send->count, send->size, send->flags)
		       ?: defer(ep, (struct post){.send = send}, send->context);
}

ssize_t weft_divert_access(struct weft_ep *ep, const struct weft_access *access)
{
	return check(ep->sender->enabled, 0, access->size, access->flags)
		       ?: defer(ep, (struct post){.access = access}, access->context);
}

ssize_t weft_divert_receive(struct weft_ep *ep, struct weft_receive *receive)
{
	int ret = check(ep->receiver->enabled, receive->count, 0, receive->flags);

	if (ret)
		return ret;
	if (receive->flags & FI_MULTI_RECV && receive->count != 1)
		return weft_refuse(FI_EINVAL, EP_DATA, "a multi-receive buffer is one piece");
	if (receive->flags & (FI_PEEK | FI_CLAIM))
		return weft_refuse(FI_EBADFLAGS, EP_DATA, "a peek or a claim cannot be deferred");
	receive->size = weft_iov_size(receive->parts, receive->count);
	return defer(ep, (struct post){.receive = receive}, receive->context);
}

/* Every fi_op_* of a transfer has `ep`, `flags`, and a `msg` with a `context`. */
#define SAVE_BY(original, call) \
	__extension__({ \
		__typeof__(*(original)) op = *(original); \
		context = op.msg.context; \
		quiet = !(op.flags & FI_COMPLETION); \
		op.msg.context = &catcher.context; \
		op.flags |= FI_TRIGGER; \
		check_endpoint(domain, op.ep) ?: (int)(call); \
	})

static int check_endpoint(const struct weft_domain *domain, struct fid_ep *fid)
{
	return fid && fid->msg == &weft_msg_ops && weft_ep_of(&fid->fid)->domain == domain
		       ? 0
		       : weft_refuse(FI_EINVAL, DOMAIN,
				     "the work's endpoint is missing, or not this domain's");
}

static int save_transfer(struct weft_domain *domain, const struct fi_deferred_work *work,
			 struct weft_deferred **deferred)
{
	struct catcher catcher = {.context.event_type = CATCH};
	void *context;
	bool quiet;
	int ret;

	switch (work->op_type) {
	case FI_OP_RECV:
		ret = SAVE_BY(work->op.msg, fi_recvmsg(op.ep, &op.msg, op.flags));
		break;
	case FI_OP_SEND:
		ret = SAVE_BY(work->op.msg, fi_sendmsg(op.ep, &op.msg, op.flags));
		break;
	case FI_OP_TRECV:
		ret = SAVE_BY(work->op.tagged, fi_trecvmsg(op.ep, &op.msg, op.flags));
		break;
	case FI_OP_TSEND:
		ret = SAVE_BY(work->op.tagged, fi_tsendmsg(op.ep, &op.msg, op.flags));
		break;
	case FI_OP_READ:
		ret = SAVE_BY(work->op.rma, fi_readmsg(op.ep, &op.msg, op.flags));
		break;
	case FI_OP_WRITE:
		ret = SAVE_BY(work->op.rma, fi_writemsg(op.ep, &op.msg, op.flags));
		break;
	case FI_OP_ATOMIC:
		ret = SAVE_BY(work->op.atomic, fi_atomicmsg(op.ep, &op.msg, op.flags));
		break;
	case FI_OP_FETCH_ATOMIC:
		ret = SAVE_BY(work->op.fetch_atomic,
			      fi_fetch_atomicmsg(op.ep, &op.msg, op.fetch.msg_iov, op.fetch.desc,
						 op.fetch.iov_count, op.flags));
		break;
	case FI_OP_COMPARE_ATOMIC:
		ret = SAVE_BY(work->op.compare_atomic,
			      fi_compare_atomicmsg(op.ep, &op.msg, op.compare.msg_iov,
						   op.compare.desc, op.compare.iov_count,
						   op.fetch.msg_iov, op.fetch.desc,
						   op.fetch.iov_count, op.flags));
		break;
	default:
		return weft_refuse(FI_ENOSYS, DOMAIN, "there is no deferred operation %d",
				   work->op_type);
	}
	if (!catcher.deferred)
		return ret ?: -FI_EINVAL;
	catcher.deferred->context = context;
	catcher.deferred->quiet = quiet;
	*deferred = catcher.deferred;
	return 0;
}

static bool changes_count(const struct fi_deferred_work *work)
{
	return work->op_type == FI_OP_CNTR_SET || work->op_type == FI_OP_CNTR_ADD;
}

int weft_work_save(struct weft_domain *domain, const struct fi_deferred_work *work,
		   struct weft_deferred **deferred)
{
	if (!work->op.msg)
		return weft_refuse(FI_EINVAL, DOMAIN, "the work has no operation");
	if (!changes_count(work))
		return save_transfer(domain, work, deferred);

	struct weft_count_change change = {.value = work->op.cntr->value,
					   .adds = work->op_type == FI_OP_CNTR_ADD};
	int ret = weft_counter_enlist(domain, work->op.cntr->cntr, &change.counter);
	if (ret)
		return ret;
	*deferred = weft_defer_count(&domain->engine, change);
	return *deferred ? 0 : weft_refuse(FI_ENOMEM, DOMAIN, "no memory to defer an operation");
}

static int queue_work(struct weft_domain *domain, const struct fi_deferred_work *work)
{
	struct weft_counter *counter, *completion = NULL;
	struct weft_deferred *deferred;

	if (changes_count(work) && work->completion_cntr)
		return weft_refuse(FI_EINVAL, DOMAIN, "a counter operation has no completion_cntr");

	int ret = weft_counter_enlist(domain, work->triggering_cntr, &counter);
	if (!ret && work->completion_cntr)
		ret = weft_counter_enlist(domain, work->completion_cntr, &completion);
	if (!ret)
		ret = weft_work_save(domain, work, &deferred);
	if (ret)
		return ret;
	if (completion)
		weft_deferred_count_on(deferred, completion);
	deferred->work = work;
	deferred->trigger.threshold = work->threshold;
	deferred->trigger.counts_errors = true;
	weft_trigger_arm(&deferred->trigger, counter);
	return 0;
}

static int cancel_work(struct weft_domain *domain, const struct fi_deferred_work *work)
{
	struct weft_deferred *deferred;

	DL_FOREACH(domain->engine.deferred, deferred) {
		if (deferred->work == work && !deferred->posted) {
			weft_deferred_discard(deferred);
			return 0;
		}
	}
	return weft_refuse(FI_ENOENT, DOMAIN, "the work is not queued; it may have started");
}

static void flush_work(struct weft_domain *domain, struct fid_cntr *only)
{
	struct weft_deferred *deferred, *next;

	DL_FOREACH_SAFE(domain->engine.deferred, deferred, next) {
		if (deferred->work && !deferred->posted &&
		    (!only || deferred->trigger.counter == &weft_counter_of(&only->fid)->counter))
			weft_deferred_discard(deferred);
	}
}

int weft_work_control(struct weft_domain *domain, int command, const struct fi_deferred_work *work)
{
	int ret = 0;

	if (!work && command != FI_FLUSH_WORK)
		return weft_refuse(FI_EINVAL, DOMAIN, "the command needs a fi_deferred_work");
	weft_lock(&domain->lock);
	if (command == FI_QUEUE_WORK)
		ret = queue_work(domain, work);
	else if (command == FI_CANCEL_WORK)
		ret = cancel_work(domain, work);
	else
		flush_work(domain, work ? work->triggering_cntr : NULL);
	weft_domain_leave(domain);
	return ret;
}
