/* The policies by name. */
#include "sched/policy.h"

#include <string.h>
#include <strings.h>

struct row {
	const char *name;
	const struct weft_class *class;
	const struct weft_placement *placement;
	const struct weft_eviction *eviction;
};

static const struct row classes[] = {
	{"fifo", .class = &weft_fifo},
	{"fffs", .class = &weft_fffs},
	{0},
};

static const struct row placements[] = {
	{"first_fit", .placement = &weft_first_fit},
	{"round_robin", .placement = &weft_round_robin},
	{"delay", .placement = &weft_delay},
	{"hybrid", .placement = &weft_hybrid},
	{"earliest", .placement = &weft_earliest},
	{0},
};

static const struct row evictions[] = {
	{"furthest", .eviction = &weft_furthest},
	{"lru", .eviction = &weft_lru},
	{"clean_first", .eviction = &weft_clean_first},
	{0},
};

/* The empty last row, if there is none of that name. */
static const struct row *find(const struct row *row, const char *setting, const char *name)
{
	char names[128] = "";

	for (; row->name; row++) {
		size_t length = strlen(names);

		if (!strcasecmp(row->name, name))
			return row;
		snprintf(names + length, sizeof(names) - length, " %s", row->name);
	}
	weft_print("bad FI_WEFT_SCHED_%s=\"%s\": expected one of%s", setting, name, names);
	return row;
}

int weft_policies_choose(struct weft_sched *sched)
{
	sched->class = find(classes, "CLASS", sched->settings.class)->class;
	sched->placement = find(placements, "POLICY", sched->settings.policy)->placement;
	sched->eviction = find(evictions, "EVICTION", sched->settings.eviction)->eviction;
	return sched->class && sched->placement && sched->eviction ? 0 : -FI_EINVAL;
}
