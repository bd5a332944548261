/* The processes that weft_stat finds, and what they answer. */
#pragma once

#include "base/local.h"
#include "base/sheet.h"

#include <uthash.h>

enum target_state {
	TARGET_ANSWERED,
	TARGET_STOPPED,
	TARGET_SILENT,
	TARGET_INCOMPATIBLE,
	TARGET_FAILED,
	TARGET_GONE,
	TARGET_FOREIGN, /* Another user's, or outside this PID namespace. */
};

struct snapshot {
	struct weft_sheet sheet;
	uint64_t time;
	bool torn;
};

struct target {
	char name[64]; /* Of its socket, after the observer's prefix. */
	long rank;     /* Or -1. */
	pid_t pid;
	char command[16];
	bool listed;
	int socket; /* While its answer is awaited; else -1. */
	enum target_state state;
	int error;
	struct snapshot now, before;
	UT_hash_handle hh;
};

static inline bool target_is_shown(const struct target *target)
{
	return target->state != TARGET_FOREIGN && target->state != TARGET_GONE;
}

struct pid_list {
	pid_t *pids;
	size_t count;
};

void pid_list_add(struct pid_list *list, pid_t pid);
/* A process that has no domain of its own gives way to its descendants that have. */
void replace_launchers(struct pid_list *wanted);

/* Brings the table up to date with this user's processes, or just `wanted`, in order of rank. */
void targets_find(struct target **targets, struct pid_list wanted);
void targets_free(struct target **targets);
/* The process with this pid, or for 0 any. */
bool targets_show(const struct target *targets, pid_t pid);

/* Asks all at once, and waits up to `timeout` nanoseconds for those that are not stopped. */
void targets_ask(struct target *targets, uint32_t listed, uint64_t timeout);

/* A socket to a process of this user, whose pid it stores; else -errno. */
int target_connect(struct target *target);
