/* Address vectors that processes share by name. */
#include "harness/harness.h"

#include <stdio.h>
#include <unistd.h>

static void name_the_av(struct rank *self)
{
	static char name[32];

	snprintf(name, sizeof(name), "behaviour-%d", getppid());
	self->hints->caps |= FI_SHARED_AV;
	self->av_attr.name = name;
}

#define NAMED_TEST(name, count, ...) \
	JOB_TEST(name, .ranks = (count), .prepare = name_the_av, .unopened = true, __VA_ARGS__)

NAMED_TEST(readers_use_what_one_process_inserted_even_after_its_death, 3)
{
	if (self->id != BYSTANDER) {
		self->av_attr.flags = FI_READ;
		await_notice_idle(self, BYSTANDER);
	}
	rank_open(self);
	if (self->id == BYSTANDER) {
		notify(self, SENDER);
		notify(self, RECEIVER);
		barrier_idle(self);
		for (int rank = SENDER; rank <= RECEIVER; rank++)
			expect_equal(rank_insert(self, published_address(self, rank)), rank);
		notify(self, SENDER);
		await_being_killed();
	}
	barrier_idle(self);
	if (self->id == SENDER) {
		await_notice_idle(self, BYSTANDER);
		kill_rank(self, BYSTANDER);
	}
	await_exit(self, BYSTANDER);
	expect_equal(((fi_addr_t *)self->av_attr.map_addr)[RECEIVER], RECEIVER);
	expect_equal(
		fi_av_insert(self->av, published_address(self, SENDER)->bytes, 1, NULL, 0, NULL),
		-FI_EACCES);
	expect_equal(fi_av_remove(self->av, &(fi_addr_t){SENDER}, 1, 0), -FI_EACCES);
	ping_pong(self, 6);
}

NAMED_TEST(each_process_inserts_itself, 4)
{
	struct board_entry *ranks = self->board->ranks;

	rank_open(self);
	ranks[self->id].shared_number = rank_insert(self, published_address(self, self->id));
	barrier_idle(self);
	for (int rank = 0; rank < self->count; rank++) {
		post_send(self, ranks[rank].shared_number, MESSAGE(.size = SMALL, .id = self->id));
		post_receive(self, ranks[rank].shared_number, MESSAGE(.size = SMALL, .id = rank));
	}
}

NAMED_TEST(removal_reaches_every_process, 2)
{
	rank_open(self);
	barrier_idle(self);
	for (int rank = 0; self->id == RECEIVER && rank < self->count; rank++)
		rank_insert(self, published_address(self, rank));
	barrier_idle(self);
	round_trip(self);
	barrier(self);
	if (self->id == RECEIVER)
		expect_ok(fi_av_remove(self->av, &(fi_addr_t){RECEIVER}, 1, 0));
	barrier(self);
	expect_equal(fi_av_lookup(self->av, RECEIVER, NULL, &(size_t){0}), -FI_EINVAL);
}

NAMED_TEST(name_ends_with_its_last_user, 1, .only = ON(CONFIG_SHM), .traffic = TRAFFIC_UNCHECKED)
{
	struct fi_av_attr reader = {.name = self->av_attr.name, .flags = FI_READ};
	struct fid_av *av;

	rank_join(self);
	rank_close(self);
	self->av_attr.name = NULL;
	rank_open(self);
	expect_equal(fi_av_open(self->domain, &reader, &av, NULL), -FI_ENOENT);
}
