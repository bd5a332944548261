/* Messages, reads, writes and atomics between the first two ranks. */
#include "workout.h"

void prepare_workout(struct rank *self)
{
	want_rma(self);
	self->cq_attr.wait_obj = FI_WAIT_FD;
	self->collect = collect_by_sread;
}

void work_out(struct rank *self)
{
	ping_pong(self, 50);

	struct region region = share_region(self, (struct region){.size = LARGE});
	struct words words = share_words(self, 1);
	struct message write = MESSAGE(.size = LARGE, .window = region.window);

	if (self->id == INITIATOR) {
		finish(post_write(self, write));
		finish(post_read(self, write));
		for (uint64_t i = 0; i < 10; i++)
			expect_equal(fetch_word(self, words.window, FI_SUM, 1), i);
	}
	barrier(self);
	expect_written(&region, write);
	drop_words(self, &words);
	drop_region(self, &region);
}

void join_and_work_out(struct rank *self)
{
	prepare_workout(self);
	rank_join(self);
	work_out(self);
	rank_leave(self);
}
