/* From a command's options to its printed results. */
#include "measure.h"

#include "fail.h"
#include "print.h"

int measure_and_print(const struct options *options, void (*fill)(struct results *results))
{
	static struct results results;
	bool complete = true;

	if (options->csv)
		print_csv_header();
	for (size_t test = 0; test < options->test_count; test++) {
		results_init(&results, options, options->tests[test]);
		fill(&results);
		if (options->csv)
			print_csv(&results);
		else
			print_table(&results);
		complete &= results_complete(&results);
		results_fini(&results);
	}
	return complete ? EXIT_SUCCESS : EXIT_INCOMPLETE;
}

int measure_contest(const struct contest *contest, int argc, char **argv)
{
	static struct options options;
	static struct workload workload = {.sweep = SWEEP_DEPTHS, .figure = FIGURE_TIME};

	workload.name = contest->name;
	workload.summary = contest->summary;
	options_parse_brief(argc, argv, contest->usage, &options);
	options.test_count = 1;
	options.tests[0] = &workload;
	options.provider_count = 0;
	for (const char *const *label = contest->labels; *label; label++)
		options.providers[options.provider_count++] = (struct provider){.label = *label};
	return measure_and_print(&options, contest->fill);
}
