/* The scheduler's tests. CK_RUN_SUITE picks a suite; graph and fabric need no OpenCL. */
#include "rig.h"

#include <stdio.h>
#include <unistd.h>

#define TIMEOUT_SECONDS 120

static void isolate(void)
{
	char name[32];

	snprintf(name, sizeof(name), "test-%d", getpid());
	set("LEDGER", name);
	setenv("FI_WEFT_IFACE", "lo", 1);
	setenv("POCL_DEVICES", "pthread pthread", 1);
}

TCase *add_suite(SRunner *runner, const char *name)
{
	Suite *suite = suite_create(name);
	TCase *tests = tcase_create(name);

	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tests, isolate, NULL);
	suite_add_tcase(suite, tests);
	srunner_add_suite(runner, suite);
	return tests;
}

int main(void)
{
	SRunner *runner = srunner_create(NULL);

	graph_suite(runner);
	fabric_suite(runner);
	devices_suite(runner);
	random_suite(runner);
	sharing_suite(runner);
	srunner_run_all(runner, CK_ENV);

	int passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
