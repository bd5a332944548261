/*
 * The weft_sched extension. Mail is delivered under the domain's lock: by whoever reads a bound
 * queue, and under automatic progress by the scheduler's own threads as well.
 */
#include "api/sched.h"

#include "api/unsupported.h"
#include "base/service.h"
#include "base/system.h"
#include "sched/describe.h"
#include "sched/opencl/library.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MAIL_BATCH 64

static void report(const struct weft_sched_object *object, const struct weft_mail *mail)
{
	const struct fi_cq_tagged_entry entry = {.op_context = mail->context};

	if (mail->error) {
		struct weft_cq_error error = {.error = mail->error};

		if (mail->opencl_error)
			snprintf(error.text, sizeof(error.text), "%s: %s (%d)", mail->cause,
				 weft_opencl_error_name(mail->opencl_error), mail->opencl_error);
		else
			memccpy(error.text, mail->cause, '\0', sizeof(error.text) - 1);
		if (object->cq)
			weft_cq_post_error(object->cq, &entry, &error);
		else if (mail->error != FI_ECANCELED)
			weft_info(DOMAIN, "a task failed with no CQ to say so: %s", error.text);
	} else if (object->cq && (mail->wants_entry || !object->selective)) {
		weft_cq_post(object->cq, &entry, FI_ADDR_NOTAVAIL);
	}
	weft_count(mail->counter ? &weft_counter_of(&mail->counter->fid)->counter : object->counter,
		   mail->error);
	if (mail->ties)
		weft_ties_close(mail->ties);
}

static bool deliver(struct weft_sched_object *object)
{
	struct weft_mail mail[MAIL_BATCH];
	size_t count = MAIL_BATCH;

	if (!weft_sched_has_mail(object->sched))
		return false;
	while (count == MAIL_BATCH) {
		count = weft_sched_collect(object->sched, mail, MAIL_BATCH);
		for (size_t i = 0; i < count; i++) {
			if (mail[i].ended)
				report(object, &mail[i]);
			else
				weft_ties_begin(mail[i].ties);
		}
	}
	return true;
}

static bool deliver_when_due(struct weft_trigger *trigger)
{
	deliver(container_of(trigger, struct weft_sched_object, delivery));
	return true;
}

static void deliver_and_leave(struct weft_sched_object *object)
{
	deliver(object);
	weft_domain_leave(object->domain);
}

static bool progress(struct weft_source *source, const struct weft_cq *reader)
{
	struct weft_sched_object *object = container_of(source, struct weft_sched_object, source);
	/* Collecting after each tiny task would take the lock from its worker each time. */
	bool delivered = weft_sched_is_streaming(object->sched) || deliver(object);

	(void)reader;
	return weft_agenda_settle(&object->domain->engine.agenda) || delivered;
}

/* The flag is stored before the mail is looked for, and `notify` does the reverse. */
static bool arm(struct weft_source *source)
{
	eventfd_t count;

	eventfd_read(source->fd, &count);
	container_of(source, struct weft_sched_object, source)->armed = true;
	return !progress(source, NULL);
}

static void notify(struct weft_sched_owner *owner)
{
	struct weft_sched_object *object = container_of(owner, struct weft_sched_object, owner);

	if (object->domain->engine.driver) {
		weft_lock(&object->domain->lock);
		deliver_and_leave(object);
	} else if (object->armed && atomic_exchange(&object->armed, false)) {
		eventfd_write(object->source.fd, 1);
	}
}

static int add_binding(struct weft_sched_object *object, struct weft_wait *wait, atomic_uint *users)
{
	struct weft_sched_binding *binding;

	LL_SEARCH_SCALAR(object->bindings, binding, wait, wait);
	if (binding)
		return 0;
	binding = malloc(sizeof(*binding));
	if (!binding)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory to bind a queue");
	*binding = (struct weft_sched_binding){.wait = wait, .users = users};
	LL_PREPEND(object->bindings, binding);
	++*users;
	return 0;
}

static int bind_counter(struct weft_sched_object *object, struct fid_cntr *fid)
{
	struct weft_counter_object *counter = weft_counter_of(&fid->fid);

	if (fid->fid.fclass != FI_CLASS_CNTR || counter->domain != object->domain)
		return weft_refuse(FI_EINVAL, DOMAIN, "the counter is not this domain's");
	return add_binding(object, &counter->counter.wait, &counter->users);
}

static int bind_cq(struct weft_sched_object *object, struct fid_cq *fid)
{
	struct weft_cq_object *cq = weft_cq_of(&fid->fid);

	if (fid->fid.fclass != FI_CLASS_CQ || cq->domain != object->domain)
		return weft_refuse(FI_EINVAL, DOMAIN, "the CQ is not this domain's");
	return add_binding(object, &cq->queue.wait, &cq->users);
}

