/* weft_bench scale: its options, and its table. */
#include <getopt.h>
#include <string.h>
#include <strings.h>

#include "../commands.h"
#include "../parse.h"
#include "scale.h"

#define LARGEST_COUNT 1000000000

static const struct test {
	const char *name;
	scale_test *run;
	const char *links[2]; /* It runs on each. */
	size_t usual_count;
	const char *summary;
} tests[] = {
	{"pairs", scale_pairs, {"shm"}, 300, "local processes, each talking to all others"},
	{"quiet", scale_quiet, {"shm", "tcp"}, 255, "connected, quiet peers beside a ping-pong"},
	{"av", scale_av, {"tcp"}, 1000000, "addresses inserted into an AV"},
	{"storm", scale_storm, {"tcp"}, 4096, "TCP peers that connect at once"},
	{"clients", scale_clients, {"shm", "tcp"}, 10000, "short-lived clients of one server"},
	{"flood",
	 scale_flood,
	 {"shm", "tcp"},
	 16,
	 "senders that flood a receiver which posts nothing"},
	{"lock", scale_lock, {"shm"}, 100000, "posts by one thread while another polls"},
	{"death", scale_death, {"shm", "tcp"}, 16, "peers killed with operations pending"},
};

static const struct test *running;
static const char *running_link;
static size_t running_count;

void scale_report(const char *figure, double value, const char *unit, double target)
{
	printf("%-8s %9zu %s  %-34s %10.2f %s", running->name, running_count, running_link, figure,
	       value, unit);
	if (target != NO_TARGET)
		printf("%*s %s (at most %g)", 4 - (int)strlen(unit), "",
		       value <= target ? "met" : "missed", target);
	putchar('\n');
	fflush(stdout);
}

static void print_usage(void)
{
	puts("Usage: weft_bench scale [--tests LIST] [--count N]\n"
	     "Measure Weft with many peers, on loopback. --count replaces each test's usual "
	     "count.\n");
	for (size_t i = 0; i < ARRAY_LENGTH(tests); i++)
		printf("  %-8s %8zu %s\n", tests[i].name, tests[i].usual_count, tests[i].summary);
}

static unsigned parse_tests(char *text)
{
	struct word_list names;
	unsigned chosen = 0;

	parse_words("--tests", text, &names);
	for (size_t name = 0; name < names.count; name++) {
		size_t i = 0;

		while (i < ARRAY_LENGTH(tests) && strcasecmp(names.words[name], tests[i].name) != 0)
			i++;
		if (i == ARRAY_LENGTH(tests))
			fail_usage("--tests: there is no test '%s'; see scale --help",
				   names.words[name]);
		chosen |= 1U << i;
	}
	return chosen;
}

int scale_main(int argc, char **argv)
{
	static const struct option options[] = {{"tests", required_argument, NULL, 't'},
						{"count", required_argument, NULL, 'n'},
						{"help", no_argument, NULL, 'h'},
						{0}};
	unsigned chosen = ~0U;
	size_t count = 0;

	for (int option; (option = getopt_long(argc, argv, "t:n:h", options, NULL)) != -1;) {
		if (option == 't') {
			chosen = parse_tests(optarg);
		} else if (option == 'n') {
			count = parse_number("--count", optarg, 2, LARGEST_COUNT);
		} else if (option == 'h') {
			print_usage();
			return EXIT_SUCCESS;
		} else {
			return EXIT_USAGE;
		}
	}
	if (optind < argc)
		fail_usage("scale takes no argument '%s'; see scale --help", argv[optind]);
	for (size_t i = 0; i < ARRAY_LENGTH(tests); i++) {
		if (!(chosen & 1U << i))
			continue;
		running = &tests[i];
		running_count = count ? count : running->usual_count;
		for (size_t link = 0; link < ARRAY_LENGTH(running->links); link++) {
			running_link = running->links[link];
			if (running_link)
				CROWD_RUN(running->run(running_count, running_link));
			crowd_reap();
		}
	}
	return EXIT_SUCCESS;
}
