/* The two printed forms of a sheet. */
#include "base/sheet_print.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define MOST_COLUMNS 32

static const char *const titles[WEFT_TABLES] = {
	[WEFT_TABLE_PROCESSES] = "Processes",
	[WEFT_TABLE_ENDPOINTS] = "Endpoints",
	[WEFT_TABLE_LINKS] = "Links",
	[WEFT_TABLE_PEERS] = "Peers",
	[WEFT_TABLE_CQS] = "Completion queues",
	[WEFT_TABLE_COUNTERS] = "Counters",
	[WEFT_TABLE_HEAPS] = "Heaps",
	[WEFT_TABLE_CACHES] = "Registration caches",
	[WEFT_TABLE_SCHEDULERS] = "Schedulers",
	[WEFT_TABLE_DEVICES] = "Devices",
	[WEFT_TABLE_RECEIVES] = "Posted receives, oldest first",
	[WEFT_TABLE_UNEXPECTED] = "Unexpected messages, oldest first",
	[WEFT_TABLE_PENDING] = "Pending operations",
};

struct value {
	char text[sizeof((struct weft_cell){0}.text)];
};

static struct value value_of(const struct weft_cell *cell)
{
	struct value value = {"-"};

	if (cell->kind == WEFT_CELL_TEXT)
		memcpy(value.text, cell->text, sizeof(value.text));
	else if (cell->kind == WEFT_CELL_BITS)
		snprintf(value.text, sizeof(value.text), "0x%" PRIx64, cell->number);
	else if (cell->kind != WEFT_CELL_BLANK)
		snprintf(value.text, sizeof(value.text), "%" PRIu64, cell->number);
	return value;
}

struct column {
	const char *name;
	int width;
	bool is_text;
};

static size_t measure(const struct weft_sheet *sheet, enum weft_table table, struct column *columns)
{
	size_t count = 0;

	for (struct weft_row row = {0}; weft_sheet_next(sheet, table, &row);) {
		for (size_t i = 0; i < MIN(row.count, MOST_COLUMNS); i++) {
			const struct weft_cell *cell = &row.cells[i];
			int width = (int)strlen(value_of(cell).text);

			if (i == count)
				columns[count++] = (struct column){.name = cell->name};
			columns[i].width = MAX(columns[i].width, width);
			columns[i].is_text |= cell->kind == WEFT_CELL_TEXT;
		}
	}
	return count;
}

static void print_field(FILE *out, const struct column *column, const char *text, int length,
			bool last)
{
	int width = column->width;

	fprintf(out, "  %*.*s", column->is_text ? (last ? 0 : -width) : width, length, text);
}

/* A name takes two lines if it has an underscore, which keeps wide tables on the screen. */
static int upper_length(const char *name)
{
	const char *underscore = strrchr(name, '_');

	return underscore ? (int)(underscore - name) : 0;
}

static const char *lower_part(const char *name)
{
	return upper_length(name) ? name + upper_length(name) + 1 : name;
}

static void print_heading(FILE *out, struct column *columns, size_t count, const char *prefix)
{
	size_t upper_count = 0;

	for (size_t i = 0; i < count; i++) {
		int upper = upper_length(columns[i].name);
		int lower = (int)strlen(lower_part(columns[i].name));

		columns[i].width = MAX(columns[i].width, MAX(upper, lower));
		upper_count = upper ? i + 1 : upper_count;
	}
	if (upper_count) {
		fputs(prefix, out);
		for (size_t i = 0; i < upper_count; i++)
			print_field(out, &columns[i], columns[i].name,
				    upper_length(columns[i].name), i + 1 == upper_count);
		fputc('\n', out);
	}
	fputs(prefix, out);
	for (size_t i = 0; i < count; i++)
		print_field(out, &columns[i], lower_part(columns[i].name), -1, i + 1 == count);
	fputc('\n', out);
}

void weft_sheet_print(FILE *out, const struct weft_sheet *sheet, const char *prefix)
{
	for (int table = 0; table < WEFT_TABLES; table++) {
		struct column columns[MOST_COLUMNS];
		size_t count = measure(sheet, table, columns);

		if (!count)
			continue;
		fprintf(out, "%s%s\n", prefix, titles[table]);
		print_heading(out, columns, count, prefix);
		for (struct weft_row row = {0}; weft_sheet_next(sheet, table, &row);) {
			fputs(prefix, out);
			for (size_t i = 0; i < MIN(row.count, count); i++)
				print_field(out, &columns[i], value_of(&row.cells[i]).text, -1,
					    i + 1 == count);
			fputc('\n', out);
		}
	}
}

static void print_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++)
		fprintf(out, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
	fputc('"', out);
}

/* Bits are strings, since many readers of JSON keep only 53 of a number's. */
static void print_members(FILE *out, struct weft_row row)
{
	for (const struct weft_cell *cell = row.cells; cell < row.cells + row.count; cell++) {
		fputs(cell == row.cells ? "" : ", ", out);
		print_string(out, cell->name);
		fputs(": ", out);
		if (cell->kind == WEFT_CELL_TEXT || cell->kind == WEFT_CELL_BITS)
			print_string(out, value_of(cell).text);
		else
			fputs(cell->kind == WEFT_CELL_BLANK ? "null" : value_of(cell).text, out);
	}
}

void weft_sheet_print_json(FILE *out, const struct weft_sheet *sheet)
{
	struct weft_row process = {0};
	const char *separator = "";

	fputc('{', out);
	if (weft_sheet_next(sheet, WEFT_TABLE_PROCESSES, &process)) {
		print_members(out, process);
		separator = ",\n ";
	}
	for (int table = WEFT_TABLE_PROCESSES + 1; table < WEFT_TABLES; table++) {
		const char *row_separator = "";

		fprintf(out, "%s\"%s\": [", separator, weft_table_names[table]);
		for (struct weft_row row = {0}; weft_sheet_next(sheet, table, &row);) {
			fprintf(out, "%s\n  {", row_separator);
			print_members(out, row);
			fputc('}', out);
			row_separator = ",";
		}
		fputc(']', out);
		separator = ",\n ";
	}
	fputc('}', out);
}

int weft_sheet_write(int fd, const struct weft_sheet *sheet, const char *prefix, bool json)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return -ENOMEM;
	if (json) {
		weft_sheet_print_json(out, sheet);
		fputc('\n', out);
	} else {
		weft_sheet_print(out, sheet, prefix);
	}

	int ret = ferror(out) ? -ENOMEM : 0;
	if (fclose(out))
		ret = -ENOMEM;
	for (size_t done = 0; !ret && done < size;) {
		ssize_t part = write(fd, text + done, size - done);

		if (part >= 0)
			done += part;
		else if (errno != EINTR)
			ret = -errno;
	}
	free(text);
	return ret;
}
