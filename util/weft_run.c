/* weft_run: starts a command with the environment that makes it choose Weft, after checking that
 * Weft loads. MPI libraries would otherwise fall back to their own transports in silence. */
#include "config.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#define PROVIDER "weft"
#define PLUGIN "libweft-fi.so"
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The statuses of env(1), so that a script can tell our failures from the command's. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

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

static const struct {
	const char *name;
	const char *value;
} selections[] = {
	{"FI_PROVIDER", PROVIDER},	 {"OMPI_MCA_pml", "cm"},
	{"OMPI_MCA_mtl", "ofi"},	 {"OMPI_MCA_mtl_ofi_provider_include", PROVIDER},
	{"MPIR_CVAR_CH4_NETMOD", "ofi"}, {"SHMEM_OFI_PROVIDER", PROVIDER},
};

/* MPICH reads one setting under all of these names. */
static const char *const nolocal_names[] = {
	"MPIR_CVAR_NOLOCAL",   "MPIR_CVAR_NO_LOCAL", "MPIR_PARAM_NOLOCAL",
	"MPIR_PARAM_NO_LOCAL", "MPICH_NOLOCAL",	     "MPICH_NO_LOCAL",
};

__attribute__((format(printf, 1, 2))) static char *format(const char *template, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, template);
	int length = vasprintf(&text, template, arguments);
	va_end(arguments);
	if (length < 0)
		err(EXIT_OWN_FAILURE, "cannot format a string");
	return text;
}

static void set(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		err(EXIT_OWN_FAILURE, "cannot set %s", name);
}

static const char *get(const char *name, const char *if_unset)
{
	const char *value = getenv(name);

	return value ? value : if_unset;
}

/* Adds the first LENGTH characters of ITEM to the list in the variable NAME. */
static void append(const char *name, const char *separator, const char *item, size_t length)
{
	const char *list = get(name, "");
	char *longer = format("%s%s%.*s", list, *list ? separator : "", (int)length, item);

	set(name, longer);
	free(longer);
}

/* Looks relative to this program, so that a build tree, a staged tree and a moved one all work. */
static char *find_plugin_dir(void)
{
	char *self = realpath("/proc/self/exe", NULL);

	if (!self)
		err(EXIT_OWN_FAILURE, "cannot resolve /proc/self/exe");

	const char *self_dir = dirname(self);
	char *built = format("%s/../prov/.libs/" PLUGIN, self_dir);
	char *installed = format("%s/" WEFT_BIN_TO_LIB "/libfabric/" PLUGIN, self_dir);
	char *plugin = access(built, F_OK) ? installed : built;

	if (access(plugin, F_OK))
		errx(EXIT_OWN_FAILURE, "cannot find %s (nor, as in a build tree, %s)", installed,
		     built);
	/* libfabric keeps the reason for a failed dlopen to itself. */
	if (!dlopen(plugin, RTLD_NOW))
		errx(EXIT_OWN_FAILURE, "cannot load Weft: %s", dlerror());

	char *dir = realpath(dirname(plugin), NULL);

	if (!dir)
		err(EXIT_OWN_FAILURE, "cannot resolve %s", plugin);
	free(installed);
	free(built);
	free(self);
	return dir;
}

static bool resolves_to(const char *path, const char *dir)
{
	char *resolved = realpath(path, NULL);
	bool same = resolved && !strcmp(resolved, dir);

	free(resolved);
	return same;
}

/* Puts DIR first and lists it once: libfabric initialises a plugin each time that it meets it. */
static void set_provider_path(const char *dir)
{
	if (strchr(dir, ':'))
		errx(EXIT_OWN_FAILURE, "FI_PROVIDER_PATH cannot name %s: it has a colon", dir);

	char *old = format("%s", get("FI_PROVIDER_PATH", ""));
	/* A leading @ is an option for the whole list. */
	bool in_order = old[0] == '@';
	char *first = format("%s%s", in_order ? "@" : "", dir);
	char *rest = old + in_order;

	set("FI_PROVIDER_PATH", first);
	for (const char *entry; (entry = strsep(&rest, ":"));) {
		if (*entry && !resolves_to(entry, dir))
			append("FI_PROVIDER_PATH", ":", entry, strlen(entry));
	}
	free(first);
	free(old);
}

static void select_weft(void)
{
	for (size_t i = 0; i < COUNT_OF(selections); i++)
		set(selections[i].name, selections[i].value);

	for (size_t i = 0; i < COUNT_OF(nolocal_names); i++) {
		if (getenv(nolocal_names[i]))
			return;
	}
	set(nolocal_names[0], "1");
}

/* Open MPI gives ranks on other hosts only the variables that it is told to. Its documented list,
 * mca_base_env_list, would make it reject the user's own -x options. */
static void forward_to_remote_ranks(void)
{
	static const char version_5_patterns[] = "PMIX_MCA_pmdl_ompi_include_envars";
	static const char version_4_names[] = "OMPI_MCA_mca_base_env_list_internal";
	const char *separator = get("OMPI_MCA_mca_base_env_list_delimiter", ";");

	set(version_5_patterns, get(version_5_patterns, "OMPI_*,OPAL_*"));
	append(version_5_patterns, ",", "FI_*", strlen("FI_*"));

	/* By index, because setenv may move the array. */
	for (size_t i = 0; environ[i]; i++) {
		if (!strncmp(environ[i], "FI_", strlen("FI_")))
			append(version_4_names, separator, environ[i], strcspn(environ[i], "="));
	}
}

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

	execvp(command[0], command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s", command[0]);
}
