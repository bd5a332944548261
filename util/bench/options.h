/* The command line of weft_bench. */
#pragma once

#include "parse.h"
#include "provider.h"
#include "workload.h"

struct options {
	size_t provider_count;
	struct provider providers[LIST_CAPACITY];
	char *test_names;
	size_t test_count;
	const struct workload *tests[LIST_CAPACITY];
	struct number_list sizes;
	struct number_list depths;
	size_t window;
	size_t rounds;
	double budget;
	double deadline;
	size_t peers;
	unsigned variations;
	const char *server; /* NULL if both processes run here */
	bool csv;
};

/* Exits after --help or --version, and on a mistake. */
void options_parse(int argc, char **argv, struct options *options);

/* For a subcommand that takes only --depths, --rounds, --csv and --help, which prints `usage`. */
void options_parse_brief(int argc, char **argv, const char *usage, struct options *options);

/* Lists what `workload` is to measure, at most LIST_CAPACITY points, and returns their number. */
size_t options_points(const struct options *options, const struct workload *workload,
		      struct point *points);
