/* Assertions for ranks. Check's own are not used there: they write to one file at every pass, which
 * is slow and cannot be shared between processes and threads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define FAILURE_PREFIX "failed: "

#define fail_rank(...) fail_rank_at(__FILE__, __LINE__, __VA_ARGS__)
#define expect_that(condition, ...) ((condition) ? (void)0 : fail_rank(__VA_ARGS__))
#define expect(condition) expect_that(condition, "%s", #condition)
#define expect_equal(actual, wanted) \
	expect_equal_at(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(wanted))
#define expect_ok(call) expect_equal(call, 0)

/* Ends this rank, and with it the test. */
_Noreturn void fail_rank_at(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void expect_equal_at(const char *file, int line, const char *text, int64_t actual, int64_t wanted);

/* Zeroed memory, or the end of the rank. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
