/* Reads a process's files in /proc. */
#include "process.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct proc_path {
	char text[48];
};

static struct proc_path proc_path(pid_t pid, const char *file)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, file);
	return path;
}

/* What follows "KEY:\t" in the process's status; empty if there is no such line. */
static void read_status(pid_t pid, const char *key, char *value, size_t size)
{
	FILE *file = fopen(proc_path(pid, "status").text, "re");
	size_t length = strlen(key);
	char line[256];

	*value = '\0';
	if (!file)
		return;
	while (!*value && fgets(line, sizeof(line), file))
		if (!strncmp(line, key, length) && !strncmp(line + length, ":\t", 2))
			snprintf(value, size, "%.*s", (int)strcspn(line + length + 2, "\n"),
				 line + length + 2);
	fclose(file);
}

void process_name(pid_t pid, char *name, size_t size)
{
	read_status(pid, "Name", name, size);
}

bool process_descends_from(pid_t pid, pid_t ancestor)
{
	char parent[16];

	do {
		read_status(pid, "PPid", parent, sizeof(parent));
		pid = (pid_t)strtol(parent, NULL, 10);
	} while (pid && pid != ancestor);
	return pid;
}

bool process_is_stopped(pid_t pid)
{
	char state[2];

	read_status(pid, "State", state, sizeof(state));
	return *state == 'T' || *state == 't';
}

pid_t process_inner_pid(pid_t pid)
{
	char pids[256];

	read_status(pid, "NSpid", pids, sizeof(pids));

	const char *last = strrchr(pids, '\t');
	return last ? (pid_t)strtol(last, NULL, 10) : pid;
}

void explain_absence(pid_t pid)
{
	struct stat theirs, ours;

	if (stat(proc_path(pid, "").text, &theirs))
		warnx("there is no process %d", pid);
	else if (theirs.st_uid != geteuid())
		warnx("process %d belongs to another user; run weft_stat as that user", pid);
	else if (!stat(proc_path(pid, "ns/net").text, &theirs) &&
		 !stat("/proc/self/ns/net", &ours) && theirs.st_ino != ours.st_ino)
		warnx("process %d is in another network namespace; run weft_stat there", pid);
	else
		warnx("process %d has no Weft domain open; weft_stat alone lists those that do",
		      pid);
}
