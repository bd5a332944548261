/* An initiator that comes back on its old address, and a target that has yet to look at either. */
#include "sandbox.h"

#define PREDECESSOR INITIATOR
#define SUCCESSOR BYSTANDER
/* More than the target takes from one link in one poll. */
#define STALE_WRITES 600
#define SUCCEEDING .ranks = 3, .unopened = true, .prepare = want_rma, NEVER_TIME_OUT

/* The predecessor has reached the region, and the target makes no more calls. */
static struct region meet_predecessor(struct rank *self)
{
	open_for_restart(self, PREDECESSOR, BY_SOURCE_ADDRESS);

	struct region region = share_region(self, (struct region){.size = SMALL});

	if (self->id == PREDECESSOR)
		finish(post_write(self, MESSAGE(.size = SMALL, .window = region.window)));
	barrier(self);
	barrier_idle(self);
	return region;
}

static void succeed(struct rank *self)
{
	if (self->id == PREDECESSOR) {
		notify(self, SUCCESSOR);
		await_being_killed();
	}
	await_notice_idle(self, PREDECESSOR);
	kill_rank(self, PREDECESSOR);
	open_endpoint_at(self, published_address(self, PREDECESSOR), BY_SOURCE_ADDRESS);
}

static struct message last_words(int rank)
{
	return MESSAGE(.size = SMALL, .id = rank, .call = CALL_MSG, .flags = FI_INJECT_COMPLETE);
}

/* In two ranges, so that they are the target's to carry out even in a heap. */
static void leave_stale_writes(struct rank *self, struct fi_rma_iov window)
{
	for (int i = 0; i < STALE_WRITES; i++)
		post_write(self, MESSAGE(.size = SMALL, .id = 1, .window = window, .call = CALL_MSG,
					 .remote_pieces = 2));
	finish(post_send(self, TARGET, last_words(PREDECESSOR)));
	progress_for(self, 0.01);
}

JOB_TEST(predecessor_takes_effect_first, SUCCEEDING, .also_on_heaps = true)
{
	struct region region = meet_predecessor(self);
	struct message write = MESSAGE(.size = SMALL, .id = 2, .window = region.window);

	if (self->id == PREDECESSOR)
		leave_stale_writes(self, region.window);
	if (self->id == TARGET) {
		await_notice_idle(self, SUCCESSOR);
		post_receive(self, ANY_SOURCE, last_words(PREDECESSOR));
		post_receive(self, ANY_SOURCE, last_words(SUCCESSOR));
	} else {
		succeed(self);
		finish(post_send(self, TARGET, last_words(SUCCESSOR)));
		post_write(self, write);
		progress_for(self, 0.01);
		notify(self, TARGET);
	}
	finish_all(self);
	barrier(self);
	expect_written(&region, write);
	drop_region(self, &region);
}

JOB_TEST(successor_needs_no_call_from_the_owner_of_a_heap, SUCCEEDING, .only = ON(CONFIG_SHM))
{
	self->heaps = true;

	struct region region = meet_predecessor(self);
	struct message write = MESSAGE(.size = SMALL, .id = 2, .window = region.window);

	if (self->id != TARGET) {
		succeed(self);
		finish(post_write(self, write));
	}
	barrier_idle(self);
	expect_written(&region, write);
	drop_region(self, &region);
}
