/* The device that holds most of the data, if it has room within a few attempts. */
#include "sched/dispatch.h"
#include "sched/policy.h"
#include "sched/residency.h"

#define ATTEMPT_LIMIT 32

static struct weft_choice choose(const struct weft_sched *sched, struct weft_task *task,
				 weft_devices candidates)
{
	weft_devices holders = 0;
	uint64_t most = 0;

	WEFT_EACH_DEVICE(device, sched, candidates) {
		uint64_t resident = weft_locality_of(device, task).resident;

		if (resident >= most)
			holders = (resident == most ? holders : 0) | weft_device_bit(device);
		most = weft_max(most, resident);
	}

	struct weft_choice choice = weft_first_fit.choose(sched, task, holders);
	if (choice.kind == WEFT_PLACE || holders == candidates)
		return choice;
	if (task->attempts == ATTEMPT_LIMIT)
		return weft_first_fit.choose(sched, task, candidates);
	task->attempts++;
	return (struct weft_choice){WEFT_AGAIN, NULL};
}

const struct weft_placement weft_delay = {.choose = choose};
