/* weft_stat: shows what this user's running processes are doing with Weft. */
#include "../bench/fail.h"
#include "../bench/parse.h"
#include "base/clock.h"
#include "base/survey.h"
#include "base/words.h"
#include "config.h"
#include "process.h"
#include "view.h"

#include <getopt.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"

enum {
	MOST_LISTED = 100000,
	DEFAULT_TIMEOUT_SECONDS = 5,
};

static const char usage[] =
	"Usage: weft_stat [OPTION]... [PID]...\n"
	"Show the peers, traffic and queues of this user's processes that use Weft. With no PID,\n"
	"list them. A launcher's PID stands for its ranks. On a terminal the display is live,\n"
	"with rates; elsewhere it is printed once.\n"
	"\n"
	"  -a, --all            show every process in full, as if each PID were given\n"
	"  -1, --once           print totals once\n"
	"  -j, --json           print everything once, as JSON\n"
	"  -i, --interval TIME  print rates this often (default 1s)\n"
	"  -n, --count N        print rates this many times\n"
	"  -l, --limit N        list this many entries of each queue (default 20)\n"
	"  -t, --timeout TIME   wait this long for an answer (default 5s)\n"
	"  -h, --help           print this text\n"
	"  -V, --version        print the version\n"
	"\n"
	"Exit status: 0 all answered, 1 a PID was not found, 2 bad usage, 3 one is stopped or\n"
	"did not answer.\n";

struct options {
	struct pid_list wanted;
	enum view view;
	bool live;
	size_t count; /* 0 for no end. */
	uint32_t listed;
	uint64_t interval, timeout;
};

static uint64_t parse_nanoseconds(const char *option, const char *text)
{
	return (uint64_t)(parse_seconds(option, text) * WEFT_SECOND);
}

