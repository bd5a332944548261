/* The replica that has been idle longest. */
#include "sched/policy.h"

static struct weft_replica *choose(const struct weft_device *device)
{
	return device->idle_replicas;
}

const struct weft_eviction weft_lru = {.choose = choose};