/* A queue that polls several things is slower, so this waits for the first task. */
static int start_polling(struct weft_sched_object *object, struct weft_sched_binding *binding)
{
	int ret = weft_wait_add_source(binding->wait, &object->source);

	if (!ret && (ret = weft_engine_feed(&object->domain->engine, binding->wait)))
		weft_wait_remove_source(binding->wait, &object->source);
	binding->polls = !ret;
	return ret ? weft_refuse(-ret, DOMAIN, "cannot poll the scheduler: %s", fi_strerror(-ret))
		   : 0;
}

static int prepare_reports(struct weft_sched_object *object, struct fid_cntr *counter)
{
	struct weft_sched_binding *binding;

	weft_lock(&object->domain->lock);
	int ret = counter ? bind_counter(object, counter) : 0;
	LL_FOREACH(object->bindings, binding)
		ret = ret || binding->polls ? ret : start_polling(object, binding);
	weft_unlock(&object->domain->lock);
	if (!ret) {
		object->polled = true;
		object->last_counter = counter;
	}
	return ret;
}

static void release(struct weft_sched_object *object)
{
	struct weft_domain *domain = object->domain;
	struct weft_sched_binding *binding, *next;

	weft_lock(&domain->lock);
	LL_FOREACH_SAFE(object->bindings, binding, next) {
		if (binding->polls) {
			weft_wait_remove_source(binding->wait, &object->source);
			weft_engine_unfeed(&domain->engine, binding->wait);
		}
		--*binding->users;
		free(binding);
	}
	weft_trigger_disarm(&object->delivery, &domain->engine.agenda);
	weft_unlock(&domain->lock);
	weft_exhibit_withdraw(&object->exhibit);
	if (object->sched)
		weft_sched_close(object->sched);
	if (object->source.fd >= 0)
		close(object->source.fd);
	domain->users--;
	free(object);
}

/* `given` is whether the call's other pointers are. */
static int check_call(struct fid_weft_sched *fid, bool given, struct weft_sched_object **object)
{
	if (!fid || fid->fid.fclass != FI_WEFT_CLASS_SCHED || !given)
		return weft_refuse(FI_EINVAL, DOMAIN, "the scheduler or an argument is missing");
	*object = container_of(fid, struct weft_sched_object, fid);
	if ((*object)->epoch != weft_service_epoch())
		return weft_refuse(FI_EOPBADSTATE, DOMAIN,
				   "a forked child cannot use its parent's scheduler");
	return 0;
}

static int sched_close(struct fid *fid)
{
	struct weft_sched_object *object;
	int ret = check_call(container_of(fid, struct fid_weft_sched, fid), true, &object);

	if (ret)
		return ret;
	weft_lock(&object->domain->lock);
	deliver_and_leave(object);
	ret = weft_sched_check_unused(object->sched);
	if (!ret)
		release(object);
	return ret;
}

static struct fi_ops sched_fid_ops = WEFT_CLOSE_ONLY_OPS(sched_close);
static struct fi_ops kernel_fid_ops = WEFT_CLOSE_ONLY_OPS(weft_kernel_close);
static struct fi_ops buffer_fid_ops = WEFT_CLOSE_ONLY_OPS(weft_buffer_close);

static void describe(const struct weft_exhibit *exhibit, struct weft_survey *survey)
{
	weft_sched_describe(container_of(exhibit, struct weft_sched_object, exhibit)->sched,
			    exhibit->number, survey);
}

static int set_up(struct weft_sched_object *object, const struct fi_weft_sched_attr *attr)
{
	struct weft_domain *domain = object->domain;
	int ret = object->source.fd;

	if (ret < 0)
		return weft_refuse(-ret, DOMAIN, "cannot open a scheduler: %s", strerror(-ret));
	ret = (attr->cq ? bind_cq(object, attr->cq) : 0)
		      ?: (attr->cntr ? bind_counter(object, attr->cntr) : 0)
		      ?: weft_sched_open(&domain->settings.sched, &object->owner, &object->sched);
	if (ret)
		return ret;
	object->cq = attr->cq ? &weft_cq_of(&attr->cq->fid)->queue : NULL;
	object->counter = attr->cntr ? &weft_counter_of(&attr->cntr->fid)->counter : NULL;
	weft_exhibit_show(&object->exhibit, describe, &domain->lock);
	return 0;
}

