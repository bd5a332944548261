/* Parses lists, sizes and times from the command line. */
#include "parse.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "fail.h"

#define MAX_SECONDS 86400

struct unit {
	const char *name;
	double scale;
};

static const struct unit size_units[] = {
	{"", 1},	 {"b", 1},	 {"k", 0x1p10},	  {"kb", 0x1p10},
	{"kib", 0x1p10}, {"m", 0x1p20},	 {"mb", 0x1p20},  {"mib", 0x1p20},
	{"g", 0x1p30},	 {"gb", 0x1p30}, {"gib", 0x1p30}, {NULL, 0},
};

static const struct unit time_units[] = {
	{"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"min", 60}, {NULL, 0},
};

static size_t leading_blanks(const char *text)
{
	return strspn(text, " \t");
}

static size_t trimmed_length(const char *text)
{
	size_t length = strlen(text);

	while (length && isblank((unsigned char)text[length - 1]))
		length--;
	return length;
}

/* Negative unless `text` is a number followed by one of `units`. */
static double parse_quantity(const char *text, const struct unit *units)
{
	char *suffix;
	double value = strtod(text, &suffix);

	if (suffix == text || !(value >= 0))
		return -1;
	suffix += leading_blanks(suffix);

	size_t length = trimmed_length(suffix);

	for (const struct unit *unit = units; unit->name; unit++)
		if (strlen(unit->name) == length && !strncasecmp(suffix, unit->name, length))
			return value * unit->scale;
	return -1;
}

void parse_words(const char *option, char *text, struct word_list *list)
{
	list->count = 0;
	while (text) {
		char *word = strsep(&text, ",");

		word += leading_blanks(word);
		word[trimmed_length(word)] = '\0';
		if (!*word)
			fail_usage("%s: the list has an empty item", option);
		if (list->count == LIST_CAPACITY)
			fail_usage("%s: more than %d items", option, LIST_CAPACITY);
		list->words[list->count++] = word;
	}
}

size_t parse_number(const char *option, const char *text, size_t min, size_t max)
{
	double value = parse_quantity(text, size_units);

	if (value < 0)
		fail_usage("%s: '%s' is not a number such as 100, 64k or 16m", option, text);
	if (value < (double)min || value > (double)max)
		fail_usage("%s: '%s' is not between %zu and %zu", option, text, min, max);
	if (value != (double)(size_t)value)
		fail_usage("%s: '%s' is not a whole number", option, text);
	return (size_t)value;
}

static void insert_sorted(const char *option, struct number_list *list, size_t value)
{
	size_t place = 0;

	while (place < list->count && list->values[place] < value)
		place++;
	if (place < list->count && list->values[place] == value)
		return;
	if (list->count == LIST_CAPACITY)
		fail_usage("%s: more than %d values", option, LIST_CAPACITY);
	for (size_t i = list->count++; i > place; i--)
		list->values[i] = list->values[i - 1];
	list->values[place] = value;
}

void parse_numbers(const char *option, char *text, size_t min, size_t max, struct number_list *list)
{
	struct word_list items;

	parse_words(option, text, &items);
	list->count = 0;
	for (size_t i = 0; i < items.count; i++) {
		char *dash = strchr(items.words[i] + 1, '-');

		if (dash)
			*dash = '\0';

		size_t low = parse_number(option, items.words[i], min, max);
		size_t high = dash ? parse_number(option, dash + 1, min, max) : low;

		if (high < low)
			fail_usage("%s: the range %zu-%zu runs backwards", option, low, high);
		for (size_t value = low; value < high; value = value ? 2 * value : 1)
			insert_sorted(option, list, value);
		insert_sorted(option, list, high);
	}
}

double parse_seconds(const char *option, const char *text)
{
	double seconds = parse_quantity(text, time_units);

	if (seconds <= 0 || seconds > MAX_SECONDS)
		fail_usage("%s: '%s' is not a time such as 50ms or 2s, above zero and up to a day",
			   option, text);
	return seconds;
}
