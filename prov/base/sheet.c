/* Filling a sheet, and finding things in it. */
#include "base/sheet.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 128

const char *const weft_table_names[WEFT_TABLES] = {
	[WEFT_TABLE_PROCESSES] = "processes",
	[WEFT_TABLE_ENDPOINTS] = "endpoints",
	[WEFT_TABLE_LINKS] = "links",
	[WEFT_TABLE_PEERS] = "peers",
	[WEFT_TABLE_CQS] = "cqs",
	[WEFT_TABLE_COUNTERS] = "counters",
	[WEFT_TABLE_HEAPS] = "heaps",
	[WEFT_TABLE_CACHES] = "caches",
	[WEFT_TABLE_SCHEDULERS] = "schedulers",
	[WEFT_TABLE_DEVICES] = "devices",
	[WEFT_TABLE_RECEIVES] = "receives",
	[WEFT_TABLE_UNEXPECTED] = "unexpected",
	[WEFT_TABLE_PENDING] = "pending",
};

void weft_sheet_fini(struct weft_sheet *sheet)
{
	free(sheet->cells);
	*sheet = (struct weft_sheet){0};
}

static bool make_room(struct weft_sheet *sheet)
{
	if (sheet->count < sheet->capacity)
		return true;

	size_t capacity = sheet->capacity ? 2 * sheet->capacity : FIRST_CAPACITY;
	struct weft_cell *cells = reallocarray(sheet->cells, capacity, sizeof(*cells));
	if (!cells)
		return false;
	sheet->cells = cells;
	sheet->capacity = capacity;
	return true;
}

/* A terminal would obey control characters. */
static void copy_printable(char *to, size_t size, const char *from)
{
	for (size_t i = 0; i + 1 < size && from[i]; i++)
		to[i] = from[i] >= ' ' && from[i] <= '~' ? from[i] : '?';
}

static void append(struct weft_sheet *sheet, const char *name, uint8_t kind, uint64_t number,
		   const char *text)
{
	sheet->incomplete = sheet->incomplete || !make_room(sheet);
	if (sheet->incomplete)
		return;

	struct weft_cell *cell = &sheet->cells[sheet->count++];
	*cell = (struct weft_cell){.number = number, .kind = kind};
	copy_printable(cell->name, sizeof(cell->name), name);
	copy_printable(cell->text, sizeof(cell->text), text);
}

void weft_sheet_row(struct weft_sheet *sheet, enum weft_table table)
{
	append(sheet, weft_table_names[table], WEFT_CELL_ROW, 0, "");
}

void weft_sheet_number(struct weft_sheet *sheet, const char *name, enum weft_cell_kind kind,
		       uint64_t number)
{
	append(sheet, name, kind, kind == WEFT_CELL_BLANK ? 0 : number, "");
}

void weft_sheet_text(struct weft_sheet *sheet, const char *name, const char *text)
{
	append(sheet, name, WEFT_CELL_TEXT, 0, text);
}

void weft_sheet_add(struct weft_sheet *sheet, const struct weft_cell *cell)
{
	append(sheet, cell->name, cell->kind, cell->number, cell->text);
}

bool weft_sheet_next(const struct weft_sheet *sheet, enum weft_table table, struct weft_row *row)
{
	size_t at = row->cells ? row->cells - sheet->cells + row->count : 0;

	while (at < sheet->count && (sheet->cells[at].kind != WEFT_CELL_ROW ||
				     strcmp(sheet->cells[at].name, weft_table_names[table]) != 0))
		at++;
	if (at++ == sheet->count)
		return false;
	*row = (struct weft_row){.cells = sheet->cells + at};
	while (at < sheet->count && sheet->cells[at++].kind != WEFT_CELL_ROW)
		row->count++;
	return true;
}

const struct weft_cell *weft_row_find(struct weft_row row, const char *name)
{
	for (size_t i = 0; i < row.count; i++)
		if (!strcmp(row.cells[i].name, name))
			return &row.cells[i];
	return NULL;
}

static bool holds(struct weft_row row, const char *word)
{
	for (size_t i = 0; i < row.count; i++)
		if (row.cells[i].kind == WEFT_CELL_TEXT && !strcmp(row.cells[i].text, word))
			return true;
	return false;
}

bool weft_sheet_sum(const struct weft_sheet *sheet, enum weft_table table, const char *word,
		    const char *column, uint64_t *sum)
{
	bool found = false;

	*sum = 0;
	for (struct weft_row row = {0}; weft_sheet_next(sheet, table, &row);) {
		const struct weft_cell *cell = weft_row_find(row, column);

		if (cell && weft_cell_is_quantity(cell) && (!word || holds(row, word))) {
			*sum += cell->number;
			found = true;
		}
	}
	return found;
}
