/* Writes results to stdout. */
#pragma once

#include "results.h"

/* Has `fill` measure each of the tests, prints the results, and returns the exit status. */
int measure_and_print(const struct options *options, void (*fill)(struct results *results));
