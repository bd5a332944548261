/* Planning the transfers that keep host memory and the replicas coherent. */
#include "sched/residency.h"

#include "sched/buffer.h"
#include "sched/demand.h"
#include "sched/dispatch.h"
#include "sched/graph.h"
#include "sched/memory.h"

/* `best` if it holds the span, or else any holder on the device, or NULL. */
static struct weft_replica *holder_on(const struct weft_span *span,
				      const struct weft_device *device,
				      const struct weft_replica *best)
{
	struct weft_replica *found = NULL;

	WEFT_EACH(holder, span->holders) {
		if ((*holder)->device == device && (!found || *holder == best))
			found = *holder;
	}
	return found;
}

static bool is_valid_on(const struct weft_span *span, const struct weft_device *device)
{
	return weft_is_host(device) ? !span->dirty : holder_on(span, device, NULL) != NULL;
}

struct weft_locality weft_locality_of(const struct weft_device *device,
				      const struct weft_task *task)
{
	struct weft_locality locality = {0};

	WEFT_EACH(arg, task->args) {
		if (!weft_arg_reads(arg))
			continue;
		locality.total += arg->size;
		WEFT_EACH_SPAN(span, arg) {
			size_t size = weft_min(span->end, arg->offset + arg->size) -
				      weft_max(span->start, arg->offset);

			if (is_valid_on(span, device))
				locality.resident += size;
			else
				locality.moves += size * (span->dirty + !weft_is_host(device));
		}
	}
	return locality;
}

static bool add_step(struct weft_task *task, struct weft_replica *from, struct weft_replica *to,
		     size_t start, size_t end)
{
	if (task->steps.count > task->leading_steps) {
		struct weft_step *last = &task->steps.at[task->steps.count - 1];

		if (last->from == from && last->to == to && last->offset + last->size == start) {
			last->size += end - start;
			return true;
		}
	}
	if (!weft_vector_push(&task->steps, (struct weft_step){from, to, start, end - start, NULL}))
		return false;
	if (from)
		weft_replica_get(from);
	if (to)
		weft_replica_get(to);
	return true;
}

/* Keeps `transfer` if it is the device's. Steps may be added until the lock is let go. */
static bool open_transfer(struct weft_device *device, struct weft_task **transfer)
{
	if (*transfer && (*transfer)->device == device)
		return true;
	*transfer = weft_task_open(device->sched, WEFT_TRANSFER);
	if (!*transfer)
		return false;
	(*transfer)->device = device;
	weft_dispatch_give(device->sched, *transfer);
	return true;
}

static bool write_back(struct weft_span *span, struct weft_task **transfer)
{
	struct weft_replica *holder = span->holders.at[0];

	if (!open_transfer(holder->device, transfer) ||
	    !add_step(*transfer, holder, NULL, span->start, span->end))
		return false;
	span->dirty = false;
	span->filler = (*transfer)->id;
	return true;
}

static bool is_only_in(const struct weft_span *span, const struct weft_replica *replica)
{
	return span->dirty && span->holders.count == 1 && span->holders.at[0] == replica;
}

bool weft_replica_is_empty(const struct weft_replica *replica)
{
	WEFT_EACH_SPAN(span, replica) {
		if (holder_on(span, replica->device, replica) == replica)
			return false;
	}
	return true;
}

bool weft_replica_is_sole_copy(const struct weft_replica *replica)
{
	WEFT_EACH_SPAN(span, replica) {
		if (is_only_in(span, replica))
			return true;
	}
	return false;
}

bool weft_residency_clean(struct weft_replica *replica)
{
	struct weft_task *transfer = NULL;

	if (!open_transfer(replica->device, &transfer))
		return false;
	transfer->cleans = true;
	replica->device->cleaning++;
	WEFT_EACH_SPAN(span, replica) {
		if (is_only_in(span, replica) && !write_back(span, &transfer))
			return false;
	}
	return true;
}

bool weft_residency_write_back(struct weft_buffer_object *buffer)
{
	struct weft_task *transfer = NULL;
	struct weft_span *span;

	DL_FOREACH(buffer->spans, span) {
		if (span->dirty && !write_back(span, &transfer))
			return false;
	}
	return true;
}

void weft_residency_forget(const struct weft_replica *replica)
{
	WEFT_EACH_SPAN(span, replica) {
		for (uint32_t i = span->holders.count; i--;)
			if (span->holders.at[i] == replica)
				span->holders.at[i] = span->holders.at[--span->holders.count];
	}
}

/* A shared buffer's writes go straight through, so only another process's can be missing here. */
static void catch_up(struct weft_buffer_object *buffer)
{
	uint64_t version = buffer->shared->version;
	struct weft_span *span;

	if (version == buffer->version)
		return;
	buffer->version = version;
	DL_FOREACH(buffer->spans, span)
		span->holders.count = 0;
}

static bool gather_use(struct weft_task *task, const struct weft_arg *arg,
		       struct weft_task **transfer)
{
	struct weft_buffer_object *buffer = arg->buffer;

