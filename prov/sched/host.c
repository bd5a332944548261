/* The host's worker threads. */
#include "sched/buffer.h"
#include "sched/crew.h"
#include "sched/dispatch.h"
#include "sched/graph.h"
#include "sched/trace.h"

#include <string.h>

static int run(const struct weft_task *task)
{
	void *args[FI_WEFT_ARG_LIMIT] = {0};

	for (uint32_t i = 0; i < task->args.count; i++) {
		const struct weft_arg *arg = &task->args.at[i];

		if (arg->kind != FI_WEFT_LOCAL)
			args[i] = (arg->buffer ? arg->buffer->base : task->bytes.at) + arg->offset;
	}
	if (task->function)
		return task->function(args, task->context);
	if (args[0] && args[1])
		memcpy(args[1], args[0], task->args.at[0].size);
	return 0;
}

void *weft_host_work(void *argument)
{
	struct weft_device *device = argument;
	struct weft_sched *sched = device->sched;
	struct weft_crew *crew = &device->crew;

	weft_sched_lock(sched);
	crew->looking++;
	while (weft_crew_await(device)) {
		struct weft_task *task = weft_crew_take(crew);

		crew->looking--;
		weft_sched_unlock(sched);
		weft_sched_announce(sched);

		uint64_t begun = weft_now();
		int ret = run(task);
		uint64_t time = weft_now() - begun;

		weft_sched_lock(sched);
		crew->looking++;
		weft_note_run(device, task, time);
		if (sched->trace)
			weft_trace_run(device, task, begun, time);
		if (ret)
			weft_task_fail(sched, task, ret < 0 && ret != INT32_MIN ? -ret : FI_EOTHER,
				       "its function returned an error");
		weft_task_end(sched, task);
		weft_sched_advance(sched);
	}
	weft_sched_unlock(sched);
	return NULL;
}
