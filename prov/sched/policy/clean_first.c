/* Among the replicas idle longest, one that needs no write-back. */
#include "sched/memory.h"
#include "sched/policy.h"
#include "sched/residency.h"

#define SEARCH_LIMIT 16

static struct weft_replica *choose(const struct weft_device *device)
{
	struct weft_replica *replica = device->idle_replicas;

	for (int seen = 0; replica && seen < SEARCH_LIMIT; seen++, replica = replica->next)
		if (!weft_replica_is_sole_copy(replica))
			return replica;
	return device->idle_replicas;
}

const struct weft_eviction weft_clean_first = {.choose = choose};
