/* Statistics as rows of named cells. They hold no pointers, so another process can read them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In the order of printing. */
enum weft_table {
	WEFT_TABLE_PROCESSES,
	WEFT_TABLE_ENDPOINTS,
	WEFT_TABLE_LINKS,
	WEFT_TABLE_PEERS,
	WEFT_TABLE_CQS,
	WEFT_TABLE_COUNTERS,
	WEFT_TABLE_HEAPS,
	WEFT_TABLE_CACHES,
	WEFT_TABLE_SCHEDULERS,
	WEFT_TABLE_DEVICES,
	WEFT_TABLE_RECEIVES,
	WEFT_TABLE_UNEXPECTED,
	WEFT_TABLE_PENDING,
	WEFT_TABLES
};

extern const char *const weft_table_names[WEFT_TABLES];

enum weft_cell_kind {
	WEFT_CELL_ROW,	  /* Starts a row of the table that it names. */
	WEFT_CELL_BLANK,  /* Unknown, or beside the point. */
	WEFT_CELL_TEXT,	  /* Printable ASCII. */
	WEFT_CELL_LABEL,  /* A number that names something. */
	WEFT_CELL_BITS,	  /* Likewise, in hexadecimal. */
	WEFT_CELL_AMOUNT, /* One that rises and falls. */
	WEFT_CELL_TOTAL,  /* One that only rises, and so has a rate. */
};

struct weft_cell {
	uint64_t number;
	char text[56];
	char name[31];
	uint8_t kind;
};

/* Starts as zeros. The rows of one table have the same columns, but need not be adjacent. */
struct weft_sheet {
	struct weft_cell *cells;
	size_t count, capacity;
	bool incomplete; /* Memory ran out. */
};

struct weft_row {
	const struct weft_cell *cells;
	size_t count;
};

void weft_sheet_fini(struct weft_sheet *sheet);
void weft_sheet_row(struct weft_sheet *sheet, enum weft_table table);
/* Any kind but text. */
void weft_sheet_number(struct weft_sheet *sheet, const char *name, enum weft_cell_kind kind,
		       uint64_t number);
void weft_sheet_text(struct weft_sheet *sheet, const char *name, const char *text);
/* A copy of a cell from anywhere: its strings are terminated and made printable. */
void weft_sheet_add(struct weft_sheet *sheet, const struct weft_cell *cell);

/* Moves `row`, which starts as zeros, to the table's next. False after the last. */
bool weft_sheet_next(const struct weft_sheet *sheet, enum weft_table table, struct weft_row *row);
/* NULL if the row has no such column. */
const struct weft_cell *weft_row_find(struct weft_row row, const char *name);
/* Over the rows that hold the text `word`, or all for NULL. False if none has that column. */
bool weft_sheet_sum(const struct weft_sheet *sheet, enum weft_table table, const char *word,
		    const char *column, uint64_t *sum);

static inline bool weft_cell_is_quantity(const struct weft_cell *cell)
{
	return cell->kind == WEFT_CELL_AMOUNT || cell->kind == WEFT_CELL_TOTAL;
}
