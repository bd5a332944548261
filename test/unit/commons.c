/* Ownerless shared state: who creates it, how long it lives, and members that race or die. */
#include "base/commons.h"

#include "base/log.h"
#include "unit.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char name[300];

static void choose_name(void)
{
	snprintf(name, sizeof(name), "%0290d", getpid());
}

static int join(struct weft_commons *commons, size_t size)
{
	return weft_commons_join(commons, "test", name, size);
}

static void kill_and_reap(pid_t child)
{
	kill(child, SIGKILL);
	ck_assert_int_eq(waitpid(child, NULL, 0), child);
}

/* A member that stores 7 and stops, holding the lock. */
static pid_t start_creator(void)
{
	struct weft_commons commons;
	int ready[2];
	char byte;

	ck_assert_int_eq(pipe(ready), 0);
	pid_t child = fork();
	if (!child) {
		if (join(&commons, sizeof(int)))
			_exit(1);
		weft_commons_lock(&commons);
		*(int *)commons.state = 7;
		if (write(ready[1], "", 1) == 1)
			pause();
		_exit(1);
	}
	close(ready[1]);
	ck_assert_int_eq(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	return child;
}

START_TEST(outlives_its_creator_and_vanishes_with_the_last_member)
{
	struct weft_commons second, third;

	ck_assert_int_eq(join(&second, 0), -FI_ENOENT);
	pid_t creator = start_creator();
	ck_assert_int_eq(join(&second, 4096), 0);
	ck_assert(!second.created);
	ck_assert_uint_eq(second.size, sizeof(int));
	kill_and_reap(creator);

	ck_assert_int_eq(join(&third, 0), 0);
	weft_commons_leave(&second);
	weft_commons_lock(&third);
	ck_assert_int_eq(*(int *)third.state, 7);
	weft_commons_unlock(&third);
	weft_commons_leave(&third);

	ck_assert_int_eq(join(&second, 0), -FI_ENOENT);
	ck_assert_int_eq(join(&second, sizeof(int)), 0);
	ck_assert(second.created);
	ck_assert_int_eq(*(int *)second.state, 0);
	weft_commons_leave(&second);
}
END_TEST

START_TEST(a_forked_child_is_no_member)
{
	struct weft_commons commons;
	int status;

	ck_assert_int_eq(join(&commons, 1), 0);
	pid_t child = fork();
	if (!child)
		_exit(raise(SIGSTOP));
	ck_assert_int_eq(waitpid(child, &status, WUNTRACED), child);
	weft_commons_leave(&commons);
	ck_assert_int_eq(join(&commons, 0), -FI_ENOENT);
	kill_and_reap(child);
}
END_TEST

#define RACERS 4

/* Outside the commons: which incarnation each racer is a member of now, or 0. */
struct race {
	atomic_uint member_of[RACERS], incarnations, joins, faults;
};

static void run_racer(struct race *race, int self)
{
	for (struct weft_commons commons; !join(&commons, sizeof(unsigned)); race->joins++) {
		unsigned *incarnation = commons.state;

		weft_commons_lock(&commons);
		if (!*incarnation)
			*incarnation = ++race->incarnations;
		race->member_of[self] = *incarnation;
		weft_commons_unlock(&commons);
		for (int other = 0; other < RACERS; other++) {
			unsigned theirs = race->member_of[other];

			race->faults += theirs && theirs != race->member_of[self];
		}
		race->member_of[self] = 0;
		weft_commons_leave(&commons);
	}
	race->faults++;
	_exit(1);
}

static pid_t start_racer(struct race *race, int self)
{
	pid_t child = fork();

	if (!child)
		run_racer(race, self);
	return child;
}

START_TEST(members_that_join_leave_and_die_at_once_agree)
{
	struct race *race = mmap(NULL, sizeof(*race), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t racers[RACERS];

	for (int i = 0; i < RACERS; i++)
		racers[i] = start_racer(race, i);
	for (unsigned round = 1; round <= 20 && !race->faults; round++) {
		int victim = (int)(round % RACERS);

		while (race->joins < 20 * round && !race->faults)
			usleep(100);
		/* Stopped first, so that its claim is withdrawn while it is still true. */
		kill(racers[victim], SIGSTOP);
		waitpid(racers[victim], NULL, WUNTRACED);
		race->member_of[victim] = 0;
		kill_and_reap(racers[victim]);
		racers[victim] = start_racer(race, victim);
	}

	unsigned faults = race->faults;
	for (int i = 0; i < RACERS; i++)
		kill(racers[i], SIGKILL);
	ck_assert_uint_eq(faults, 0);
}
END_TEST

void commons_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "commons");

	tcase_add_checked_fixture(tests, choose_name, NULL);
	tcase_add_test(tests, outlives_its_creator_and_vanishes_with_the_last_member);
	tcase_add_test(tests, a_forked_child_is_no_member);
	tcase_add_test(tests, members_that_join_leave_and_die_at_once_agree);
}
