/* A test is a job: one body, run by several forked ranks, once on each link configuration. */
#pragma once

#include "link_config.h"
#include "rank.h"

#include <check.h>

enum traffic {
	TRAFFIC_ON_LINK,  /* the configuration's link must carry messages, and no other may */
	TRAFFIC_UNCHECKED /* nothing gets through, or the body reads the reports itself */
};

/* A job that takes longer than this many times its patience has hung. */
#define JOB_PATIENCES 3

struct job {
	const char *file;
	void (*body)(struct rank *self);
	int ranks;
	unsigned only;			    /* a mask of ON(configuration); 0 for all */
	const char *setting[2];		    /* a name and its value, for every rank */
	void (*prepare)(struct rank *self); /* edits hints and settings before anything opens */
	bool unopened;			    /* the body opens its rank by itself */
	bool also_on_heaps;		    /* it runs again, once per link, with rank.heaps set */
	enum traffic traffic;
	unsigned patience; /* seconds that one wait may take; 0 for the default */
};

/* Fields that many jobs share. */
#define ALONE .ranks = 1, .only = ON(CONFIG_SHM), .traffic = TRAFFIC_UNCHECKED
#define PEER_TIMEOUT(seconds) .setting = {"FI_WEFT_PEER_TIMEOUT", #seconds}
/* So that no test can pass by waiting for the timeout. */
#define NEVER_TIME_OUT PEER_TIMEOUT(3600)

/* Defines and registers a test. The arguments after the name set fields of struct job; the block
 * that follows is the body, and has `self`. When it returns, every operation that it has not
 * checked must end well. A body that has closed its rank exits without waiting for the others. */
#define JOB_TEST(name, ...) \
	static void name##_body(struct rank *self); \
	static const struct job name##_job = {.file = __FILE__, .body = name##_body, __VA_ARGS__}; \
	START_TEST(name) \
	{ \
		job_run(&name##_job, &link_configs[_i % CONFIG_COUNT], _i >= CONFIG_COUNT); \
	} \
	END_TEST \
	__attribute__((constructor)) static void name##_register(void) \
	{ \
		job_register(&name##_job, name); \
	} \
	static void name##_body(struct rank *self)

void job_register(const struct job *job, const TTest *test);
void job_run(const struct job *job, const struct link_config *config, bool heaps);
unsigned job_patience(const struct job *job);
