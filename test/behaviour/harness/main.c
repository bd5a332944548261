/* Runs the registered jobs. Each file is a Check suite and each job a case, so CK_RUN_SUITE=probe
 * or CK_RUN_CASE=peek_misses picks some; BEHAVIOUR_CONFIG=shm,tcp4 picks link configurations, and
 * BEHAVIOUR_SLOWDOWN=10 makes every time limit ten times as long. */
#include "expect.h"
#include "job.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_JOBS 512

static struct {
	const struct job *job;
	const TTest *test;
	char suite[64];
} registry[MAX_JOBS];
static size_t registered;

void job_register(const struct job *job, const TTest *test)
{
	const char *file = basename(job->file);

	expect(registered < MAX_JOBS);
	registry[registered].job = job;
	registry[registered].test = test;
	snprintf(registry[registered].suite, sizeof(registry[registered].suite), "%.*s",
		 (int)strcspn(file, "."), file);
	registered++;
}

static unsigned config_named(const char *choice)
{
	for (int id = 0; id < CONFIG_COUNT; id++)
		if (strcasecmp(choice, link_configs[id].name) == 0)
			return ON(id);
	fprintf(stderr, "BEHAVIOUR_CONFIG=%s is none of:", choice);
	for (int id = 0; id < CONFIG_COUNT; id++)
		fprintf(stderr, " %s", link_configs[id].name);
	fprintf(stderr, "\n");
	exit(EXIT_FAILURE);
}

static unsigned chosen_configs(void)
{
	const char *choices = getenv("BEHAVIOUR_CONFIG");
	unsigned configs = 0;

	if (!choices || !*choices)
		return ON_ANY_MACHINE;
	for (char *rest = strdupa(choices); rest;)
		configs |= config_named(strsep(&rest, ","));
	return configs;
}

static TCase *make_case(const struct job *job, const TTest *test, unsigned configs)
{
	TCase *test_case = tcase_create(test->name);

	if (job->only)
		configs &= job->only;
	/* Later than the ranks' own alarms, whose message says more. */
	tcase_set_timeout(test_case, (JOB_PATIENCES + 1) * job_patience(job));
	if (job->also_on_heaps)
		configs |= (configs & ONCE_PER_LINK) << CONFIG_COUNT;
	for (int id = 0; id < 2 * CONFIG_COUNT; id++)
		if (configs & ON(id))
			tcase_add_loop_test(test_case, test, id, id + 1);
	return test_case;
}

static bool find_provider(void)
{
	struct fi_info *info = NULL;
	bool found = false;

	if (fi_getinfo(API_VERSION, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &info))
		return false;
	for (const struct fi_info *entry = info; entry; entry = entry->next)
		found |= strcmp(entry->fabric_attr->prov_name, PROVIDER_NAME) == 0;
	fi_freeinfo(info);
	return found;
}

/* Every rank inherits the loaded plugin, and is spared libfabric's slow start. Ranks log at level
 * info, which tests read and failures show; what the start itself logs is dropped. */
static void load_provider(void)
{
	int terminal = dup(STDERR_FILENO);
	int start_log = log_create();

	set_setting("FI_PROVIDER", PROVIDER_NAME);
	set_setting("FI_LOG_LEVEL", "info");
	set_setting("FI_LOG_PROV", PROVIDER_NAME);
	expect(terminal >= 0 && dup2(start_log, STDERR_FILENO) >= 0);

	bool found = find_provider();

	expect(dup2(terminal, STDERR_FILENO) >= 0);
	close(terminal);
	close(start_log);
	expect_that(found, "no provider " PROVIDER_NAME ": FI_PROVIDER_PATH must name its folder");
}

int main(void)
{
	unsigned configs = chosen_configs();
	Suite *suite = NULL;

	load_provider();

	SRunner *runner = srunner_create(NULL);

	for (size_t i = 0; i < registered; i++) {
		if (i == 0 || strcmp(registry[i].suite, registry[i - 1].suite) != 0) {
			suite = suite_create(registry[i].suite);
			srunner_add_suite(runner, suite);
		}
		suite_add_tcase(suite, make_case(registry[i].job, registry[i].test, configs));
	}
	srunner_run_all(runner, CK_ENV);

	int ran = srunner_ntests_run(runner);
	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	expect_that(ran, "no test fits the selection");
	/* libfabric would log its own unloading. */
	expect(freopen("/dev/null", "w", stderr));
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