/* As ps takes them, and as pgrep and pidof print them. */
static void parse_pids(const char *text, struct pid_list *list)
{
	struct weft_word word;

	if (!weft_next_word(&text, &word))
		fail_usage("a PID is empty; weft_stat alone lists the processes");
	do {
		char *end;
		long pid = strtol(word.text, &end, 10);

		if (*end || pid < 1 || pid > INT_MAX)
			fail_usage("'%s' is not a PID; weft_stat alone lists the processes",
				   word.text);
		pid_list_add(list, (pid_t)pid);
	} while (weft_next_word(&text, &word));
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option table[] = {
		{"all", no_argument, NULL, 'a'},
		{"once", no_argument, NULL, '1'},
		{"json", no_argument, NULL, 'j'},
		{"interval", required_argument, NULL, 'i'},
		{"count", required_argument, NULL, 'n'},
		{"limit", required_argument, NULL, 'l'},
		{"timeout", required_argument, NULL, 't'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};
	struct options options = {.listed = WEFT_DEFAULT_LISTED,
				  .interval = WEFT_SECOND,
				  .timeout = DEFAULT_TIMEOUT_SECONDS * WEFT_SECOND};
	bool all = false, once = false, json = false;

	for (int key; (key = getopt_long(argc, argv, "a1ji:n:l:t:hV", table, NULL)) != -1;) {
		switch (key) {
		case 'a':
			all = true;
			break;
		case 'j':
			json = once = true;
			break;
		case '1':
			once = true;
			break;
		case 'i':
			options.interval = parse_nanoseconds("--interval", optarg);
			options.live = true;
			break;
		case 'n':
			options.count = parse_number("--count", optarg, 1, INT_MAX);
			options.live = true;
			break;
		case 'l':
			options.listed = parse_number("--limit", optarg, 0, MOST_LISTED);
			break;
		case 't':
			options.timeout = parse_nanoseconds("--timeout", optarg);
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case 'V':
			puts("weft_stat " PACKAGE_VERSION);
			exit(EXIT_SUCCESS);
		default:
			fail_usage("try 'weft_stat --help'");
		}
	}
	if (once && options.live)
		fail_usage("--once and --json do not go with --interval or --count");
	options.live |= !once && isatty(STDOUT_FILENO);
	while (optind < argc)
		parse_pids(argv[optind++], &options.wanted);
	if (json)
		options.view = VIEW_JSON;
	else if (all || options.wanted.count)
		options.view = VIEW_DETAIL;
	return options;
}

static bool report_absent(const struct target *targets, struct pid_list wanted)
{
	bool absent = false;

	for (size_t i = 0; i < wanted.count; i++) {
		if (!targets_show(targets, wanted.pids[i])) {
			explain_absence(wanted.pids[i]);
			absent = true;
		}
	}
	return absent;
}

static bool report_unanswered(const struct target *targets)
{
	bool unanswered = false;

	for (const struct target *target = targets; target; target = target->hh.next) {
		if (target->state == TARGET_STOPPED)
			warnx("process %d is stopped, and cannot answer until it continues",
			      target->pid);
		else if (target->state == TARGET_SILENT)
			warnx("process %d did not answer in time; see --timeout", target->pid);
		else if (target->state == TARGET_INCOMPATIBLE)
			warnx("process %d needs the weft_stat of its own Weft", target->pid);
		else if (target->state == TARGET_FAILED)
			warnx("process %d: %s", target->pid, strerror(target->error));
		unanswered |= target_is_shown(target) && target->state != TARGET_ANSWERED;
	}
	return unanswered;
}

/* Cut to the size of the terminal, and drawn over the last frame so that nothing flickers. */
static void draw(const struct target *targets, enum view view, struct winsize screen)
{
	char *text = NULL;
	size_t size = 0;
	FILE *frame = open_memstream(&text, &size);

	if (!frame)
		fail_errno("cannot draw");
	view_print(frame, targets, view, true);
	if (fclose(frame))
		fail_errno("cannot draw");
	fputs(HOME, stdout);

	char *rest = text;
	for (int row = 1; row < screen.ws_row && rest && *rest; row++) {
		const char *line = strsep(&rest, "\n");

		if (row + 1 == screen.ws_row && rest && *rest)
			line = "(there is more; --once prints it all)";
		printf(ERASE_LINE "%.*s\n", screen.ws_col, line);
	}
	fputs(ERASE_BELOW, stdout);
	free(text);
}

static void flush(void)
{
	if (fflush(stdout) || ferror(stdout))
		fail_errno("cannot write");
}

static void refresh(struct target **targets, const struct options *options)
{
	targets_find(targets, options->wanted);
	targets_ask(*targets, options->view == VIEW_LIST ? 0 : options->listed, options->timeout);
}

/* Until the count is reached, or the processes that were named have all ended. */
static void watch(struct target **targets, const struct options *options)
{
	const struct timespec interval = weft_timespec(options->interval);
	struct winsize screen;

	for (size_t frames = 0; !options->count || frames < options->count; frames++) {
		bool on_screen = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) && screen.ws_row > 1;

		if (on_screen && !frames)
			draw(*targets, options->view, screen);
		flush();
		nanosleep(&interval, NULL);
		refresh(targets, options);
		if (options->wanted.count && !targets_show(*targets, 0))
			return;
		if (on_screen) {
			draw(*targets, options->view, screen);
		} else {
			fputs(frames ? "\n" : "", stdout);
			view_print(stdout, *targets, options->view, true);
		}
	}
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct target *targets = NULL;

	if (options.wanted.count)
		replace_launchers(&options.wanted);
	refresh(&targets, &options);

	bool absent = report_absent(targets, options.wanted);
	if (options.live && !absent)
		watch(&targets, &options);
	else if (!absent || targets_show(targets, 0) || options.view == VIEW_JSON)
		view_print(stdout, targets, options.view, false);
	flush();

	bool unanswered = report_unanswered(targets);
	targets_free(&targets);
	free(options.wanted.pids);
	if (absent)
		return EXIT_FAILURE;
	return unanswered ? EXIT_INCOMPLETE : EXIT_SUCCESS;
}
