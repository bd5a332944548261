/* Rows for a scheduler and for each of its devices. */
#include "sched/describe.h"

#include "base/clock.h"
#include "sched/state.h"

static void describe_device(const struct weft_device *original, unsigned scheduler, unsigned index,
			    struct weft_survey *survey)
{
	struct weft_sheet *sheet = &survey->sheet;
	struct fi_weft_device_stats stats;
	struct fi_weft_device info;

	if (!original || !weft_peek(survey, &info, &original->info) ||
	    !weft_peek(survey, &stats, &original->stats))
		return;
	weft_sheet_row(sheet, WEFT_TABLE_DEVICES);
	weft_sheet_number(sheet, "scheduler", WEFT_CELL_LABEL, scheduler);
	weft_sheet_number(sheet, "device", WEFT_CELL_LABEL, index);
	weft_sheet_number(sheet, "tasks", WEFT_CELL_TOTAL, stats.tasks);
	weft_sheet_number(sheet, "busy_ms", WEFT_CELL_TOTAL, stats.busy_ns / WEFT_MILLISECOND);
	weft_sheet_number(sheet, "bytes_in", WEFT_CELL_TOTAL, stats.bytes_in);
	weft_sheet_number(sheet, "bytes_out", WEFT_CELL_TOTAL, stats.bytes_out);
	weft_sheet_number(sheet, "hits", WEFT_CELL_TOTAL, stats.hits);
	weft_sheet_number(sheet, "misses", WEFT_CELL_TOTAL, stats.misses);
	weft_sheet_number(sheet, "evictions", WEFT_CELL_TOTAL, stats.evictions);
	weft_sheet_number(sheet, "memory_held", WEFT_CELL_AMOUNT, stats.memory_held);
	weft_sheet_text(sheet, "name", info.name);
}

void weft_sched_describe(const struct weft_sched *original, unsigned number,
			 struct weft_survey *survey)
{
	struct weft_sheet *sheet = &survey->sheet;
	struct weft_sched sched;

	weft_peek(survey, &sched, original);
	weft_sheet_row(sheet, WEFT_TABLE_SCHEDULERS);
	weft_sheet_number(sheet, "scheduler", WEFT_CELL_LABEL, number);
	weft_sheet_number(sheet, "tasks", WEFT_CELL_AMOUNT, sched.task_count);
	weft_sheet_number(sheet, "objects", WEFT_CELL_AMOUNT, sched.object_count);
	for (unsigned i = 0; i < sched.device_count; i++)
		describe_device(sched.devices[i], number, i, survey);
}
