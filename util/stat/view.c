/* Adds what is known of each process to its answer, and turns totals into rates. */
#include "view.h"

#include "base/clock.h"
#include "base/sheet_print.h"
#include "ranks.h"

#include <err.h>
#include <rdma/fabric.h>
#include <stdlib.h>

static const char *const state_names[] = {
	[TARGET_ANSWERED] = "running", [TARGET_STOPPED] = "stopped",
	[TARGET_SILENT] = "silent",    [TARGET_INCOMPATIBLE] = "incompatible",
	[TARGET_FAILED] = "failed",
};

static void add_rank(struct weft_sheet *sheet, long rank)
{
	weft_sheet_number(sheet, "rank", rank < 0 ? WEFT_CELL_BLANK : WEFT_CELL_LABEL, rank);
}

static void add_identity(struct weft_sheet *sheet, const struct target *target)
{
	weft_sheet_row(sheet, WEFT_TABLE_PROCESSES);
	weft_sheet_number(sheet, "pid", WEFT_CELL_LABEL, target->pid);
	add_rank(sheet, target->rank);
	weft_sheet_text(sheet, "command", target->command);
	weft_sheet_text(sheet, "state", state_names[target->state]);
}

/* Blank where there is no earlier total to start from. */
static void add_rate(struct weft_sheet *sheet, const struct target *target, const char *name,
		     uint64_t now, const uint64_t *before)
{
	double seconds = (double)(target->now.time - target->before.time) / WEFT_SECOND;
	char rate_name[sizeof(sheet->cells->name) + sizeof("/s")];

	snprintf(rate_name, sizeof(rate_name), "%s/s", name);
	if (before && *before <= now)
		weft_sheet_number(sheet, rate_name, WEFT_CELL_AMOUNT,
				  (uint64_t)((double)(now - *before) / seconds));
	else
		weft_sheet_number(sheet, rate_name, WEFT_CELL_BLANK, 0);
}

static void add_summary(struct weft_sheet *sheet, const struct target *target, bool rates)
{
	static const struct column {
		enum weft_table table;
		const char *name;
	} columns[] = {
		{WEFT_TABLE_ENDPOINTS, "peers"},      {WEFT_TABLE_LINKS, "sent_messages"},
		{WEFT_TABLE_LINKS, "sent_bytes"},     {WEFT_TABLE_LINKS, "received_messages"},
		{WEFT_TABLE_LINKS, "received_bytes"}, {WEFT_TABLE_ENDPOINTS, "receives"},
		{WEFT_TABLE_ENDPOINTS, "unexpected"}, {WEFT_TABLE_ENDPOINTS, "pending"},
	};

	add_identity(sheet, target);
	for (const struct column *at = columns; at < columns + count_of(columns); at++) {
		uint64_t now, before;
		bool known = weft_sheet_sum(&target->now.sheet, at->table, NULL, at->name, &now);
		bool has_past =
			weft_sheet_sum(&target->before.sheet, at->table, NULL, at->name, &before);

		if (rates && at->table == WEFT_TABLE_LINKS)
			add_rate(sheet, target, at->name, now, known && has_past ? &before : NULL);
		else
			weft_sheet_number(sheet, at->name,
					  known ? WEFT_CELL_AMOUNT : WEFT_CELL_BLANK, now);
	}
}

static bool are_about_one_thing(struct weft_row one, struct weft_row other)
{
	for (size_t i = 0; i < one.count && one.count == other.count; i++)
		if (!weft_cell_is_quantity(&one.cells[i]) &&
		    memcmp(&one.cells[i], &other.cells[i], sizeof(*one.cells)) != 0)
			return false;
	return one.count == other.count;
}

/* Rows keep their order, so the search goes on from the last one found. */
static bool find_earlier(const struct weft_sheet *before, enum weft_table table,
			 struct weft_row row, struct weft_row *earlier)
{
	for (struct weft_row next = *earlier; weft_sheet_next(before, table, &next);) {
		if (are_about_one_thing(row, next)) {
			*earlier = next;
			return true;
		}
	}
	return false;
}

static void add_table(struct weft_sheet *sheet, const struct target *target, enum weft_table table,
		      const struct ranked_address *ranks, bool rates)
{
	struct weft_row earlier = {0};

	for (struct weft_row row = {0}; weft_sheet_next(&target->now.sheet, table, &row);) {
		bool searched = false, has_past = false;

		weft_sheet_row(sheet, table);
		for (size_t i = 0; i < row.count; i++) {
			const struct weft_cell *cell = &row.cells[i];

			if (table != WEFT_TABLE_ENDPOINTS && !strcmp(cell->name, "address"))
				add_rank(sheet, ranks_find(ranks, cell->text));
			if (!rates || cell->kind != WEFT_CELL_TOTAL) {
				weft_sheet_add(sheet, cell);
				continue;
			}
			if (!searched)
				has_past =
					find_earlier(&target->before.sheet, table, row, &earlier);
			searched = true;
			add_rate(sheet, target, cell->name, cell->number,
				 has_past ? &earlier.cells[i].number : NULL);
		}
	}
}

static void add_details(struct weft_sheet *sheet, const struct target *target,
			const struct ranked_address *ranks, bool rates)
{
	add_identity(sheet, target);
	if (target->state == TARGET_ANSWERED)
		weft_sheet_text(sheet, "counts", target->now.torn ? "approximate" : "exact");
	else
		weft_sheet_number(sheet, "counts", WEFT_CELL_BLANK, 0);
	for (int table = WEFT_TABLE_PROCESSES + 1; table < WEFT_TABLES; table++)
		add_table(sheet, target, table, ranks, rates);
}

static void print_and_clear(FILE *out, struct weft_sheet *sheet, enum view view)
{
	if (sheet->incomplete)
		errx(EXIT_FAILURE, "out of memory");
	if (view == VIEW_JSON)
		weft_sheet_print_json(out, sheet);
	else
		weft_sheet_print(out, sheet, "");
	weft_sheet_fini(sheet);
}

void view_print(FILE *out, const struct target *targets, enum view view, bool rates)
{
	struct ranked_address *ranks = ranks_collect(targets);
	struct weft_sheet sheet = {0};
	size_t count = 0;

	if (view == VIEW_JSON)
		fputs("{\"processes\": [\n", out);
	for (const struct target *target = targets; target; target = target->hh.next) {
		if (!target_is_shown(target))
			continue;
		if (count++ && view != VIEW_LIST)
			fputs(view == VIEW_JSON ? ",\n" : "\n", out);
		if (view == VIEW_LIST) {
			add_summary(&sheet, target, rates);
		} else {
			add_details(&sheet, target, ranks, rates);
			print_and_clear(out, &sheet, view);
		}
	}
	if (view == VIEW_JSON)
		fputs("\n]}\n", out);
	else if (!count)
		fputs("No process of this user has a Weft domain open.\n", out);
	else if (view == VIEW_LIST)
		print_and_clear(out, &sheet, view);
	ranks_free(ranks);
}
