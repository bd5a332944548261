/* Writes results to stdout. */
#pragma once

#include "results.h"

/* Has `fill` measure each of the tests, prints the results, and returns the exit status. */
int measure_and_print(const struct options *options, void (*fill)(struct results *results));
/* The same for a subcommand with one workload and one peer. It parses the arguments too. */
int measure_beside(const char *peer, const struct workload *workload, const char *usage, int argc,
		   char **argv, void (*fill)(struct results *results));
