/* Whether memory that maps without complaint could also be touched. */
#pragma once

#include <stddef.h>

/*
 * 0, or -FI_ENOMEM with a warning if the machine or a cgroup of this process cannot back `bytes`
 * more without swapping. A limit that cannot be read refuses nothing. It reserves nothing either.
 */
int weft_memory_check(size_t bytes);

/* The same, with /proc and the cgroup mounts taken from under the folder `root`. */
int weft_memory_check_under(const char *root, size_t bytes);
