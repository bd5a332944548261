/* Runs the unit suites, each test in its own process. CK_RUN_SUITE=name picks one. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only a hang should reach it, even under a sanitizer on a busy machine. */
#define TIMEOUT_SECONDS 60

static int real_stderr = -1;

TCase *unit_case(SRunner *runner, const char *name)
{
	Suite *suite = suite_create(name);
	TCase *tests = tcase_create(name);

	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	suite_add_tcase(suite, tests);
	srunner_add_suite(runner, suite);
	return tests;
}

void unit_capture(void)
{
	int file = memfd_create("stderr", 0);

	real_stderr = dup(STDERR_FILENO);
	ck_assert_int_eq(dup2(file, STDERR_FILENO), STDERR_FILENO);
	close(file);
}

const char *unit_captured(void)
{
	static char text[16384];
	ssize_t size = pread(STDERR_FILENO, text, sizeof(text) - 1, 0);

	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
	ck_assert_int_ge(size, 0);
	text[size] = '\0';
	return text;
}

int main(void)
{
	SRunner *runner = srunner_create(NULL);

#define SUITE(name) name##_suite(runner);
#include "suites.h"

	srunner_run_all(runner, CK_ENV);
	int passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
