/* Child processes that end with their parent. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Like fork, but it cannot fail. The child gets `signal` when its parent ends. */
pid_t child_start(int signal);
/* Asks for that signal again, after a change of user. */
void child_die_with(pid_t parent, int signal);

/* Zeroed, and shared with the children to come. */
void *child_share(size_t size);
