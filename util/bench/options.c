/* Reads the command line of weft_bench, and prints its help. */
#include "options.h"

#include <getopt.h>
#include <string.h>
#include <strings.h>

#include "commands.h"
#include "config.h"
#include "fail.h"
#include "payload.h"
#include "timing.h"

#define DEFAULT_PROVIDERS "weft,shm"
#define DEFAULT_DEPTHS "1000,100000"
/* Odd sizes sit just past the powers of two at which providers change protocol. */
#define DEFAULT_SIZES \
	"1,3,8,31,64,129,256,513,1k,2049,4k,4097,8k,16k,16385,32k,64k,100003,256k,1m,1500007," \
	"4m,16m,64m"

enum {
	DEFAULT_ROUNDS = 5,
	DEFAULT_DEADLINE_SECONDS = 10,
	MAX_ROUNDS = 1000,
	MAX_DEPTH = 16 << 20,
	MAX_WINDOW = 512,
	MAX_PEERS = 4096,
	FIRST_VARIATION_KEY = 256,
};

static const struct option fixed_options[] = {
	{"providers", required_argument, NULL, 'p'},
	{"tests", required_argument, NULL, 't'},
	{"sizes", required_argument, NULL, 's'},
	{"depths", required_argument, NULL, 'd'},
	{"window", required_argument, NULL, 'w'},
	{"rounds", required_argument, NULL, 'r'},
	{"time", required_argument, NULL, 'T'},
	{"deadline", required_argument, NULL, 'D'},
	{"peers", required_argument, NULL, 'P'},
	{"connect", required_argument, NULL, 'c'},
	{"csv", no_argument, NULL, 'C'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, 'V'},
};

static void print_help(void)
{
	printf("Usage: weft_bench [COMMAND] [OPTION]...\n"
	       "Time libfabric providers side by side, between two processes.\n"
	       "A ratio above 1 means that the first provider is faster.\n\n"
	       "  -p, --providers LIST  such as weft:tcp,tcp (default %s)\n"
	       "  -t, --tests LIST      from those below, or all (default those marked *)\n"
	       "  -s, --sizes LIST      bytes and doubling ranges: 8,1k-1m (default 1 B to 64 "
	       "MiB)\n"
	       "  -d, --depths LIST     queue depths for matching (default %s)\n"
	       "  -w, --window N        messages in flight in a stream (default %d)\n"
	       "  -r, --rounds N        measurements behind each median (default %d)\n"
	       "      --time TIME       length of one measurement (default %gms)\n"
	       "      --deadline TIME   overrun after which one is n/a (default %ds)\n"
	       "      --peers N         further connected peers: quiet, except in incast\n"
	       "  -c, --connect HOST    run the second process where 'weft_bench serve' listens\n"
	       "      --csv             print CSV instead of tables\n"
	       "  -h, --help            print this help\n"
	       "  -V, --version         print the versions of Weft and libfabric\n\n"
	       "Variations:\n",
	       DEFAULT_PROVIDERS, DEFAULT_DEPTHS, DEFAULT_WINDOW, DEFAULT_ROUNDS,
	       DEFAULT_BUDGET_SECONDS * 1e3, DEFAULT_DEADLINE_SECONDS);
	for (size_t i = 0; i < variation_count; i++)
		printf("      --%-15s %s\n", variations[i].name, variations[i].summary);
	puts("\nTests:");
	for (size_t i = 0; i < workload_count; i++)
		printf("%c %-12s %s\n", workloads[i].by_default ? '*' : ' ', workloads[i].name,
		       workloads[i].summary);
	print_commands();
	puts("\nExit status: 0 all measured, 1 a run failed, 2 bad usage, 3 some figures n/a.");
}

static void parse_providers(char *text, struct options *options)
{
	struct word_list specs;

	parse_words("--providers", text, &specs);
	options->provider_count = specs.count;
	for (size_t i = 0; i < specs.count; i++)
		provider_parse("--providers", specs.words[i], &options->providers[i]);
}

static const struct workload *find_workload(const char *name)
{
	for (size_t i = 0; i < workload_count; i++)
		if (!strcasecmp(name, workloads[i].name))
			return &workloads[i];
	fail_usage("--tests: there is no test '%s'; --help lists them", name);
}

/* The option that the workload cannot run with, or NULL. */
static const char *obstacle(const struct options *options, const struct workload *workload)
{
	return variation_name(options->variations & workload->refuses);
}

/* Without a list, or with "all", tests that do not suit the variations are left out. */
static void choose_tests(char *text, struct options *options)
{
	struct word_list names = {0};

	if (text)
		parse_words("--tests", text, &names);
	if (!text || (names.count == 1 && !strcasecmp(names.words[0], "all"))) {
		for (size_t i = 0; i < workload_count; i++)
			if ((text || workloads[i].by_default) && !obstacle(options, &workloads[i]))
				options->tests[options->test_count++] = &workloads[i];
		return;
	}
	for (size_t i = 0; i < names.count; i++) {
		const struct workload *workload = find_workload(names.words[i]);

		if (obstacle(options, workload))
			fail_usage("the test %s does not run with --%s", workload->name,
				   obstacle(options, workload));
		options->tests[options->test_count++] = workload;
	}
}

