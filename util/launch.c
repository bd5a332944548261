/* Finds the plugin, and sets the variables that make each client choose it. */
#include "launch.h"

#include "bench/fail.h"

#include <dlfcn.h>
#include <err.h>
#include <libgen.h>
#include <rdma/fabric.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROVIDER "weft"
#define PLUGIN "libweft-fi.so"

const struct selection selections[] = {
	{NULL, "FI_PROVIDER", PROVIDER},
	{"Open MPI", "OMPI_MCA_pml", "cm"},
	{"Open MPI", "OMPI_MCA_mtl", "ofi"},
	{"Open MPI", "OMPI_MCA_mtl_ofi_provider_include", PROVIDER},
	{"MPICH", "MPIR_CVAR_CH4_NETMOD", "ofi"},
	{"SHMEM", "SHMEM_OFI_PROVIDER", PROVIDER},
	{0},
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
		err(own_failure_status, "cannot format a string");
	return text;
}

static void set(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		err(own_failure_status, "cannot set %s", name);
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
char *find_plugin_dir(void)
{
	char *self = realpath("/proc/self/exe", NULL);

	if (!self)
		err(own_failure_status, "cannot resolve /proc/self/exe");

	const char *self_dir = dirname(self);
	char *built = format("%s/../prov/.libs/" PLUGIN, self_dir);
	char *installed = format("%s/" WEFT_BIN_TO_LIB "/libfabric/" PLUGIN, self_dir);
	char *plugin = access(built, F_OK) ? installed : built;

	if (access(plugin, F_OK))
		errx(own_failure_status, "cannot find %s (nor, as in a build tree, %s)", installed,
		     built);
	/* libfabric keeps the reason for a failed dlopen to itself. */
	if (!dlopen(plugin, RTLD_NOW))
		errx(own_failure_status, "cannot load Weft: %s", dlerror());

	char *dir = realpath(dirname(plugin), NULL);

	if (!dir)
		err(own_failure_status, "cannot resolve %s", plugin);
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
void set_provider_path(const char *dir)
{
	if (strchr(dir, ':'))
		errx(own_failure_status, "FI_PROVIDER_PATH cannot name %s: it has a colon", dir);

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

void select_weft(void)
{
	for (const struct selection *selection = selections; selection->name; selection++)
		set(selection->name, selection->value);

	for (size_t i = 0; i < ARRAY_LENGTH(nolocal_names); i++) {
		if (getenv(nolocal_names[i]))
			return;
	}
	set(nolocal_names[0], "1");
}

/* Open MPI gives ranks on other hosts only the variables that it is told to. Its documented list,
 * mca_base_env_list, would make it reject the user's own -x options. */
void forward_to_remote_ranks(void)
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

bool is_meant_as_setting(const char *variable)
{
	return !strncasecmp(variable, "FI_WEFT_", strlen("FI_WEFT_"));
}

bool is_setting(const char *variable)
{
	size_t length = strcspn(variable, "=");
	struct fi_param *params;
	bool found = false;
	int count;

	if (fi_getparams(&params, &count))
		return false;
	for (int i = 0; i < count; i++)
		found |= strlen(params[i].name) == length &&
			 !strncmp(params[i].name, variable, length);
	fi_freeparams(params);
	return found;
}
