/* Processes that are short of descriptors or memory. */
#include "attempt.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define LIMITED \
	.ranks = 1, .unopened = true, .prepare = want_rma, .traffic = TRAFFIC_UNCHECKED, \
	PEER_TIMEOUT(1)

static void set_limits(int resource, rlim_t soft, rlim_t hard)
{
	expect_ok(setrlimit(resource, &(struct rlimit){soft, hard}));
}

static void set_soft_limit(int resource, rlim_t soft)
{
	struct rlimit limit;

	expect_ok(getrlimit(resource, &limit));
	set_limits(resource, soft, limit.rlim_max);
}

/* The hard limit only falls, so this goes from plenty to none. */
JOB_TEST(each_descriptor_limit_works_or_is_named, LIMITED, .only = ONCE_PER_LINK)
{
	size_t before = open_descriptors();

	for (size_t room = 64; room > 0; room--) {
		set_limits(RLIMIT_NOFILE, before + room, before + room);

		int ret = attempt_life(self, EMFILE, NULL);

		expect(room < 64 || !ret);
		expect(room > 8 || ret);
		expect_equal(open_descriptors(), before);
		expect_equal(shared_mappings(), 0);
	}
	/* The check needs descriptors; the injection tests cover these paths. */
	allow_leaks();
}

JOB_TEST(soft_descriptor_limit_is_raised_in_good_time, .ranks = 1, .only = ONCE_PER_LINK)
{
	struct fid_ep *endpoints[20];

	set_soft_limit(RLIMIT_NOFILE, open_descriptors() + 8);
	for (size_t i = 0; i < ARRAY_SIZE(endpoints); i++) {
		endpoints[i] = rank_enabled_endpoint(self);
		post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL));
		post_send(self, self->id, MESSAGE(.size = SMALL, .ep = endpoints[i]));
		finish_all(self);
		/* The application can still open one. */
		expect(open_descriptors());
	}
	for (size_t i = 0; i < ARRAY_SIZE(endpoints); i++)
		expect_ok(fi_close(&endpoints[i]->fid));
}

/* Returns a descriptor from which on there are several to close. */
static int use_up_descriptors(void)
{
	int last = -1;

	set_limits(RLIMIT_NOFILE, 100, 100);
	for (int fd; (fd = open("/dev/null", O_RDONLY)) >= 0;)
		last = fd;
	return last - 20;
}

JOB_TEST(listener_without_descriptors_says_so_and_recovers, .ranks = 2, .only = ONCE_PER_LINK,
	 PEER_TIMEOUT(1))
{
	int spare = self->id == RECEIVER ? use_up_descriptors() : -1;

	barrier_idle(self);
	if (self->id == SENDER) {
		struct op *send = post_send(self, RECEIVER, MESSAGE(.size = SMALL, .tag = 1));

		expect(strstr(await_end(send)->cause, "out of descriptors"));
		expect_peer_error(send, published_address(self, RECEIVER));
	}
	barrier_idle(self);
	if (self->id == RECEIVER)
		closefrom(spare);
	barrier_idle(self);
	ping_pong(self, 10);
}

JOB_TEST(passing_shortage_loses_nothing, .ranks = 2, .only = ON(CONFIG_SHM), NEVER_TIME_OUT)
{
	struct message message = MESSAGE(.size = SMALL, .call = CALL_INJECT);
	int spare = self->id == RECEIVER ? use_up_descriptors() : -1;

	barrier_idle(self);
	if (self->id == SENDER) {
		post_send(self, RECEIVER, message);
		rank_close(self);
		return;
	}
	await_exit(self, SENDER);
	/* One is enough to accept the call, but not to take the memory that comes with it. */
	close(spare - 1);
	progress_for(self, 0.1);
	closefrom(spare);
	post_receive(self, SENDER, message);
}

static size_t address_space(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char text[64];

	expect(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strtoul(text, NULL, 10) * getpagesize();
}

/* Each pool that is mapped takes 64 MiB, and two endpoints map four. */
JOB_TEST(each_address_space_limit_works_or_is_named, LIMITED, .only = ON(CONFIG_SHM))
{
	expect_ok(attempt_life(self, ENOMEM, NULL));
	for (size_t pools = 0; pools <= 4; pools++) {
		set_soft_limit(RLIMIT_AS, address_space() + (32 + 64 * pools) * MIB);

		int ret = attempt_life(self, ENOMEM, NULL);

		set_soft_limit(RLIMIT_AS, RLIM_INFINITY);
		expect(pools == 4 || ret);
		expect_equal(shared_mappings(), 0);
	}
}

JOB_TEST(low_file_size_limit_is_named, LIMITED, .only = ON(CONFIG_SHM))
{
	set_soft_limit(RLIMIT_FSIZE, 8 * MIB);
	expect_equal(attempt_life(self, EFBIG, NULL), -EFBIG);
	expect_logged(self->board, self->id, "ulimit -f");
}