	if (!weft_spans_cut(buffer, arg->offset, arg->size))
		return false;
	WEFT_EACH_SPAN(span, arg) {
		bool from_host = weft_arg_reads(arg) && !holder_on(span, task->device, NULL);

		if (from_host && span->dirty && !write_back(span, transfer))
			return false;
		if (from_host && weft_task_has_failed(buffer->sched, span->filler))
			weft_task_fail(buffer->sched, task, FI_EIO, "a device has lost its input");
		/* A write waits too, or an older write-back could land on top of its own. */
		if (span->filler && (from_host || weft_arg_writes(arg)) &&
		    !weft_task_follow(
			    buffer->sched, span->filler,
			    (struct weft_edge){task, .fatal = from_host, .strict = from_host}))
			return false;
	}
	return true;
}

bool weft_residency_gather(struct weft_sched *sched, struct weft_task *task)
{
	struct weft_task *transfer = NULL;

	WEFT_EACH(arg, task->args) {
		if (arg->buffer && arg->buffer->shared)
			catch_up(arg->buffer);
	}
	WEFT_EACH(arg, task->args) {
		if (arg->buffer && !gather_use(task, arg, &transfer))
			weft_task_lacks_memory(sched, task);
	}
	return !task->error;
}

static bool fill(struct weft_task *task, struct weft_span *span, struct weft_replica *from,
		 struct weft_replica *to)
{
	return weft_vector_reserve(&span->holders, 1) &&
	       add_step(task, from, to, span->start, span->end) &&
	       weft_vector_push(&span->holders, to);
}

static bool is_ready_to_upload(const struct weft_sched *sched, const struct weft_span *span,
			       const struct weft_device *device)
{
	return !span->dirty && !holder_on(span, device, NULL) &&
	       !weft_task_find(sched, span->filler) && !weft_task_has_failed(sched, span->filler);
}

void weft_residency_prefetch(struct weft_sched *sched, const struct weft_task *task)
{
	struct weft_device *device = task->device;
	struct weft_task *transfer = NULL;

	if (weft_is_host(device) || weft_is_withheld(device))
		return;
	WEFT_EACH(arg, task->args) {
		struct weft_replica *replica = NULL;

		/* Another process may be writing a shared buffer until the parents are done. */
		if (!weft_arg_reads(arg) || arg->buffer->shared)
			continue;
		WEFT_EACH_SPAN(span, arg) {
			if (!is_ready_to_upload(sched, span, device))
				continue;
			replica = replica ?: weft_memory_borrow(device, arg);
			if (!replica || !open_transfer(device, &transfer) ||
			    !fill(transfer, span, NULL, replica))
				break;
		}
		if (replica)
			weft_replica_put(replica, false);
	}
}

static bool plan_input(struct weft_task *task, const struct weft_arg *arg)
{
	struct weft_device *device = task->device;
	bool hit = true;

	WEFT_EACH_SPAN(span, arg) {
		struct weft_replica *from = holder_on(span, device, arg->replica);

		if (from == arg->replica)
			continue;
		hit &= from != NULL;
		if (!fill(task, span, from, arg->replica))
			return false;
	}
	device->stats.hits += hit;
	device->stats.misses += !hit;
	return true;
}

static bool plan_steps(struct weft_task *task)
{
	bool planned = true;

	WEFT_EACH(arg, task->args)
		planned = planned && (!weft_arg_reads(arg) || plan_input(task, arg));
	task->leading_steps = task->steps.count;
	WEFT_EACH(arg, task->args) {
		if (!planned || !weft_arg_writes(arg))
			continue;
		WEFT_EACH_SPAN(span, arg)
			planned &= span->holders.room || weft_vector_reserve(&span->holders, 1);
		if (planned && arg->buffer->shared)
			planned = add_step(task, arg->replica, NULL, arg->offset,
					   arg->offset + arg->size);
	}
	return planned;
}

void weft_residency_commit(struct weft_sched *sched, struct weft_task *task)
{
	weft_demand_remove(sched, task);
	if (!weft_is_host(task->device) && !plan_steps(task)) {
		weft_task_lacks_memory(sched, task);
		return;
	}
	WEFT_EACH(arg, task->args) {
		if (!weft_arg_writes(arg))
			continue;
		WEFT_EACH_SPAN(span, arg) {
			span->holders.count = 0;
			if (arg->replica)
				span->holders.at[span->holders.count++] = arg->replica;
			span->dirty = arg->replica && !arg->buffer->shared;
			span->filler = span->dirty ? 0 : task->id;
		}
	}
}

static void release_use(const struct weft_task *task, const struct weft_arg *arg)
{
	struct weft_buffer_object *buffer = arg->buffer;

	if (arg->replica)
		weft_replica_put(arg->replica, false);
	if (buffer->is_scratch) {
		weft_scratch_close(buffer);
		return;
	}
	if (buffer->shared && task->started && weft_arg_writes(arg) &&
	    buffer->shared->version++ == buffer->version)
		buffer->version++;
	buffer->users--;
	weft_spans_tidy(buffer, arg->offset, arg->size);
}

void weft_residency_release(struct weft_task *task)
{
	if (task->cleans)
		task->device->cleaning--;
	WEFT_EACH(step, task->steps) {
		if (step->from && !step->to && task->type == WEFT_TRANSFER && task->error)
			step->from->buffer->lost = true;
		if (step->from)
			weft_replica_put(step->from, task->cleans);
		if (step->to)
			weft_replica_put(step->to, false);
	}
	WEFT_EACH(arg, task->args) {
		if (arg->buffer)
			release_use(task, arg);
	}
}
