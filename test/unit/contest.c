/* The choice between a split copy and a relay. */
#include "proto/contest.h"
#include "unit.h"

/* How many of 1,000 messages are relayed, where a KiB takes these times by the two ways. */
static unsigned count_relayed(struct weft_contest *contest, uint32_t split, uint32_t relay)
{
	unsigned count = 0;

	for (int i = 0; i < 1000; i++) {
		bool relayed = weft_contest_picks_relay(contest);

		count += relayed;
		weft_contest_note(contest, relayed ? relay : split);
	}
	return count;
}

START_TEST(the_quicker_way_takes_over_and_trials_grow_rare)
{
	struct weft_contest contest = {0};

	ck_assert_uint_lt(count_relayed(&contest, 150, 200), 30);
	ck_assert_uint_gt(count_relayed(&contest, 250, 100), 700);
	ck_assert_uint_gt(count_relayed(&contest, 250, 100), 980);
	ck_assert_uint_lt(count_relayed(&contest, 50, 100), 260);
}
END_TEST

START_TEST(a_quick_split_copy_is_never_put_on_trial)
{
	struct weft_contest contest = {0};

	ck_assert_uint_eq(count_relayed(&contest, 60, 100), 0);
}
END_TEST

START_TEST(two_slow_messages_in_a_row_start_no_trial)
{
	for (int first = 0; first < 8; first++) {
		struct weft_contest contest = {0};

		for (int i = 0; i < 20; i++) {
			weft_contest_note(&contest, i == first || i == first + 1 ? 100000 : 60);
			ck_assert(!weft_contest_picks_relay(&contest));
		}
	}
}
END_TEST

void contest_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "contest");

	tcase_add_test(tests, the_quicker_way_takes_over_and_trials_grow_rare);
	tcase_add_test(tests, a_quick_split_copy_is_never_put_on_trial);
	tcase_add_test(tests, two_slow_messages_in_a_row_start_no_trial);
}
