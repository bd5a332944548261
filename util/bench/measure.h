/* Runs a command's measurements and prints them. Both calls return the exit status. */
#pragma once

#include "results.h"

/* Has `fill` measure each of the tests. */
int measure_and_print(const struct options *options, void (*fill)(struct results *results));

/* A subcommand that times a part of Weft beside its like, in this process, at each depth. */
struct contest {
	const char *name, *summary, *usage;
	const char *const *labels; /* Of the contenders, up to a NULL. */
	void (*fill)(struct results *results);
};

int measure_contest(const struct contest *contest, int argc, char **argv);
