/* Lists the points of a workload, keeps their samples, and derives medians and ratios. */
#include "results.h"

#include <math.h>

#include "fail.h"

enum {
	MATCH_MESSAGE_SIZE = 8,
};

static struct point make_point(const struct options *options, enum sweep sweep, size_t value)
{
	if (sweep == SWEEP_DEPTHS)
		return (struct point){.size = MATCH_MESSAGE_SIZE, .slots = value};
	if (sweep == SWEEP_WINDOWED_SIZES)
		return (struct point){.size = value,
				      .slots = payloads_window_slots(value, options->window)};
	return (struct point){.size = value, .slots = 1};
}

void results_init(struct results *results, const struct options *options,
		  const struct workload *workload)
{
	const struct number_list *values =
		workload->sweep == SWEEP_DEPTHS ? &options->depths : &options->sizes;
	size_t cell_count = values->count * options->provider_count;

	*results = (struct results){
		.options = options,
		.workload = workload,
		.point_count = values->count,
		.cells = allocate(cell_count, sizeof(*results->cells)),
		.samples = allocate(cell_count * options->rounds, sizeof(*results->samples)),
	};
	for (size_t i = 0; i < values->count; i++)
		results->points[i] = make_point(options, workload->sweep, values->values[i]);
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

void cell_add(struct cell *cell, double nanoseconds)
{
	size_t place = cell->sample_count++;

	for (; place && cell->samples[place - 1] > nanoseconds; place--)
		cell->samples[place] = cell->samples[place - 1];
	cell->samples[place] = nanoseconds;
}

double cell_median(const struct cell *cell)
{
	if (cell->reason[0])
		return NAN;
	return (cell->samples[(cell->sample_count - 1) / 2] +
		cell->samples[cell->sample_count / 2]) /
	       2;
}
