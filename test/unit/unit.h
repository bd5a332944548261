/* What the unit suites share. */
#pragma once

#include <check.h>

/* A suite with one case of the same name, to which the caller adds its tests. */
TCase *unit_case(SRunner *runner, const char *name);

/* Diverts stderr; unit_captured ends that and returns the text, valid until the next call. */
void unit_capture(void);
const char *unit_captured(void);

#define assert_contains(text, part) \
	do { \
		const char *whole = (text); \
		ck_assert_msg(strstr(whole, part), "\"%s\" is not in \"%s\"", part, whole); \
	} while (0)

#define SUITE(name) void name##_suite(SRunner *runner);
#include "suites.h"
#undef SUITE
