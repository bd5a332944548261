/* What the scheduler's owner does with tasks that it has submitted, and how it hears of them. */
#include "sched/graph.h"
#include "sched/trace.h"

#include <inttypes.h>

#define STREAM_LENGTH 64
#define STREAM_PAUSE (10 * WEFT_MICROSECOND)
#define TINY_TIME WEFT_MICROSECOND

static struct weft_task *find_open(const struct weft_sched *sched, uint64_t id)
{
	struct weft_task *task = weft_task_find(sched, id);

	return task && !task->concluded && task->type != WEFT_TRANSFER ? task : NULL;
}

void weft_sched_pass(struct weft_sched *sched, uint64_t id, bool failed)
{
	weft_sched_lock(sched);

	struct weft_task *task = find_open(sched, id);
	if (task && failed)
		weft_task_fail(sched, task, FI_ECANCELED, "errors took a counter to its threshold");
	else if (task && !--task->unstarted)
		weft_task_touch(sched, task);
	weft_sched_advance(sched);
	weft_sched_unlock(sched);
}

void weft_sched_end(struct weft_sched *sched, uint64_t id, int error, const char *cause)
{
	weft_sched_lock(sched);

	struct weft_task *task = find_open(sched, id);
	if (task && error)
		weft_task_fail(sched, task, error, cause);
	if (task && task->started) {
		weft_trace_external(sched, task);
		weft_task_end(sched, task);
	}
	weft_sched_advance(sched);
	weft_sched_unlock(sched);
}

static int refuse_id(uint64_t id)
{
	return weft_refuse(FI_EINVAL, DOMAIN, "the scheduler has had no task %" PRIu64, id);
}

static int cancel(struct weft_sched *sched, uint64_t id, struct weft_ties **ties)
{
	struct weft_task *task = find_open(sched, id);

	if (!task)
		return -FI_ENOENT;
	if (task->started) {
		*ties = task->type == FI_WEFT_FABRIC ? task->ties : NULL;
		return -FI_EBUSY;
	}
	weft_task_fail(sched, task, FI_ECANCELED, "the task was cancelled");
	return 0;
}

int weft_sched_cancel(struct weft_sched *sched, uint64_t id, struct weft_ties **ties)
{
	const struct weft_task *task;
	int ret = 0;

	weft_sched_lock(sched);
	if (id != FI_WEFT_EVERY_TASK)
		ret = weft_task_existed(sched, id) ? cancel(sched, id, ties) : refuse_id(id);
	else
		for (uint64_t slot = 0;
		     slot < WEFT_SLOT_COUNT && (task = weft_slot_of(sched, slot)); slot++)
			cancel(sched, task->id, ties);
	weft_sched_advance(sched);
	weft_sched_unlock(sched);
	return ret;
}

int weft_sched_state(struct weft_sched *sched, uint64_t id, enum fi_weft_task_state *state)
{
	weft_sched_lock(sched);

	const struct weft_task *task = find_open(sched, id);
	int ret = !id || weft_task_existed(sched, id) ? 0 : refuse_id(id);
	if (task && task->unstarted)
		*state = FI_WEFT_TASK_WAIT;
	else if (task)
		*state = task->unfinished ? FI_WEFT_TASK_SCHED_READY : FI_WEFT_TASK_EXEC_READY;
	else if (!ret)
		*state = id ? FI_WEFT_TASK_DONE : FI_WEFT_TASK_NONE;
	weft_sched_unlock(sched);
	return ret;
}

bool weft_sched_has_mail(const struct weft_sched *sched)
{
	return sched->has_mail;
}

bool weft_sched_is_streaming(const struct weft_sched *sched)
{
	uint64_t end = atomic_load_explicit(&sched->streaming_until, memory_order_relaxed);

	return end && weft_now() < end;
}

static void note_stream(struct weft_sched *sched)
{
	const struct weft_device *host = sched->devices[0];
	bool streams = sched->task_count > STREAM_LENGTH && host->running &&
		       host->typical_time < TINY_TIME;

	atomic_store_explicit(&sched->streaming_until, streams ? weft_now() + STREAM_PAUSE : 0,
			      memory_order_relaxed);
}

size_t weft_sched_collect(struct weft_sched *sched, struct weft_mail *mail, size_t room)
{
	size_t count = 0;

	weft_sched_lock(sched);
	for (struct weft_task *task; count < room && (task = sched->mail); count++) {
		sched->mail = task->next;
		task->mailed = false;
		mail[count] = (struct weft_mail){
			task->concluded, task->wants_entry, task->error,   task->opencl_error,
			task->cause,	 task->context,	    task->counter, task->ties};
		if (task->retired)
			weft_task_close(sched, task);
	}
	if (!sched->mail) {
		sched->mail_end = &sched->mail;
		atomic_store_explicit(&sched->has_mail, false, memory_order_relaxed);
	}
	note_stream(sched);
	weft_sched_unlock(sched);
	return count;
}
