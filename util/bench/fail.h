/* Exit codes and fatal errors of the benchmark programs. */
#pragma once

#include <err.h>
#include <stdlib.h>

enum {
	EXIT_USAGE = 2,
	EXIT_INCOMPLETE = 3,
};

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define fail(...) errx(EXIT_FAILURE, __VA_ARGS__)
#define fail_errno(...) err(EXIT_FAILURE, __VA_ARGS__)
#define fail_usage(...) errx(EXIT_USAGE, __VA_ARGS__)

/* Zeroed, and never NULL. */
static inline void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		fail_errno("cannot allocate %zu items of %zu bytes", count, size);
	return memory;
}
