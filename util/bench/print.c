/* Formats results as a table for people, or as CSV. */
#include "print.h"

#include <math.h>

#include "fail.h"

enum {
	POINT_WIDTH = 10,
	FIGURE_WIDTH = 12,
};

/* Three significant digits or more, and never an exponent. */
static void print_figure(double value)
{
	int decimals = 0;

	for (unsigned scale = 1; value > 0 && value * scale < 100 && decimals < 7; scale *= 10)
		decimals++;
	if (isnan(value))
		printf(" %*s", FIGURE_WIDTH, "n/a");
	else
		printf(" %*.*f", FIGURE_WIDTH, decimals, value);
}

static void print_point(const struct results *results, size_t index)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
	size_t size = results->points[index].size;
	size_t unit = 0;

	if (results->workload->sweep == SWEEP_DEPTHS) {
		printf("%*zu    ", POINT_WIDTH, results->points[index].slots);
		return;
	}
	for (; size && size % 1024 == 0 && unit + 1 < ARRAY_LENGTH(units); unit++)
		size /= 1024;
	printf("%*zu %-3s", POINT_WIDTH, size, units[unit]);
}

static const char *unit_of(enum figure figure)
{
	if (figure == FIGURE_RATE)
		return "M msg/s";
	return figure == FIGURE_CPU ? "% of a core" : "ns";
}

static void print_variations(const struct options *options)
{
	for (size_t i = 0; i < variation_count; i++)
		if (options->variations & variations[i].flag)
			printf(" --%s", variations[i].name);
	if (options->peers)
		printf(" --peers %zu", options->peers);
}

static void print_heading(const struct results *results)
{
	const struct options *options = results->options;
	const struct workload *workload = results->workload;
	bool rates = workload->figure == FIGURE_RATE;

	fputs(workload->name, stdout);
	print_variations(options);
	printf(": %s\n%*s    ", workload->summary, POINT_WIDTH, "");
	for (size_t i = 0; i < options->provider_count; i++)
		for (int figure = 0; figure < (rates ? 2 : 1); figure++)
			printf(" %*s", FIGURE_WIDTH, options->providers[i].label);
	for (size_t i = 1; i < options->provider_count; i++)
		printf(" %*s", FIGURE_WIDTH, "ratio to");

	printf("\n%*s    ", POINT_WIDTH, workload->sweep == SWEEP_DEPTHS ? "depth" : "size");
	for (size_t i = 0; i < options->provider_count; i++) {
		printf(" %*s", FIGURE_WIDTH, unit_of(workload->figure));
		if (rates)
			printf(" %*s", FIGURE_WIDTH, "GB/s");
	}
	for (size_t i = 1; i < options->provider_count; i++)
		printf(" %*s", FIGURE_WIDTH, options->providers[i].label);
	putchar('\n');
}

static void print_row(const struct results *results, size_t point)
{
	const struct options *options = results->options;

	print_point(results, point);
	for (size_t i = 0; i < options->provider_count; i++) {
		double cost = cell_median(results_cell(results, point, i));

		if (results->workload->figure == FIGURE_RATE) {
			print_figure(1e3 / cost);
			print_figure((double)results->points[point].size / cost);
		} else {
			print_figure(cost);
		}
	}
	for (size_t i = 1; i < options->provider_count; i++)
		print_figure(results_ratio(results, point, i));
	for (size_t i = 0; i < options->provider_count; i++) {
		const char *reason = results_cell(results, point, i)->reason;

		if (*reason)
			printf("  (%s: %s)", options->providers[i].label, reason);
	}
	putchar('\n');
}

void print_table(const struct results *results)
{
	print_heading(results);
	for (size_t point = 0; point < results->point_count; point++)
		print_row(results, point);
	putchar('\n');
}

void print_csv_header(void)
{
	puts("test,size,depth,provider,ns_per_message,messages_per_s,bytes_per_s,cpu_percent,"
	     "ratio,note");
}

static void print_csv_field(double value, int decimals)
{
	if (isnan(value))
		putchar(',');
	else
		printf("%.*f,", decimals, value);
}

void print_csv(const struct results *results)
{
	const struct options *options = results->options;
	bool is_cpu = results->workload->figure == FIGURE_CPU;

	for (size_t index = 0; index < results->point_count; index++) {
		struct point point = results->points[index];

		for (size_t i = 0; i < options->provider_count; i++) {
			const struct cell *cell = results_cell(results, index, i);
			double nanoseconds = is_cpu ? NAN : cell_median(cell);

			printf("%s,%zu,%zu,%s,", results->workload->name, point.size, point.slots,
			       options->providers[i].label);
			print_csv_field(nanoseconds, 2);
			print_csv_field(1e9 / nanoseconds, 2);
			print_csv_field(1e9 * (double)point.size / nanoseconds, 0);
			print_csv_field(is_cpu ? cell_median(cell) : NAN, 3);
			print_csv_field(results_ratio(results, index, i), 3);
			puts(cell->reason);
		}
	}
}
