/* weft_info: what this machine allows Weft to do, why, and how to start a job. */
#include "../bench/fail.h"
#include "../launch.h"
#include "config.h"
#include "finding.h"
#include "probes.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

const int own_failure_status = EXIT_FAILURE;

static const char usage[] =
	"Usage: weft_info [OPTION]\n"
	"Try out what this machine and the FI_WEFT_* settings allow Weft to do, give the remedy\n"
	"for whatever is missing, and show how to start a job.\n"
	"\n"
	"  -h, --help     print this text\n"
	"  -V, --version  print the version\n"
	"\n"
	"Exit status: 0 Weft can be used, 1 it cannot, 2 bad usage.\n";

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};
	int key = getopt_long(argc, argv, "hV", options, NULL);

	if (key == 'h' || key == 'V') {
		fputs(key == 'h' ? usage : "weft_info " PACKAGE_VERSION "\n", stdout);
		exit(EXIT_SUCCESS);
	}
	if (key != -1 || optind < argc)
		fail_usage("it takes no arguments; try 'weft_info --help'");
}

static void print_for_shell(const char *text)
{
	putchar('\'');
	for (; *text; text++)
		printf(*text == '\'' ? "'\\''" : "%c", *text);
	putchar('\'');
}

static void print_selections(const char *client)
{
	for (const struct selection *selection = selections; selection->name; selection++)
		if (selection->client ? client && !strcmp(selection->client, client) : !client)
			printf(" %s=%s", selection->name, selection->value);
}

static void print_launch_lines(const char *plugin_dir)
{
	static const struct client {
		const char *name, *launcher, *addition;
	} clients[] = {
		{"Open MPI", "mpirun", " -x FI_PROVIDER -x FI_PROVIDER_PATH"},
		{"MPICH", "mpiexec", " -genv MPIR_CVAR_NOLOCAL 1"},
		{"SHMEM", "oshrun", ""},
	};

	heading("To start a job");
	for (size_t i = 0; i < ARRAY_LENGTH(clients); i++)
		printf("  %-10sweft_run %s -n 4 ./app\n", clients[i].name, clients[i].launcher);
	puts("  That is Sandia OpenSHMEM; Open MPI's own SHMEM cannot use libfabric.");

	heading("Or, without weft_run");
	printf("  %-10sexport FI_PROVIDER_PATH=", "First");
	print_for_shell(plugin_dir);
	print_selections(NULL);
	for (size_t i = 0; i < ARRAY_LENGTH(clients); i++) {
		printf("\n  %-9s", clients[i].name);
		print_selections(clients[i].name);
		printf(" \\\n%12s%s%s -n 4 ./app", "", clients[i].launcher, clients[i].addition);
	}
	puts("\n  MPI can fall back to its own transports in silence; FI_WEFT_REPORT=1 shows "
	     "Weft's traffic.");
}

static void probe_machine(const struct weft_settings *settings)
{
	struct weft_iface iface;

	/* These fork, so they come before anything starts a thread. */
	heading("Kernel");
	probe_direct_copies(settings);
	probe_barriers();
	probe_monitor();
	probe_huge_pages();

	heading("Links");
	if (probe_interface(settings, &iface)) {
		probe_links(settings, probe_rdma(settings, &iface));
		heading("Devices for the scheduler");
		probe_devices();
	}

	heading("Limits");
	probe_limits();
}

int main(int argc, char **argv)
{
	struct weft_settings settings;

	parse_options(argc, argv);

	char *plugin_dir = find_plugin_dir();
	puts("Weft " PACKAGE_VERSION);
	probe_plugin(plugin_dir);
	if (probe_settings(&settings))
		probe_machine(&settings);
	if (!anything_failed())
		print_launch_lines(plugin_dir);
	free(plugin_dir);
	if (fflush(stdout) || ferror(stdout))
		fail_errno("cannot write");
	return anything_failed() ? EXIT_FAILURE : EXIT_SUCCESS;
}
