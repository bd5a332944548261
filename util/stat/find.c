/* Finds Weft's processes by their sockets. */
#include "base/observer.h"
#include "process.h"
#include "target.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SOCKET_TABLE "/proc/net/unix"
#define SOCKET_PREFIX " @weft/" WEFT_OBSERVER_NAME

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
		if (pid == (inner ? process_inner_pid(wanted.pids[i]) : wanted.pids[i]))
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
	process_name(target->pid, target->command, sizeof(target->command));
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

void pid_list_add(struct pid_list *list, pid_t pid)
{
	list->pids = reallocarray(list->pids, list->count + 1, sizeof(pid));
	if (!list->pids)
		err(EXIT_FAILURE, "cannot list the processes");
	list->pids[list->count++] = pid;
}

bool targets_show(const struct target *targets, pid_t pid)
{
	for (const struct target *target = targets; target; target = target->hh.next)
		if (target_is_shown(target) && (!pid || target->pid == pid))
			return true;
	return false;
}

/* False if it has none. */
static bool add_ranks_of(struct pid_list *list, pid_t launcher)
{
	size_t count_before = list->count;
	struct target *all = NULL;

	targets_find(&all, (struct pid_list){0});
	for (const struct target *target = all; target; target = target->hh.next)
		if (target_is_shown(target) && process_descends_from(target->pid, launcher))
			pid_list_add(list, target->pid);
	targets_free(&all);
	return list->count > count_before;
}

void replace_launchers(struct pid_list *wanted)
{
	struct pid_list ranks = {0};
	struct target *named = NULL;

	targets_find(&named, *wanted);
	for (size_t i = 0; i < wanted->count; i++)
		if (targets_show(named, wanted->pids[i]) || !add_ranks_of(&ranks, wanted->pids[i]))
			pid_list_add(&ranks, wanted->pids[i]);
	targets_free(&named);
	free(wanted->pids);
	*wanted = ranks;
}