static void check_variations(const struct options *options)
{
	for (size_t i = 0; i < variation_count; i++) {
		const char *rival = variation_name(options->variations & variations[i].excludes);

		if (rival && options->variations & variations[i].flag)
			fail_usage("--%s does not go with --%s", variations[i].name, rival);
	}
	if (options->peers && options->variations & VARY_CONNECTED)
		fail_usage("--peers does not go with --connected");
}

static void apply_option(int key, char *value, struct options *options)
{
	switch (key) {
	case 'p':
		parse_providers(value, options);
		break;
	case 't':
		options->test_names = value;
		break;
	case 's':
		parse_numbers("--sizes", value, 0, MAX_MESSAGE_SIZE, &options->sizes);
		break;
	case 'd':
		parse_numbers("--depths", value, 1, MAX_DEPTH, &options->depths);
		break;
	case 'w':
		options->window = parse_number("--window", value, 2, MAX_WINDOW);
		break;
	case 'r':
		options->rounds = parse_number("--rounds", value, 1, MAX_ROUNDS);
		break;
	case 'T':
		options->budget = parse_seconds("--time", value);
		break;
	case 'D':
		options->deadline = parse_seconds("--deadline", value);
		break;
	case 'P':
		options->peers = parse_number("--peers", value, 0, MAX_PEERS);
		break;
	case 'c':
		options->server = value;
		break;
	case 'C':
		options->csv = true;
		break;
	case 'h':
		print_help();
		exit(EXIT_SUCCESS);
	case 'V':
		printf("weft_bench %s (libfabric %u.%u)\n", PACKAGE_VERSION, FI_MAJOR(fi_version()),
		       FI_MINOR(fi_version()));
		exit(EXIT_SUCCESS);
	case '?':
		fail_usage("--help lists the options");
	default:
		options->variations |= variations[key - FIRST_VARIATION_KEY].flag;
	}
}

static void set_defaults(struct options *options)
{
	static char providers[] = DEFAULT_PROVIDERS;
	char sizes[] = DEFAULT_SIZES;
	char depths[] = DEFAULT_DEPTHS;

	*options = (struct options){
		.window = DEFAULT_WINDOW,
		.rounds = DEFAULT_ROUNDS,
		.budget = DEFAULT_BUDGET_SECONDS,
		.deadline = DEFAULT_DEADLINE_SECONDS,
	};
	apply_option('p', providers, options);
	apply_option('s', sizes, options);
	apply_option('d', depths, options);
}

/* The caller frees it. */
static struct option *make_option_table(void)
{
	struct option *table =
		allocate(ARRAY_LENGTH(fixed_options) + variation_count + 1, sizeof(*table));

	memcpy(table + variation_count, fixed_options, sizeof(fixed_options));
	for (size_t i = 0; i < variation_count; i++)
		table[i] = (struct option){.name = variations[i].name,
					   .val = FIRST_VARIATION_KEY + (int)i};
	return table;
}

static void refuse_operands(int argc, char **argv)
{
	if (optind < argc)
		fail_usage("unexpected argument '%s'; --help lists the commands and options",
			   argv[optind]);
}

void options_parse_brief(int argc, char **argv, const char *usage, struct options *options)
{
	static const struct option table[] = {
		{"depths", required_argument, NULL, 'd'},
		{"rounds", required_argument, NULL, 'r'},
		{"csv", no_argument, NULL, 'C'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	int key;

	set_defaults(options);
	while ((key = getopt_long(argc, argv, "d:r:h", table, NULL)) != -1) {
		if (key == 'h') {
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		}
		apply_option(key, optarg, options);
	}
	refuse_operands(argc, argv);
}

void options_parse(int argc, char **argv, struct options *options)
{
	struct option *table = make_option_table();
	int key;

	set_defaults(options);
	optind = 0;
	while ((key = getopt_long(argc, argv, "p:t:s:d:w:r:c:hV", table, NULL)) != -1)
		apply_option(key, optarg, options);
	free(table);
	refuse_operands(argc, argv);
	check_variations(options);
	choose_tests(options->test_names, options);
}

size_t options_points(const struct options *options, const struct workload *workload,
		      struct point *points)
{
	const struct number_list *list =
		workload->sweep == SWEEP_DEPTHS ? &options->depths : &options->sizes;

	if (workload->sweep == SWEEP_NOTHING) {
		points[0] = workload->point;
		return 1;
	}
	for (size_t i = 0; i < list->count; i++) {
		size_t value = list->values[i];

		if (workload->sweep == SWEEP_DEPTHS)
			points[i] = (struct point){.size = workload->point.size, .slots = value};
		else if (workload->sweep == SWEEP_WINDOWED_SIZES)
			points[i] = (struct point){
				.size = value,
				.slots = payloads_window_slots(value, options->window)};
		else
			points[i] = (struct point){.size = value, .slots = 1};
	}
	return list->count;
}
