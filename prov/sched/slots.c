/* The pool of tasks, and what an id tells of a task that has left it. */
#include "sched/slots.h"

#include <string.h>

void weft_graph_init(struct weft_sched *sched)
{
	sched->tasks = WEFT_POOL_INIT(struct weft_task, pooled, WEFT_SLOT_COUNT);
	sched->changed_end = &sched->changed;
	sched->mail_end = &sched->mail;
	sched->turn = 1;
}

struct weft_task *weft_slot_of(const struct weft_sched *sched, uint64_t id)
{
	struct weft_pooled *pooled = weft_pool_at(&sched->tasks, id % WEFT_SLOT_COUNT);

	return pooled ? container_of(pooled, struct weft_task, pooled) : NULL;
}

void weft_graph_fini(struct weft_sched *sched)
{
	struct weft_task *task;

	for (uint64_t slot = 0; slot < WEFT_SLOT_COUNT && (task = weft_slot_of(sched, slot));
	     slot++) {
		free(task->children.at);
		free(task->args.at);
		free(task->steps.at);
		free(task->bytes.at);
		free(task->failures.at);
	}
	weft_pool_fini(&sched->tasks);
}

struct weft_task *weft_task_open(struct weft_sched *sched, uint8_t type)
{
	struct weft_pooled *pooled = weft_pool_get(&sched->tasks);

	if (!pooled)
		return NULL;

	struct weft_task *task = container_of(pooled, struct weft_task, pooled);
	memset(task, 0, offsetof(struct weft_task, pooled));
	task->id = (task->id ?: pooled->id) + WEFT_SLOT_COUNT;
	task->type = type;
	task->children.count = task->args.count = task->steps.count = task->bytes.count = 0;
	sched->task_count += type != WEFT_TRANSFER;
	return task;
}

/* A slot that cannot note a failure keeps the failed task instead. */
void weft_task_close(struct weft_sched *sched, struct weft_task *task)
{
	sched->task_count -= task->type != WEFT_TRANSFER;
	if (!task->error || task->refused || weft_vector_push(&task->failures, task->id))
		weft_pool_put(&sched->tasks, &task->pooled);
}

struct weft_task *weft_task_find(const struct weft_sched *sched, uint64_t id)
{
	struct weft_task *task = id ? weft_slot_of(sched, id) : NULL;

	return task && task->id == id && !task->retired ? task : NULL;
}

bool weft_task_existed(const struct weft_sched *sched, uint64_t id)
{
	const struct weft_task *task = weft_slot_of(sched, id);

	return task && id >= WEFT_SLOT_COUNT && id <= task->id;
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

bool weft_task_has_failed(const struct weft_sched *sched, uint64_t id)
{
	const struct weft_task *task = id ? weft_slot_of(sched, id) : NULL;

	if (task && task->id == id)
		return task->error;
	return task && task->failures.count &&
	       bsearch(&id, task->failures.at, task->failures.count, sizeof(id), compare_ids);
}
