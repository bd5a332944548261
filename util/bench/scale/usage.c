/* What this process uses, from /proc. */
#include <dirent.h>
#include <string.h>

#include "scale.h"

static double read_kibibytes(const char *path, const char *label)
{
	FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, label, strlen(label)) == 0) {
			fclose(file);
			return KIB * strtod(line + strlen(label), NULL);
		}
	}
	fail("cannot read %s from %s", label, path);
}

double resident_memory(void)
{
	return private_memory() + read_kibibytes("/proc/self/smaps_rollup", "Pss_Shmem:");
}

double private_memory(void)
{
	return read_kibibytes("/proc/self/smaps_rollup", "Pss_Anon:");
}

double page_table_memory(void)
{
	return read_kibibytes("/proc/self/status", "VmPTE:");
}

double open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	double count = -1;

	if (!folder)
		fail_errno("cannot list /proc/self/fd");
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count;
}
