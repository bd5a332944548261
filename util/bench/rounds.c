/* The main command: alternates providers over rounds, and prints each workload's medians. */
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "fail.h"
#include "measure.h"
#include "pair.h"

#define ERASE_LINE "\033[K"

/* The cursor returns to the margin, so whatever is printed next replaces the line. */
static void show_progress(const struct results *results, size_t round, size_t provider)
{
	if (isatty(STDERR_FILENO))
		fprintf(stderr, ERASE_LINE "%s: round %zu of %zu, %s\r", results->workload->name,
			round + 1, results->options->rounds,
			results->options->providers[provider].label);
}

static void clear_progress(void)
{
	if (isatty(STDERR_FILENO))
		fputs(ERASE_LINE, stderr);
}

/* Samples every point that the provider has not given up on. False if it gave up on another. */
static bool try_sampling(struct results *results, size_t provider)
{
	struct outcome outcomes[LIST_CAPACITY];
	struct cell *cells[LIST_CAPACITY];
	struct job job = {
		.options = results->options,
		.provider = &results->options->providers[provider],
		.workload = results->workload,
	};

	for (size_t point = 0; point < results->point_count; point++) {
		struct cell *cell = results_cell(results, point, provider);

		if (cell->reason[0])
			continue;
		cells[job.point_count] = cell;
		job.points[job.point_count++] = results->points[point];
	}
	if (!job.point_count)
		return true;

	size_t done = pair_run(&job, outcomes);

	if (done < job.point_count) {
		bool all = outcomes[done].kind == OUTCOME_CANNOT_RUN_JOB;

		for (size_t i = done; i < (all ? job.point_count : done + 1); i++)
			memcpy(cells[i]->reason, outcomes[done].reason, sizeof(cells[i]->reason));
		return false;
	}
	for (size_t i = 0; i < job.point_count; i++)
		cell_add(cells[i], outcomes[i].cost);
	return true;
}

static void run_rounds(struct results *results)
{
	size_t provider_count = results->options->provider_count;

	for (size_t round = 0; round < results->options->rounds; round++) {
		for (size_t turn = 0; turn < provider_count; turn++) {
			/* Each provider takes its turn at going first. */
			size_t provider = (round + turn) % provider_count;

			do
				show_progress(results, round, provider);
			while (!try_sampling(results, provider));
		}
	}
	clear_progress();
}

int providers_main(int argc, char **argv)
{
	static struct options options;

	options_parse(argc, argv, &options);
	return measure_and_print(&options, run_rounds);
}
