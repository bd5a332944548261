/* From a submission to a task's own fields. */
#pragma once

#include "sched/state.h"

/* After a refusal, the task holds what it has taken so far. */
int weft_task_describe(struct weft_sched *sched, struct weft_task *task,
		       const struct weft_submission *submission);

static inline int weft_refuse_task_memory(void)
{
	return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a task");
}
