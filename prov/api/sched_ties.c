/* What ties a task to the fabric: the thresholds that it waits for, and the operation that it is.
 */
#include "api/sched.h"
#include "proto/deferred.h"

#include <stdio.h>

#define THRESHOLD_LIMIT 4096
#define TOUCH_LIMIT (3 * WEFT_IOV_LIMIT)

struct gate {
	struct weft_trigger trigger;
	struct weft_counter *counter;
	struct weft_ties *ties;
};

struct weft_ties {
	struct weft_ties *prev, *next;
	struct weft_sched_object *object;
	uint64_t id;
	struct weft_observer observer;
	struct weft_deferred *deferred; /* Until it ends. */
	char cause[WEFT_ERROR_TEXT_SIZE];
	size_t gate_count;
	struct gate gates[];
};

static struct weft_agenda *agenda_of(const struct weft_ties *ties)
{
	return &ties->object->domain->engine.agenda;
}

static bool open_gate(struct weft_trigger *trigger)
{
	struct weft_ties *ties = container_of(trigger, struct gate, trigger)->ties;

	weft_sched_pass(ties->object->sched, ties->id, trigger->fell_short);
	weft_trigger_pull(&ties->object->delivery, agenda_of(ties));
	return true;
}

static void operation_ended(struct weft_observer *observer, const struct weft_fault *fault)
{
	struct weft_ties *ties = container_of(observer, struct weft_ties, observer);

	ties->deferred = NULL;
	if (fault)
		weft_fault_describe(fault, ties->cause);
	weft_sched_end(ties->object->sched, ties->id, fault ? fault->error : 0, ties->cause);
	weft_trigger_pull(&ties->object->delivery, agenda_of(ties));
}

void weft_ties_begin(struct weft_ties *ties)
{
	weft_trigger_pull(&ties->deferred->trigger, agenda_of(ties));
}

void weft_ties_cancel(struct weft_ties *ties)
{
	if (ties->deferred)
		weft_deferred_cancel(ties->deferred);
}

void weft_ties_cancel_all(struct weft_sched_object *object)
{
	struct weft_ties *ties;

	DL_FOREACH(object->ties, ties)
		weft_ties_cancel(ties);
}

void weft_ties_close(struct weft_ties *ties)
{
	for (size_t i = 0; i < ties->gate_count; i++)
		weft_trigger_disarm(&ties->gates[i].trigger, agenda_of(ties));
	if (ties->deferred)
		weft_deferred_discard(ties->deferred);
	DL_DELETE(ties->object->ties, ties);
	free(ties);
}

struct touches {
	struct weft_touch list[TOUCH_LIMIT];
	size_t count;
};

/* Of the first `size` bytes of the parts. */
static void touch(struct touches *touches, struct weft_parts parts, size_t size,
		  enum fi_weft_arg_kind kind)
{
	for (size_t i = 0; i < parts.count && size; i++) {
		struct iovec memory = {parts.parts[i].iov_base,
				       weft_min(parts.parts[i].iov_len, size)};

		touches->list[touches->count++] = (struct weft_touch){memory, kind};
		size -= memory.iov_len;
	}
}

static void find_touches(const struct weft_deferred *deferred, struct touches *touches)
{
	if (deferred->kind == WEFT_DEFERRED_SEND)
		touch(touches, (struct weft_parts){deferred->send.parts, deferred->send.count},
		      SIZE_MAX, FI_WEFT_IN);
	/* A short message leaves the rest of the range as it was. */
	if (deferred->kind == WEFT_DEFERRED_RECEIVE)
		touch(touches,
		      (struct weft_parts){deferred->receive.parts, deferred->receive.count},
		      SIZE_MAX, FI_WEFT_INOUT);
	if (deferred->kind != WEFT_DEFERRED_ACCESS)
		return;

	const struct weft_access *access = &deferred->saved->access;
	touch(touches, access->operands,
	      weft_operand_size(access->form, access->operation, access->size), FI_WEFT_IN);
	touch(touches, access->compares, access->form & WEFT_COMPARES ? access->size : 0,
	      FI_WEFT_IN);
	touch(touches, access->results, access->form & WEFT_FETCHES ? access->size : 0,
	      FI_WEFT_OUT);
}

static int tie(struct weft_ties *ties, const struct fi_weft_task *task, struct touches *touches)
{
	struct weft_domain *domain = ties->object->domain;
	int ret = 0;

	for (size_t i = 0; i < ties->gate_count && !ret; i++) {
		ties->gates[i] =
			(struct gate){.trigger = {.fire = open_gate,
						  .threshold = task->thresholds[i].threshold,
						  .counts_errors = true},
				      .ties = ties};
		ret = weft_counter_enlist(domain, task->thresholds[i].cntr,
					  &ties->gates[i].counter);
	}
	if (ret || !task->work)
		return ret;
	if (task->work->triggering_cntr || task->work->completion_cntr)
		return weft_refuse(FI_EINVAL, DOMAIN, "the task names the counters, not its work");
	ret = weft_work_save(domain, task->work, &ties->deferred);
	if (ret)
		return ret;
	if (ties->deferred->injected)
		return weft_refuse(
			FI_EBADFLAGS, DOMAIN,
			"FI_INJECT would read a task's data before its parents write it");
	ties->deferred->observer = &ties->observer;
	find_touches(ties->deferred, touches);
	return 0;
}

int weft_ties_submit(struct weft_sched_object *object, const struct fi_weft_task *task,
		     uint64_t *id)
{
	struct touches touches = {.count = 0};

	if (task->threshold_count > (task->thresholds ? THRESHOLD_LIMIT : 0))
		return weft_refuse(FI_EINVAL, DOMAIN, "a task has an array of up to %d thresholds",
				   THRESHOLD_LIMIT);

	struct weft_ties *ties =
		calloc(1, sizeof(*ties) + task->threshold_count * sizeof(struct gate));
	if (!ties)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a task");
	ties->object = object;
	ties->observer.ended = operation_ended;
	ties->gate_count = task->threshold_count;
	DL_APPEND(object->ties, ties);

	int ret = tie(ties, task, &touches);
	if (!ret)
		ret = weft_sched_submit(
			object->sched,
			&(struct weft_submission){task, ties, touches.list, touches.count},
			&ties->id);
	if (ret) {
		weft_ties_close(ties);
		return ret;
	}
	for (size_t i = 0; i < ties->gate_count; i++)
		weft_trigger_arm(&ties->gates[i].trigger, ties->gates[i].counter);
	if (id)
		*id = ties->id;
	return 0;
}
