/*
 * A task concludes when its user hears of it, and retires when its children stop waiting. One that
 * fails early concludes at once but retires after its parents, since it may be all that orders its
 * children after them.
 */
#include "sched/graph.h"

#include "sched/demand.h"
#include "sched/dispatch.h"
#include "sched/residency.h"
#include "sched/trace.h"

#include <inttypes.h>
#include <string.h>

#define SLOT_COUNT ((uint64_t)1 << WEFT_SLOT_BITS)
#define STREAM_LENGTH 64
#define STREAM_PAUSE (10 * WEFT_MICROSECOND)
#define TINY_TIME WEFT_MICROSECOND

static const char orphaned[] = "a task that it depends on failed or was cancelled";

void weft_graph_init(struct weft_sched *sched)
{
	sched->tasks = WEFT_POOL_INIT(struct weft_task, pooled, SLOT_COUNT);
	sched->changed_end = &sched->changed;
	sched->mail_end = &sched->mail;
	sched->turn = 1;
}

static struct weft_task *slot_of(const struct weft_sched *sched, uint64_t id)
{
	struct weft_pooled *pooled = weft_pool_at(&sched->tasks, id % SLOT_COUNT);

	return pooled ? container_of(pooled, struct weft_task, pooled) : NULL;
}

void weft_graph_fini(struct weft_sched *sched)
{
	struct weft_task *task;

	for (uint64_t slot = 0; slot < SLOT_COUNT && (task = slot_of(sched, slot)); slot++) {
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
	task->id = (task->id ?: pooled->id) + SLOT_COUNT;
	task->type = type;
	task->children.count = task->args.count = task->steps.count = task->bytes.count = 0;
	sched->task_count += type != WEFT_TRANSFER;
	return task;
}

/* A slot that cannot note a failure keeps the failed task instead. */
static void release(struct weft_sched *sched, struct weft_task *task)
{
	sched->task_count -= task->type != WEFT_TRANSFER;
	if (!task->error || task->refused || weft_vector_push(&task->failures, task->id))
		weft_pool_put(&sched->tasks, &task->pooled);
}

struct weft_task *weft_task_find(const struct weft_sched *sched, uint64_t id)
{
	struct weft_task *task = id ? slot_of(sched, id) : NULL;

	return task && task->id == id && !task->retired ? task : NULL;
}

bool weft_task_existed(const struct weft_sched *sched, uint64_t id)
{
	const struct weft_task *task = slot_of(sched, id);

	return task && id >= SLOT_COUNT && id <= task->id;
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

bool weft_task_has_failed(const struct weft_sched *sched, uint64_t id)
{
	const struct weft_task *task = id ? slot_of(sched, id) : NULL;

	if (task && task->id == id)
		return task->error;
	return task && task->failures.count &&
	       bsearch(&id, task->failures.at, task->failures.count, sizeof(id), compare_ids);
}

void weft_task_touch(struct weft_sched *sched, struct weft_task *task)
{
	if (task->changed)
		return;
	task->changed = true;
	task->next_changed = NULL;
	*sched->changed_end = task;
	sched->changed_end = &task->next_changed;
}

void weft_task_fail(struct weft_sched *sched, struct weft_task *task, int error, const char *cause)
{
	if (task->error)
		return;
	task->error = error;
	task->cause = cause;
	weft_task_touch(sched, task);
}

static void count_start(const struct weft_task *parent, struct weft_edge *edge)
{
	struct weft_task *child = edge->child;
	uint8_t device = parent->device->index;

	edge->started = true;
	edge->ahead = device && !edge->strict && parent->type != WEFT_TRANSFER &&
		      (!child->ahead || child->behind == device);
	if (edge->ahead) {
		child->behind = device;
		child->ahead++;
	}
}

bool weft_task_follow(struct weft_sched *sched, uint64_t id, struct weft_edge edge)
{
	struct weft_task *parent = weft_task_find(sched, id), *child = edge.child;

	if (edge.fatal && weft_task_has_failed(sched, id))
		weft_task_fail(sched, child, FI_ECANCELED, orphaned);
	if (!parent)
		return true;
	child->rank = weft_max(child->rank, parent->rank);
	if (parent->children.count) {
		struct weft_edge *last = &parent->children.at[parent->children.count - 1];

		if (last->child == child && (last->strict || !edge.strict)) {
			last->fatal |= edge.fatal;
			return true;
		}
	}
	if (!weft_vector_reserve(&parent->children, 1))
		return false;
	child->unfinished++;
	if (parent->started)
		count_start(parent, &edge);
	else
		child->unstarted++;
	parent->children.at[parent->children.count++] = edge;
	return true;
}

void weft_task_start(struct weft_sched *sched, struct weft_task *task)
{
	task->started = true;
	WEFT_EACH(edge, task->children) {
		count_start(task, edge);
		if (!--edge->child->unstarted)
			weft_task_touch(sched, edge->child);
	}
}

void weft_task_end(struct weft_sched *sched, struct weft_task *task)
{
	task->ended = true;
	weft_task_touch(sched, task);
}

void weft_task_mail(struct weft_sched *sched, struct weft_task *task)
{
	if (task->mailed)
		return;
	task->mailed = true;
	task->next = NULL;
	if (!sched->mail)
		sched->has_mail = true;
	*sched->mail_end = task;
	sched->mail_end = &task->next;
}

static void spread_failure(struct weft_sched *sched, struct weft_task *task)
{
	bool lost_data = task->type == WEFT_TRANSFER;

	task->spread = true;
	WEFT_EACH(edge, task->children) {
		if (edge->fatal)
			weft_task_fail(sched, edge->child, lost_data ? FI_EIO : FI_ECANCELED,
				       lost_data ? task->cause : orphaned);
	}
}

static void conclude(struct weft_sched *sched, struct weft_task *task)
{
	task->concluded = true;
	sched->turn++;
	weft_dispatch_withdraw(sched, task);
	weft_demand_remove(sched, task);
	weft_residency_release(task);
	if (task->kernel)
		task->kernel->users--;
	if (task->name)
		free(task->name);
	if (task->type == WEFT_TRANSFER)
		pthread_cond_broadcast(&sched->transferred);
	else if (!task->refused)
		weft_task_mail(sched, task);
}

static void retire(struct weft_sched *sched, struct weft_task *task)
{
	task->retired = true;
	WEFT_EACH(edge, task->children) {
		struct weft_task *child = edge->child;

		child->unstarted -= !edge->started;
		child->ahead -= edge->ahead;
		child->unfinished--;
		if (!child->unstarted || !child->unfinished)
			weft_task_touch(sched, child);
	}
	if (!task->mailed)
		release(sched, task);
}

static void review(struct weft_sched *sched, struct weft_task *task)
{
	if (task->error && !task->spread)
		spread_failure(sched, task);
	if (task->started ? task->ended : task->error) {
		if (!task->concluded)
			conclude(sched, task);
		if (!task->unfinished)
			retire(sched, task);
	} else if (!task->started && !task->unstarted && !task->queued) {
		weft_dispatch_offer(sched, task);
	}
}

void weft_sched_advance(struct weft_sched *sched)
{
	struct weft_task *task;

	do {
		while ((task = sched->changed)) {
			sched->changed = task->next_changed;
			if (!sched->changed)
				sched->changed_end = &sched->changed;
			task->changed = false;
			review(sched, task);
		}
	} while (sched->busy_lanes && (weft_dispatch_pass(sched) || sched->changed));
}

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
		for (uint64_t slot = 0; slot < SLOT_COUNT && (task = slot_of(sched, slot)); slot++)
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
			release(sched, task);
	}
	if (!sched->mail) {
		sched->mail_end = &sched->mail;
		atomic_store_explicit(&sched->has_mail, false, memory_order_relaxed);
	}
	note_stream(sched);
	weft_sched_unlock(sched);
	return count;
}
