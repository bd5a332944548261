/* Reads the command line of weft_bench, and prints its help. */
#include "options.h"

#include <getopt.h>
#include <strings.h>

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
};

static const struct option long_options[] = {
	{"providers", required_argument, NULL, 'p'},
	{"tests", required_argument, NULL, 't'},
	{"sizes", required_argument, NULL, 's'},
	{"depths", required_argument, NULL, 'd'},
	{"window", required_argument, NULL, 'w'},
	{"rounds", required_argument, NULL, 'r'},
	{"time", required_argument, NULL, 'T'},
	{"deadline", required_argument, NULL, 'D'},
	{"threading", required_argument, NULL, 'H'},
	{"touch", no_argument, NULL, 'U'},
	{"csv", no_argument, NULL, 'C'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, 'V'},
	{0},
};

static void print_help(void)
{
	printf("Usage: weft_bench [OPTION]...\n"
	       "  or:  weft_bench heap [--depths LIST] [--rounds N] [--csv]\n"
	       "Time libfabric providers side by side, between two processes on this machine.\n"
	       "With heap, time Weft's allocator beside malloc; a depth counts live blocks.\n"
	       "A ratio above 1 means that the first provider is faster.\n\n"
	       "  -p, --providers LIST   such as weft:tcp,tcp (default %s)\n"
	       "  -t, --tests LIST       from those below (default all)\n"
	       "  -s, --sizes LIST       bytes, and doubling ranges: 8,1k-1m (default 1 B to 64 "
	       "MiB)\n"
	       "  -d, --depths LIST      queue depths for matching (default %s)\n"
	       "  -w, --window N         messages in flight in a stream (default %d)\n"
	       "  -r, --rounds N         measurements behind each median (default %d)\n"
	       "      --time TIME        length of one measurement (default %gms)\n"
	       "      --deadline TIME    overrun after which one is n/a (default %ds)\n"
	       "      --threading MODEL  domain or safe (default domain)\n"
	       "      --touch            write and read every payload inside the timed loop\n"
	       "      --csv              print CSV instead of tables\n"
	       "  -h, --help             print this help\n"
	       "  -V, --version          print the versions of Weft and libfabric\n\n"
	       "Tests:\n",
	       DEFAULT_PROVIDERS, DEFAULT_DEPTHS, DEFAULT_WINDOW, DEFAULT_ROUNDS,
	       DEFAULT_BUDGET_SECONDS * 1e3, DEFAULT_DEADLINE_SECONDS);
	for (size_t i = 0; i < workload_count; i++)
		printf("  %-12s %s\n", workloads[i].name, workloads[i].summary);
	printf("\nExit status: 0 all measured, 1 a run failed, 2 bad usage, 3 some figures n/a.\n");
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

static void parse_tests(char *text, struct options *options)
{
	struct word_list names;

	parse_words("--tests", text, &names);
	options->test_count = names.count;
	for (size_t i = 0; i < names.count; i++)
		options->tests[i] = find_workload(names.words[i]);
}

static enum fi_threading parse_threading(const char *text)
{
	if (!strcasecmp(text, "domain"))
		return FI_THREAD_DOMAIN;
	if (!strcasecmp(text, "safe"))
		return FI_THREAD_SAFE;
	fail_usage("--threading: '%s' is neither domain nor safe", text);
}

static void apply_option(int key, char *value, struct options *options)
{
	switch (key) {
	case 'p':
		parse_providers(value, options);
		break;
	case 't':
		parse_tests(value, options);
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
	case 'H':
		options->threading = parse_threading(value);
		break;
	case 'U':
		options->touch = true;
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
	default:
		fail_usage("--help lists the options");
	}
}

static void set_defaults(struct options *options)
{
	static char providers[] = DEFAULT_PROVIDERS;
	char sizes[] = DEFAULT_SIZES;
	char depths[] = DEFAULT_DEPTHS;

	*options = (struct options){
		.test_count = workload_count,
		.window = DEFAULT_WINDOW,
		.rounds = DEFAULT_ROUNDS,
		.budget = DEFAULT_BUDGET_SECONDS,
		.deadline = DEFAULT_DEADLINE_SECONDS,
		.threading = FI_THREAD_DOMAIN,
	};
	for (size_t i = 0; i < workload_count; i++)
		options->tests[i] = &workloads[i];
	apply_option('p', providers, options);
	apply_option('s', sizes, options);
	apply_option('d', depths, options);
}

void options_parse(int argc, char **argv, struct options *options)
{
	int key;

	set_defaults(options);
	while ((key = getopt_long(argc, argv, "p:t:s:d:w:r:hV", long_options, NULL)) != -1)
		apply_option(key, optarg, options);
	options->heap = optind < argc && !strcasecmp(argv[optind], "heap");
	optind += options->heap;
	if (optind < argc)
		fail_usage("unexpected argument '%s'; --help lists the options", argv[optind]);
}
