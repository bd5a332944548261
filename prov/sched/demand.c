/* A table of ranges, each with its waiting readers in order of rank. */
#include "sched/demand.h"

#include "sched/buffer.h"
#include "sched/memory.h"
#include "sched/policy.h"
#include "sched/residency.h"

/* A reader passes at most this many others, so that adding one takes constant time. */
#define SORT_LIMIT 16
/* Left between tasks with no parent, for their descendants. */
#define RANKS_PER_ROOT 65536

struct range {
	uint64_t buffer, offset, size;
};

struct weft_demand {
	struct range range;
	struct weft_arg *readers;
	UT_hash_handle hh;
};

static struct weft_demand *find(const struct weft_sched *sched, struct range range)
{
	struct weft_demand *demand;

	HASH_FIND(hh, sched->demands, &range, sizeof(range), demand);
	return demand;
}

static struct weft_demand *find_or_add(struct weft_sched *sched, const struct weft_arg *arg)
{
	struct range range = {arg->buffer->id, arg->offset, arg->size};
	struct weft_demand *demand = find(sched, range);

	if (demand || !(demand = calloc(1, sizeof(*demand))))
		return demand;
	demand->range = range;
	HASH_ADD(hh, sched->demands, range, sizeof(range), demand);
	if (demand->hh.tbl)
		return demand;
	free(demand);
	return NULL;
}

static void insert(struct weft_demand *demand, struct weft_arg *arg)
{
	if (!demand->readers || arg->rank < demand->readers->rank) {
		DL_PREPEND(demand->readers, arg);
		return;
	}

	struct weft_arg *before = demand->readers->prev;
	for (unsigned steps = 0; before->rank > arg->rank && steps < SORT_LIMIT; steps++)
		before = before->prev;
	DL_APPEND_ELEM(demand->readers, before, arg);
}

void weft_demand_add(struct weft_sched *sched, struct weft_task *task)
{
	/* A task that may jump the queue starts soon after its last parent. */
	task->rank = task->rank && sched->class->jumps ? task->rank + 1
						       : ++sched->last_rank * RANKS_PER_ROOT;
	if (!sched->eviction->looks_ahead || task->candidates == WEFT_HOST_ONLY)
		return;
	WEFT_EACH(arg, task->args) {
		arg->rank = task->rank;
		arg->demand = weft_arg_reads(arg) ? find_or_add(sched, arg) : NULL;
		if (arg->demand)
			insert(arg->demand, arg);
	}
}

void weft_demand_remove(struct weft_sched *sched, struct weft_task *task)
{
	WEFT_EACH(arg, task->args) {
		struct weft_demand *demand = arg->demand;

		if (!demand)
			continue;
		arg->demand = NULL;
		DL_DELETE(demand->readers, arg);
		if (!demand->readers) {
			HASH_DEL(sched->demands, demand);
			free(demand);
		}
	}
}

uint64_t weft_demand_next(const struct weft_replica *replica)
{
	const struct weft_demand *demand =
		find(replica->device->sched,
		     (struct range){replica->buffer->id, replica->offset, replica->size});

	return demand && !weft_replica_is_empty(replica) ? demand->readers->rank : WEFT_NEVER;
}
