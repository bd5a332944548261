/* Adding a task to the graph: finding its parents from the ranges that it uses. */
#include "sched/buffer.h"
#include "sched/demand.h"
#include "sched/graph.h"
#include "sched/request.h"

/* A failure spoils only what is written, so it crosses only from a writer to its readers. */
static bool follow_users(struct weft_sched *sched, struct weft_task *task,
			 const struct weft_arg *arg)
{
	bool linked = weft_spans_cut(arg->buffer, arg->offset, arg->size);

	WEFT_EACH_SPAN(span, arg) {
		linked = linked &&
			 weft_task_follow(sched, span->writer,
					  (struct weft_edge){task, .fatal = weft_arg_reads(arg)});
		if (!weft_arg_writes(arg))
			continue;
		WEFT_EACH(reader, span->readers)
			linked = linked && weft_task_follow(sched, *reader,
							    (struct weft_edge){.child = task});
	}
	return linked;
}

static void record_use(const struct weft_task *task, const struct weft_arg *arg)
{
	WEFT_EACH_SPAN(span, arg) {
		if (weft_arg_writes(arg)) {
			span->writer = task->id;
			span->readers.count = 0;
		} else if (!span->readers.count ||
			   span->readers.at[span->readers.count - 1] != task->id) {
			span->readers.at[span->readers.count++] = task->id;
		}
	}
}

static int link_task(struct weft_sched *sched, struct weft_task *task,
		     const struct fi_weft_task *asked)
{
	bool linked = true;

	for (size_t i = 0; i < asked->after_count; i++)
		linked = linked && weft_task_follow(sched, asked->after[i],
						    (struct weft_edge){task, .fatal = true});
	WEFT_EACH(arg, task->args)
		linked = linked && (!arg->buffer || follow_users(sched, task, arg));
	/* Only now are the spans final. */
	WEFT_EACH(arg, task->args) {
		if (arg->kind != FI_WEFT_IN)
			continue;
		WEFT_EACH_SPAN(span, arg)
			linked = linked && weft_span_reserve_readers(sched, span, 1);
	}
	if (!linked)
		return weft_refuse_task_memory();
	WEFT_EACH(arg, task->args) {
		if (arg->buffer)
			record_use(task, arg);
	}
	weft_demand_add(sched, task);
	return 0;
}

static int submit(struct weft_sched *sched, const struct weft_submission *submission, uint64_t *id)
{
	const struct fi_weft_task *asked = submission->task;

	if (sched->task_count == WEFT_TASK_LIMIT)
		return weft_refuse(FI_EAGAIN, DOMAIN, "%zu tasks are pending", WEFT_TASK_LIMIT);

	struct weft_task *task = weft_task_open(sched, asked->type);
	if (!task)
		return weft_refuse_task_memory();

	int ret = weft_task_describe(sched, task, submission) ?: link_task(sched, task, asked);
	if (ret) {
		task->refused = true;
		weft_task_fail(sched, task, -ret, NULL);
	} else if (id) {
		*id = task->id;
	}
	weft_task_touch(sched, task);
	weft_sched_advance(sched);
	return ret;
}

int weft_sched_submit(struct weft_sched *sched, const struct weft_submission *submission,
		      uint64_t *id)
{
	weft_sched_lock(sched);
	int ret = submit(sched, submission, id);
	weft_sched_unlock(sched);
	return ret;
}