static int sched_open(struct fid_domain *domain, const struct fi_weft_sched_attr *attr,
		      struct fid_weft_sched **opened, void *context)
{
	if (!domain || domain->fid.fclass != FI_CLASS_DOMAIN || !attr || !opened ||
	    !(attr->cq || attr->cntr))
		return weft_refuse(
			FI_EINVAL, DOMAIN,
			"a scheduler needs a domain, a CQ or a counter, and a place for its fid");
	if (attr->flags & ~FI_SELECTIVE_COMPLETION)
		return weft_refuse(FI_EBADFLAGS, DOMAIN,
				   "a scheduler's only flag is FI_SELECTIVE_COMPLETION");

	struct weft_sched_object *object = malloc(sizeof(*object));
	if (!object)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a scheduler");
	*object = (struct weft_sched_object){
		.fid.fid = {FI_WEFT_CLASS_SCHED, context, &sched_fid_ops},
		.domain = weft_domain_of(&domain->fid),
		.owner.notify = notify,
		.epoch = weft_service_epoch(),
		.selective = attr->flags,
		.source = {progress, arm, weft_new_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))},
		.delivery.fire = deliver_when_due};
	object->domain->users++;

	int ret = set_up(object, attr);
	if (ret)
		release(object);
	else
		*opened = &object->fid;
	return ret;
}

static int sched_device(struct fid_weft_sched *fid, size_t index, struct fi_weft_device *device)
{
	struct weft_sched_object *object;

	return check_call(fid, device, &object) ?: weft_sched_device(object->sched, index, device);
}

static int sched_stats(struct fid_weft_sched *fid, size_t index, struct fi_weft_device_stats *stats)
{
	struct weft_sched_object *object;

	return check_call(fid, stats, &object) ?: weft_sched_stats(object->sched, index, stats);
}

static int sched_kernel(struct fid_weft_sched *fid, const struct fi_weft_kernel_attr *attr,
			struct fid_weft_kernel **kernel)
{
	struct weft_sched_object *object;
	int ret = check_call(fid, attr && kernel, &object)
			  ?: weft_kernel_open(object->sched, attr, kernel);

	if (!ret)
		(*kernel)->fid = (struct fid){FI_WEFT_CLASS_KERNEL, NULL, &kernel_fid_ops};
	return ret;
}

static int sched_buffer(struct fid_weft_sched *fid, struct fi_weft_buffer_attr *attr,
			struct fid_weft_buffer **buffer)
{
	struct weft_sched_object *object;
	int ret = check_call(fid, attr && buffer, &object)
			  ?: weft_buffer_open(object->sched, attr, buffer);

	if (!ret)
		(*buffer)->fid = (struct fid){FI_WEFT_CLASS_BUFFER, NULL, &buffer_fid_ops};
	return ret;
}

static int sched_submit(struct fid_weft_sched *fid, const struct fi_weft_task *task, uint64_t *id)
{
	struct weft_sched_object *object;
	int ret = check_call(fid, task, &object);

	if (ret)
		return ret;
	if (!task->work == (task->type == FI_WEFT_FABRIC))
		return weft_refuse(FI_EINVAL, DOMAIN,
				   "FI_WEFT_FABRIC, and no other type, has work");
	if (!object->polled || (task->cntr && task->cntr != object->last_counter))
		ret = prepare_reports(object, task->cntr);
	ret = ret ?: weft_sched_prepare(object->sched, task);
	if (ret)
		return ret;
	if (task->work || task->threshold_count) {
		weft_lock(&object->domain->lock);
		ret = weft_ties_submit(object, task, id);
		deliver_and_leave(object);
		return ret;
	}
	ret = weft_sched_submit(object->sched, &(struct weft_submission){.task = task}, id);
	if (weft_sched_has_mail(object->sched))
		notify(&object->owner);
	return ret;
}

static int sched_cancel(struct fid_weft_sched *fid, uint64_t id)
{
	struct weft_sched_object *object;
	struct weft_ties *ties = NULL;
	int ret = check_call(fid, true, &object);

	if (ret)
		return ret;
	weft_lock(&object->domain->lock);
	ret = weft_sched_cancel(object->sched, id, &ties);
	if (id == FI_WEFT_EVERY_TASK) {
		deliver(object);
		weft_ties_cancel_all(object);
	} else if (ties) {
		weft_ties_cancel(ties);
		ret = 0;
	}
	deliver_and_leave(object);
	return ret;
}

static int sched_state(struct fid_weft_sched *fid, uint64_t id, enum fi_weft_task_state *state)
{
	struct weft_sched_object *object;

	return check_call(fid, state, &object) ?: weft_sched_state(object->sched, id, state);
}

struct fi_weft_sched_ops weft_sched_ops = {
	.size = sizeof(struct fi_weft_sched_ops),
	.open = sched_open,
	.device = sched_device,
	.kernel = sched_kernel,
	.buffer = sched_buffer,
	.submit = sched_submit,
	.cancel = sched_cancel,
	.state = sched_state,
	.stats = sched_stats,
};
