/* Keeps the samples of a workload, and derives medians and ratios. */
#include "results.h"

#include <math.h>

#include "fail.h"

void results_init(struct results *results, const struct options *options,
		  const struct workload *workload)
{
	*results = (struct results){.options = options, .workload = workload};
	results->point_count = options_points(options, workload, results->points);

	size_t cell_count = results->point_count * options->provider_count;

	results->cells = allocate(cell_count, sizeof(*results->cells));
	results->samples = allocate(cell_count * options->rounds, sizeof(*results->samples));
	for (size_t i = 0; i < cell_count; i++)
		results->cells[i].samples = &results->samples[i * options->rounds];
}

void results_fini(struct results *results)
{
	free(results->cells);
	free(results->samples);
}

struct cell *results_cell(const struct results *results, size_t point, size_t provider)
{
	return &results->cells[point * results->options->provider_count + provider];
}

bool results_complete(const struct results *results)
{
	for (size_t i = 0; i < results->point_count * results->options->provider_count; i++)
		if (results->cells[i].reason[0])
			return false;
	return true;
}

double results_ratio(const struct results *results, size_t point, size_t provider)
{
	return cell_median(results_cell(results, point, provider)) /
	       cell_median(results_cell(results, point, 0));
}

void cell_add(struct cell *cell, double cost)
{
	size_t place = cell->sample_count++;

	for (; place && cell->samples[place - 1] > cost; place--)
		cell->samples[place] = cell->samples[place - 1];
	cell->samples[place] = cost;
}

double cell_median(const struct cell *cell)
{
	if (cell->reason[0])
		return NAN;
	return (cell->samples[(cell->sample_count - 1) / 2] +
		cell->samples[cell->sample_count / 2]) /
	       2;
}
