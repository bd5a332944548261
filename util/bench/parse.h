/* Command-line values as people type them. A bad one ends the program, naming `option`. */
#pragma once

#include <stddef.h>

enum {
	LIST_CAPACITY = 256,
};

struct word_list {
	size_t count;
	char *words[LIST_CAPACITY];
};

struct number_list {
	size_t count;
	size_t values[LIST_CAPACITY];
};

/* Splits `text` in place at commas, and trims each word. */
void parse_words(const char *option, char *text, struct word_list *list);

/* A whole number with an optional binary suffix: 100, 64k, 16 MiB. */
size_t parse_number(const char *option, const char *text, size_t min, size_t max);

/* Numbers and doubling ranges, such as 8,1k-1m. The result is sorted and has no repeats. */
void parse_numbers(const char *option, char *text, size_t min, size_t max,
		   struct number_list *list);

/* Seconds, or a time with a unit: 0.5, 2s, 50ms. */
double parse_seconds(const char *option, const char *text);
