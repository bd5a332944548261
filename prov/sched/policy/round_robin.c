/* Each device in turn, whatever it holds. */
#include "sched/dispatch.h"
#include "sched/policy.h"

static struct weft_choice choose(const struct weft_sched *sched, struct weft_task *task,
				 weft_devices candidates)
{
	struct weft_device *next = weft_device_from(sched, candidates, sched->last_placed + 1)
					   ?: weft_device_from(sched, candidates, 0);

	return (struct weft_choice){weft_has_room(next, task) ? WEFT_PLACE : WEFT_BLOCK, next};
}

const struct weft_placement weft_round_robin = {.choose = choose};
