/* FI_PROGRESS_AUTO: operations finish while their other side makes no call. */
#include "harness/harness.h"

#define AUTO_TEST(name, ...) \
	JOB_TEST(name, .ranks = 2, .prepare = want_auto_rma, .also_on_heaps = true, __VA_ARGS__)

AUTO_TEST(target_spins_on_its_memory)
{
	struct words words = share_words(self, 1);

	for (uint64_t i = 0; i < 100; i += 2) {
		if (self->id == TARGET) {
			await_word(self, words.values, i + 1);
			words.values[0]++;
			continue;
		}
		post_atomic(self, WORD_ATOMIC(.op = FI_SUM, .operand = &(uint64_t){1},
					      .window = words.window, .call = CALL_INJECT));
		while (fetch_word(self, words.window, FI_ATOMIC_READ, 0) != i + 2)
			continue;
	}
	drop_words(self, &words);
}

AUTO_TEST(idle_target_is_read_and_written)
{
	static const size_t sizes[] = {8, 20 * KIB, 8 * MIB};
	struct region region = share_region(self, (struct region){.size = 8 * MIB});

	barrier_idle(self);
	for (size_t i = 0; self->id == INITIATOR && i < ARRAY_SIZE(sizes); i++) {
		struct message message =
			MESSAGE(.size = sizes[i], .id = i, .window = region.window);

		finish(post_write(self, message));
		finish(post_read(self, message));
	}
	barrier_idle(self);
	drop_region(self, &region);
}

AUTO_TEST(idle_initiator_still_delivers)
{
	struct region region = share_region(self, (struct region){.size = 8 * MIB});
	struct message write = MESSAGE(.size = region.size, .window = region.window, .data = 1);

	if (self->id == INITIATOR)
		post_write(self, write);
	else
		expect_equal(next_completion(self, self->rx_cq).entry.data, 1);
	expect_written(&region, write);
	barrier_idle(self);
	drop_region(self, &region);
}

AUTO_TEST(messages_move_while_either_side_is_idle)
{
	for (int busy = SENDER; busy <= RECEIVER; busy++) {
		struct message message = MESSAGE(.size = 8 * MIB, .id = busy);
		struct op *op = post_pair(self, SENDER, RECEIVER, message);

		if (self->id == busy)
			finish(op);
		barrier_idle(self);
	}
	ping_pong(self, 50);
	rank_leave(self);
	expect(cq_report(self->board, self->id, "soft_completions") > 0);
}

/* Not even its threads run. The first access may need the target, to learn of the region. */
AUTO_TEST(stopped_local_target_is_read_and_written, .only = ON(CONFIG_SHM))
{
	struct region region = share_region(self, (struct region){.size = LARGE});

	for (uint64_t stopped = 0; self->id == INITIATOR && stopped <= 1; stopped++) {
		struct message message =
			MESSAGE(.size = LARGE, .id = stopped, .window = region.window);

		if (stopped)
			stop_rank(self, TARGET);
		finish(post_write(self, message));
		finish(post_read(self, message));
		if (stopped)
			resume_rank(self, TARGET);
	}
	drop_region(self, &region);
}
