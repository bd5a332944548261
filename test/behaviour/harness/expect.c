/* A failing rank says why on stderr, where the supervisor finds it. */
#include "expect.h"

#include <inttypes.h>
#include <rdma/fi_errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void fail_rank_at(const char *file, int line, const char *format, ...)
{
	char cause[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	fprintf(stderr, FAILURE_PREFIX "%s:%d: %s\n", basename(file), line, cause);
	_exit(EXIT_FAILURE);
}

static const char *error_name(int64_t value)
{
	if (value >= 0 || value <= -FI_ERRNO_MAX)
		return "no error code";
	return fi_strerror((int)-value);
}

void expect_equal_at(const char *file, int line, const char *text, int64_t actual, int64_t wanted)
{
	if (actual == wanted)
		return;
	if (actual >= 0 && wanted >= 0)
		fail_rank_at(file, line, "%s is %" PRId64 ", not %" PRId64, text, actual, wanted);
	fail_rank_at(file, line, "%s is %" PRId64 " (%s), not %" PRId64 " (%s)", text, actual,
		     error_name(actual), wanted, error_name(wanted));
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	expect_that(memory, "no memory for %zu items of %zu bytes", count, size);
	return memory;
}
