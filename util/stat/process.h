/* What /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

void process_name(pid_t pid, char *name, size_t size);
bool process_is_stopped(pid_t pid);
bool process_descends_from(pid_t pid, pid_t ancestor);
/* What the process calls itself, which in a container is not what we call it. */
pid_t process_inner_pid(pid_t pid);
/* Says on stderr why there is no target with this pid. */
void explain_absence(pid_t pid);
