/* The first device that has room. */
#include "sched/dispatch.h"
#include "sched/policy.h"

static struct weft_choice choose(const struct weft_sched *sched, struct weft_task *task,
				 weft_devices candidates)
{
	WEFT_EACH_DEVICE(device, sched, candidates) {
		if (weft_has_room(device, task))
			return weft_place_or_block(device);
	}
	return weft_place_or_block(NULL);
}

const struct weft_placement weft_first_fit = {.choose = choose};
