/* The replica that the waiting tasks will read last. If they read none, this is lru. */
#include "sched/demand.h"
#include "sched/memory.h"
#include "sched/policy.h"

/* From each end: those idle longest may be done with, and in a loop the latest come round last. */
#define SEARCH_LIMIT 16

struct victim {
	struct weft_replica *replica;
	uint64_t next_use;
};

static void consider(struct victim *victim, struct weft_replica *replica)
{
	uint64_t next_use = weft_demand_next(replica);

	if (!victim->replica || next_use > victim->next_use)
		*victim = (struct victim){replica, next_use};
}

static struct weft_replica *choose(const struct weft_device *device)
{
	struct weft_replica *replica = device->idle_replicas, *first_unseen;
	struct victim victim = {0};

	for (int seen = 0; replica && seen < SEARCH_LIMIT; seen++, replica = replica->next)
		consider(&victim, replica);
	first_unseen = replica;
	replica = device->idle_replicas;
	for (int seen = 0; first_unseen && replica != first_unseen && seen < SEARCH_LIMIT; seen++) {
		replica = replica->prev;
		consider(&victim, replica);
	}
	return victim.replica;
}

const struct weft_eviction weft_furthest = {.choose = choose, .looks_ahead = true};
