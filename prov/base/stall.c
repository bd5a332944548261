/* A stall is a survey that lists something waiting, and that stays the same. */
#include "base/stall.h"

#include "base/clock.h"
#include "base/sheet_print.h"
#include "base/survey.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LOOKS_PER_LIMIT 4

static bool has_rows(const struct weft_sheet *sheet, enum weft_table table)
{
	return weft_sheet_next(sheet, table, &(struct weft_row){0});
}

static bool is_waiting(const struct weft_sheet *sheet)
{
	return has_rows(sheet, WEFT_TABLE_RECEIVES) || has_rows(sheet, WEFT_TABLE_UNEXPECTED) ||
	       has_rows(sheet, WEFT_TABLE_PENDING);
}

static bool are_equal(const struct weft_sheet *one, const struct weft_sheet *other)
{
	return one->count == other->count &&
	       (!one->count || !memcmp(one->cells, other->cells, one->count * sizeof(*one->cells)));
}

static void print_dump(const struct weft_stall *stall, const char *rank)
{
	char prefix[64];

	snprintf(prefix, sizeof(prefix), "weft: stall pid=%d%s%s: ", getpid(),
		 *rank ? " rank=" : "", rank);
	dprintf(STDERR_FILENO, "%snothing has moved for %" PRIu64 " ms\n", prefix,
		stall->limit / WEFT_MILLISECOND);
	weft_sheet_write(STDERR_FILENO, &stall->last, prefix, false);
}

static void compare(struct weft_stall *stall, const char *rank)
{
	struct weft_survey survey = {.listed = WEFT_DEFAULT_LISTED};

	if (weft_survey_take(&survey))
		return;
	if (survey.torn || !are_equal(&survey.sheet, &stall->last)) {
		stall->still_since = weft_now();
		stall->reported = false;
	}
	weft_sheet_fini(&stall->last);
	stall->last = survey.sheet;
	if (!stall->reported && weft_now() - stall->still_since >= stall->limit &&
	    is_waiting(&stall->last)) {
		print_dump(stall, rank);
		stall->reported = true;
	}
}

int weft_stall_look(struct weft_stall *stall, const char *rank)
{
	uint64_t now = weft_now();

	if (now >= stall->next_look) {
		compare(stall, rank);
		now = weft_now();
		stall->next_look = now + stall->limit / LOOKS_PER_LIMIT;
	}
	return (int)howmany(stall->next_look - now, WEFT_MILLISECOND);
}

void weft_stall_fini(struct weft_stall *stall)
{
	weft_sheet_fini(&stall->last);
}
