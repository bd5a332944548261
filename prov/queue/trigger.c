/* A counter's triggers, sorted by threshold, and the agenda of those that are due. */
#include "queue/trigger.h"

#include "queue/counter.h"

#include <utlist.h>

static int compare(const struct weft_trigger *a, const struct weft_trigger *b)
{
	if (a->threshold != b->threshold)
		return a->threshold < b->threshold ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

RB_GENERATE_INTERNAL(weft_triggers, weft_trigger, node, compare, __attribute__((unused)) static)

void weft_trigger_arm(struct weft_trigger *trigger, struct weft_counter *counter)
{
	trigger->counter = counter;
	trigger->number = ++counter->agenda->last_number;
	RB_INSERT(weft_triggers, &counter->triggers[trigger->counts_errors], trigger);
	counter->trigger_count++;
	weft_counter_release_triggers(counter);
}

void weft_trigger_disarm(struct weft_trigger *trigger, struct weft_agenda *agenda)
{
	struct weft_counter *counter = trigger->counter;

	if (counter) {
		RB_REMOVE(weft_triggers, &counter->triggers[trigger->counts_errors], trigger);
		counter->trigger_count--;
	} else if (trigger->due) {
		DL_DELETE(agenda->due, trigger);
	}
	trigger->counter = NULL;
	trigger->due = false;
}

void weft_trigger_pull(struct weft_trigger *trigger, struct weft_agenda *agenda)
{
	if (trigger->due)
		return;
	weft_trigger_disarm(trigger, agenda);
	trigger->due = true;
	DL_APPEND(agenda->due, trigger);
}

static struct weft_trigger *first_within(struct weft_triggers *triggers, uint64_t count)
{
	struct weft_trigger *first = RB_MIN(weft_triggers, triggers);

	return first && first->threshold <= count ? first : NULL;
}

void weft_counter_release_triggers(struct weft_counter *counter)
{
	uint64_t ended;

	if (__builtin_add_overflow(counter->value, counter->errors, &ended))
		ended = UINT64_MAX;
	for (;;) {
		struct weft_trigger *strict = first_within(&counter->triggers[0], counter->value);
		struct weft_trigger *next = first_within(&counter->triggers[1], ended);

		if (strict && (!next || compare(strict, next) < 0))
			next = strict;
		if (!next)
			return;
		next->fell_short = counter->value < next->threshold;
		weft_trigger_pull(next, counter->agenda);
	}
}

bool weft_agenda_run(struct weft_agenda *agenda)
{
	struct weft_trigger *trigger;

	/* A post may poll, and so come back here. */
	if (agenda->running)
		return false;
	agenda->running = true;
	while ((trigger = agenda->due)) {
		weft_trigger_disarm(trigger, agenda);
		if (!trigger->fire(trigger)) {
			trigger->due = true;
			DL_PREPEND(agenda->due, trigger);
			break;
		}
	}
	agenda->running = false;
	return true;
}
