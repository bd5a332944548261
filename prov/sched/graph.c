/*
 * A task concludes when its user hears of it, and retires when its children stop waiting. One that
 * fails early concludes at once but retires after its parents, since it may be all that orders its
 * children after them.
 */
#include "sched/graph.h"

#include "sched/demand.h"
#include "sched/dispatch.h"
#include "sched/residency.h"

static const char orphaned[] = "a task that it depends on failed or was cancelled";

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
		weft_task_close(sched, task);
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
