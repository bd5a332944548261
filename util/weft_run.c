/* weft_run: starts a command with the environment that makes it choose Weft, after checking that
 * Weft loads. MPI libraries would otherwise fall back to their own transports in silence. */
#include "config.h"
#include "launch.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

/* The statuses of env(1), so that a script can tell our failures from the command's. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

const int own_failure_status = EXIT_OWN_FAILURE;

static const char usage[] =
	"Usage: weft_run [OPTION] [--] COMMAND [ARGUMENT...]\n"
	"Run COMMAND so that libfabric, Open MPI, MPICH and Sandia OpenSHMEM choose Weft.\n"
	"\n"
	"  -h, --help     print this text\n"
	"  -V, --version  print the version\n"
	"\n"
	"Example: weft_run mpirun -n 4 ./app\n"
	"\n"
	"The exit status is COMMAND's, or 125 if Weft cannot load or the usage is wrong,\n"
	"126 if COMMAND cannot be run, 127 if it is not found.\n";

static void check_weft_answers(void)
{
	struct fi_info *info;
	int status = fi_getinfo(fi_version(), NULL, NULL, 0, NULL, &info);

	if (status)
		errx(EXIT_OWN_FAILURE,
		     "Weft cannot be used (fi_getinfo: %s); FI_LOG_LEVEL=info tells more",
		     fi_strerror(-status));
	fi_freeinfo(info);
}

static void warn_of_misspelt_settings(void)
{
	for (char **variable = environ; *variable; variable++)
		if (is_meant_as_setting(*variable) && !is_setting(*variable))
			warnx("%.*s has no meaning; 'man fi_weft' lists the settings",
			      (int)strcspn(*variable, "="), *variable);
}

static char **parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};

	switch (getopt_long(argc, argv, "+hV", options, NULL)) {
	case -1:
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("weft_run " PACKAGE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		errx(EXIT_OWN_FAILURE, "try 'weft_run --help'");
	}
	if (optind == argc)
		errx(EXIT_OWN_FAILURE, "no command given; try 'weft_run --help'");
	return argv + optind;
}

int main(int argc, char **argv)
{
	char **command = parse_options(argc, argv);
	char *plugin_dir = find_plugin_dir();

	set_provider_path(plugin_dir);
	free(plugin_dir);
	select_weft();
	forward_to_remote_ranks();
	check_weft_answers();
	warn_of_misspelt_settings();

	execvp(command[0], command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s", command[0]);
}
