/* weft_bench sched: runs each contender in a fresh process, round after round. */
#include "sched_work.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "commands.h"
#include "fail.h"
#include "results.h"

static const struct row {
	const char *test, *contender;
	struct sample (*measure)(const char *variant);
} rows[] = {
	{"independent", "weft", time_independent}, {"chain", "weft", time_chain},
	{"buffer", "weft", time_buffer},	   {"wait", "weft", time_wait},
	{"kernels", "weft", time_kernels},	   {"kernels", "opencl", time_bare_kernels},
	{"product", "earliest", time_product},	   {"product", "hybrid", time_product},
	{"product", "delay", time_product},	   {"product", "round_robin", time_product},
	{"product", "first_fit", time_product},	   {"triggers", "weft", time_triggers},
	{"triggers", "sockets", time_triggers},
};

/* The child says why it has failed. */
static bool run_apart(const struct row *row, struct sample *shared)
{
	pid_t child = child_start(SIGKILL);
	int status;

	if (!child) {
		*shared = row->measure(row->contender);
		_exit(EXIT_SUCCESS);
	}
	return waitpid(child, &status, 0) == child && !status;
}

static void print_row(const struct row *row, const struct cell *cells, bool csv)
{
	double time = cell_median(&cells[0]), bytes = cell_median(&cells[1]);

	if (csv)
		printf("%s,%s,%.1f,%.0f\n", row->test, row->contender, time, bytes);
	else if (bytes)
		printf("%-12s %-13s %12.0f %12.1f\n", row->test, row->contender, time,
		       bytes / (1 << 20));
	else
		printf("%-12s %-13s %12.0f\n", row->test, row->contender, time);
}

static bool is_chosen(const struct row *row, char **names, int count)
{
	for (int i = 0; i < count; i++)
		if (!strcmp(names[i], row->test))
			return true;
	return !count;
}

/* The tests come before the options. */
static int count_names(int argc, char **argv)
{
	int count = 0;

	for (; count + 1 < argc && argv[count + 1][0] != '-'; count++) {
		bool known = false;

		for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
			known |= is_chosen(&rows[i], &argv[count + 1], 1);
		if (!known)
			fail_usage("sched has no test \"%s\"; see --help", argv[count + 1]);
	}
	return count;
}

int sched_main(int argc, char **argv)
{
	static const char usage[] = "Usage: weft_bench sched [TEST...] [--rounds N] [--csv]\n"
				    "Time the scheduler. The tests are independent, chain, buffer "
				    "and wait (host tasks),\n"
				    "kernels and product (OpenCL), and triggers.\n";
	static struct options options;
	struct cell cells[ARRAY_LENGTH(rows)][2] = {0};
	bool failed[ARRAY_LENGTH(rows)] = {0};
	int count = count_names(argc, argv), status = EXIT_SUCCESS;

	options_parse_brief(argc - count, argv + count, usage, &options);

	double *samples = allocate(2 * ARRAY_LENGTH(rows) * options.rounds, sizeof(*samples));
	struct sample *shared = child_share(sizeof(*shared));

	for (size_t turn = 0; turn < options.rounds * ARRAY_LENGTH(rows); turn++) {
		size_t i = turn % ARRAY_LENGTH(rows);

		if (failed[i] || !is_chosen(&rows[i], argv + 1, count))
			continue;
		failed[i] = !run_apart(&rows[i], shared);
		if (failed[i]) {
			warnx("no figure for %s with %s", rows[i].test, rows[i].contender);
			status = EXIT_INCOMPLETE;
			continue;
		}
		for (size_t figure = 0; figure < 2; figure++) {
			cells[i][figure].samples = samples + (2 * i + figure) * options.rounds;
			cell_add(&cells[i][figure],
				 figure ? shared->bytes_moved : shared->nanoseconds);
		}
	}
	puts(options.csv ? "test,contender,ns_per_task,bytes_moved"
			 : "test         contender        ns a task    MiB moved");
	for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
		if (cells[i][0].sample_count && !failed[i])
			print_row(&rows[i], cells[i], options.csv);
	free(samples);
	return status;
}
