/* Finds Weft's processes by their sockets, and reads what /proc says of them. */
#include "base/observer.h"
#include "target.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKET_TABLE "/proc/net/unix"
#define SOCKET_PREFIX " @weft/" WEFT_OBSERVER_NAME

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

bool process_is_stopped(pid_t pid)
{
	char state[2];

	read_status(pid, "State", state, sizeof(state));
	return *state == 'T' || *state == 't';
}

/* What the process calls itself, which in a container is not what we call it. */
static pid_t inner_pid(pid_t pid)
{
	char pids[256];

	read_status(pid, "NSpid", pids, sizeof(pids));

	const char *last = strrchr(pids, '\t');
	return last ? (pid_t)strtol(last, NULL, 10) : pid;
}

int target_connect(struct target *target)
{
	struct weft_local_name name = weft_local_name(WEFT_OBSERVER_NAME "%s", target->name);
	int fd = weft_local_connect(&name);

	if (fd < 0)
		return fd;

	pid_t pid = weft_local_peer(fd);
	if (pid > 0) {
		target->pid = pid;
		return fd;
	}
	close(fd);
	return -EACCES;
}

static bool is_wanted(pid_t pid, bool inner, struct pid_list wanted)
{
	for (size_t i = 0; i < wanted.count; i++)
		if (pid == (inner ? inner_pid(wanted.pids[i]) : wanted.pids[i]))
			return true;
	return !wanted.count;
}

/* Anyone can choose a name, so only the kernel's word on the socket's owner counts. */
static void identify(struct target *target, struct pid_list wanted)
{
	char *rest;
	pid_t claimed = (pid_t)strtol(target->name, &rest, 10);
	int fd = is_wanted(claimed, true, wanted) ? target_connect(target) : -ESRCH;

	target->rank = rest[0] == '/' && rest[1] != '/' ? strtol(rest + 1, NULL, 10) : -1;
	target->socket = -1;
	target->state =
		fd >= 0 && is_wanted(target->pid, false, wanted) ? TARGET_SILENT : TARGET_FOREIGN;
	if (fd < 0)
		return;
	read_status(target->pid, "Name", target->command, sizeof(target->command));
	close(fd);
}

static void note(struct target **targets, const char *name, struct pid_list wanted)
{
	struct target *target;

	if (strlen(name) >= sizeof(target->name))
		return;
	HASH_FIND_STR(*targets, name, target);
	if (!target) {
		target = calloc(1, sizeof(*target));
		if (!target)
			err(EXIT_FAILURE, "cannot list the processes");
		snprintf(target->name, sizeof(target->name), "%s", name);
		identify(target, wanted);
		HASH_ADD_STR(*targets, name, target);
	}
	target->listed = true;
}

static void drop_unlisted(struct target **targets)
{
	struct target *target = *targets, *next;

	HASH_CLEAR(hh, *targets);
	for (; target; target = next) {
		next = target->hh.next;
		if (target->listed) {
			target->listed = false;
			HASH_ADD_STR(*targets, name, target);
			continue;
		}
		weft_sheet_fini(&target->now.sheet);
		weft_sheet_fini(&target->before.sheet);
		free(target);
	}
}

static int by_rank(const struct target *one, const struct target *other)
{
	if (one->rank != other->rank)
		return one->rank < other->rank ? -1 : 1;
	return (one->pid > other->pid) - (one->pid < other->pid);
}

void targets_find(struct target **targets, struct pid_list wanted)
{
	FILE *file = fopen(SOCKET_TABLE, "re");
	char line[512];

	if (!file)
		err(EXIT_FAILURE, "cannot read " SOCKET_TABLE);
	while (fgets(line, sizeof(line), file)) {
		const char *name = strstr(line, SOCKET_PREFIX);

		line[strcspn(line, "\n")] = '\0';
		if (name)
			note(targets, name + strlen(SOCKET_PREFIX), wanted);
	}
	fclose(file);
	drop_unlisted(targets);
	HASH_SORT(*targets, by_rank);
}

void targets_free(struct target **targets)
{
	drop_unlisted(targets);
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
