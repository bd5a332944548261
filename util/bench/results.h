/* The samples of one workload, for every point and provider. */
#pragma once

#include "options.h"
#include "outcome.h"

struct cell {
	size_t sample_count;
	double *samples;	      /* costs, in ascending order */
	char reason[REASON_CAPACITY]; /* why there is no figure; empty if there is one */
};

struct results {
	const struct options *options;
	const struct workload *workload;
	size_t point_count;
	struct point points[LIST_CAPACITY];
	struct cell *cells;
	double *samples;
};

void results_init(struct results *results, const struct options *options,
		  const struct workload *workload);
void results_fini(struct results *results);
struct cell *results_cell(const struct results *results, size_t point, size_t provider);
bool results_complete(const struct results *results);

/* Above 1 when the first provider is faster than `provider`; NAN if either has no figure. */
double results_ratio(const struct results *results, size_t point, size_t provider);

void cell_add(struct cell *cell, double cost);

/* NAN if the cell has no figure. */
double cell_median(const struct cell *cell);
