/* The weft_heap extension. The suites of RMA, atomics, regions and counters run on heaps too. */
#include "harness/harness.h"

#include <string.h>
#include <unistd.h>

#define HEAP_TEST(name, ...) JOB_TEST(name, .ranks = 2, .prepare = want_heaps, __VA_ARGS__)

static void want_heaps(struct rank *self)
{
	want_rma(self);
	self->heaps = true;
}

static struct fi_weft_heap_info info_of(struct fi_weft_heap *heap)
{
	struct fi_weft_heap_info info;

	expect_ok(heap_ops->query(heap, &info));
	return info;
}

static uint8_t *alloc_block(struct fi_weft_heap *heap, size_t size, size_t align)
{
	void *block;

	expect_ok(heap_ops->alloc(heap, size, align, &block));
	return block;
}

JOB_TEST(misuse_is_refused_and_changes_nothing, ALONE)
{
	struct fi_weft_heap *heap = open_heap(self->domain, MIB), *unopened;
	uint8_t *block = alloc_block(heap, 100, 0), *freed = alloc_block(heap, 16, 0);
	uint8_t *neighbour = alloc_block(heap, 16, 0);
	void *result = NULL;
	size_t size;

	expect_ok(heap_ops->release(heap, freed));

	struct fi_weft_heap_info before = info_of(heap);
	uint8_t *const no_blocks[] = {NULL, freed, block + 16, (uint8_t *)&size};

	expect_equal(heap_ops->alloc(heap, 0, 0, &result), -FI_EINVAL);
	expect_equal(heap_ops->alloc(heap, 16, 24, &result), -FI_EINVAL);
	expect_equal(heap_ops->alloc(heap, 16, 0, NULL), -FI_EINVAL);
	expect_equal(heap_ops->alloc(NULL, 16, 0, &result), -FI_EINVAL);
	expect_equal(heap_ops->alloc(heap, SIZE_MAX, 0, &result), -FI_ENOMEM);
	expect_equal(heap_ops->alloc(heap, 16, SIZE_MAX / 2 + 1, &result), -FI_ENOMEM);
	expect_equal(heap_ops->alloc(heap, before.largest_free + 1, 0, &result), -FI_ENOMEM);
	expect_equal(heap_ops->resize(heap, block, 0), -FI_EINVAL);
	expect_equal(heap_ops->resize(heap, block, neighbour - block + 1), -FI_ENOMEM);
	for (size_t i = 0; i < ARRAY_SIZE(no_blocks); i++) {
		expect_equal(heap_ops->release(heap, no_blocks[i]), -FI_EINVAL);
		expect_equal(heap_ops->resize(heap, no_blocks[i], 16), -FI_EINVAL);
		expect_equal(heap_ops->allocated_size(heap, no_blocks[i], &size), -FI_EINVAL);
	}
	expect_equal(heap_ops->open(self->domain, 0, 0, &unopened), -FI_EINVAL);
	expect_equal(heap_ops->open(self->domain, MIB, 1, &unopened), -FI_EBADFLAGS);

	struct fi_weft_heap_info after = info_of(heap);

	expect(!result && after.used == before.used && after.largest_free == before.largest_free);
	expect_ok(heap_ops->allocated_size(heap, block, &size));
	expect_equal(size, 112);
	expect_ok(heap_ops->resize(heap, block, neighbour - block));
	expect_ok(heap_ops->close(heap));
}

JOB_TEST(heap_stays_while_a_region_is_in_it, ALONE)
{
	struct fi_weft_heap *heap = open_heap(self->domain, MIB);
	struct fid_mr *mr;

	expect_ok(fi_mr_reg(self->domain, alloc_block(heap, 64, 0), 64, REMOTE_ACCESS, 0, 0, 0, &mr,
			    NULL));
	expect_equal(heap_ops->close(heap), -FI_EBUSY);
	expect_ok(fi_close(&mr->fid));
	expect_ok(heap_ops->close(heap));
}

/* A container's /dev/shm holds 64 MB. */
JOB_TEST(heap_is_limited_by_memory_and_not_by_dev_shm, ALONE)
{
	size_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	struct fi_weft_heap *heap = open_heap(self->domain, 256 * MIB), *unopened;

	alloc_block(heap, 256 * MIB, 0)[256 * MIB - 1] = 1;
	expect_equal(count_mappings("/dev/shm"), 0);
	expect_ok(heap_ops->close(heap));
	expect_equal(heap_ops->open(self->domain, 2 * memory, 0, &unopened), -FI_ENOMEM);
	expect_equal(heap_ops->open(self->domain, SIZE_MAX, 0, &unopened), -FI_ENOMEM);
	expect_logged(self->board, self->id, "available");
}

JOB_TEST(equal_calls_give_equal_offsets, .ranks = 2, .only = ON(CONFIG_SHM),
	 .traffic = TRAFFIC_UNCHECKED)
{
	/* It moves the second heap, which forked ranks would otherwise have at one address. */
	struct fi_weft_heap *spacer = open_heap(self->domain, 1 + self->id * 3 * MIB);
	struct fi_weft_heap *heap = open_heap(self->domain, 16 * MIB);
	uint8_t *base = info_of(heap).base, *blocks[64] = {0};
	uint64_t state = 1, digest = 0;

	for (int call = 0; call < 5000; call++) {
		uint8_t **block = &blocks[random_below(&state, ARRAY_SIZE(blocks))];
		size_t size = 1 + random_below(&state, 40000);
		size_t align = call % 500 ? (size_t)16 << random_below(&state, 9) : 2 * MIB;

		if (*block && call % 3 == 0 && heap_ops->resize(heap, *block, size) == 0)
			continue;
		if (*block)
			expect_ok(heap_ops->release(heap, *block));
		*block = alloc_block(heap, size, align);
		expect_equal((uintptr_t)*block % align, 0);
		digest = digest * 1000003 + (*block - base);
	}
	self->board->ranks[self->id].shared_number = digest;
	barrier(self);
	expect_equal(self->board->ranks[other_rank(self)].shared_number, digest);
	expect_ok(heap_ops->close(heap));
	expect_ok(heap_ops->close(spacer));
}

static struct fi_weft_heap *shared_heap;

static void churn(struct rank *self, unsigned thread)
{
	(void)self;
	for (size_t i = 0; i < 3000; i++) {
		size_t size = 16 + i % 200;
		uint8_t *block = alloc_block(shared_heap, size, 0);

		pattern_fill(block, size, thread, 0);
		relax();
		expect(pattern_matches(block, size, thread, 0));
		expect_ok(heap_ops->release(shared_heap, block));
	}
}

JOB_TEST(threads_share_a_heap, ALONE)
{
	shared_heap = open_heap(self->domain, MIB);
	run_threads(self, 3, churn);
	expect_equal(info_of(shared_heap).largest_free, MIB);
	expect_ok(heap_ops->close(shared_heap));
}

/* The target makes no call, and where cross-process copies are denied only a mapping can do it. */
HEAP_TEST(stopped_target_is_read_written_and_added_to, .only = ON_SHM)
{
	struct region region = share_region(self, (struct region){.size = LARGE});
	struct words words = share_words(self, 1);

	round_trip(self);
	barrier(self);
	if (self->id == INITIATOR) {
		stop_rank(self, TARGET);
		for (size_t size = SMALL; size <= LARGE; size += LARGE - SMALL) {
			finish(post_write(self, MESSAGE(.size = size, .window = region.window)));
			finish(post_read(self, MESSAGE(.size = size, .window = region.window)));
			expect_equal(fetch_word(self, words.window, FI_SUM, 1), size == LARGE);
		}
		resume_rank(self, TARGET);
	}
	barrier(self);
	expect_written(&region, MESSAGE(.size = LARGE));
	drop_words(self, &words);
	drop_region(self, &region);
}

/* Two remote ranges make the first write travel as a frame, which the stopped target leaves be. */
HEAP_TEST(direct_write_stays_behind_a_queued_one, .only = ON_SHM)
{
	struct region region = share_region(self, (struct region){.size = SMALL});
	struct message last = MESSAGE(.size = SMALL, .id = 2, .window = region.window);

	round_trip(self);
	barrier(self);
	if (self->id == INITIATOR) {
		stop_rank(self, TARGET);
		post_write(self, MESSAGE(.size = SMALL, .id = 1, .window = region.window,
					 .remote_pieces = 2, .call = CALL_MSG));
		post_write(self, last);
		resume_rank(self, TARGET);
	}
	finish_all(self);
	barrier(self);
	expect_written(&region, last);
	drop_region(self, &region);
}

HEAP_TEST(direct_write_wakes_a_sleeping_target, .unopened = true)
{
	self->cq_attr.wait_obj = FI_WAIT_UNSPEC;
	rank_join(self);

	struct region region = share_region(self, (struct region){.size = SMALL});
	struct message write = MESSAGE(.size = SMALL, .window = region.window, .data = 9);
	struct fi_cq_tagged_entry entry;

	round_trip(self);
	barrier(self);
	if (self->id == INITIATOR) {
		await_asleep(self, self->board->ranks[TARGET].pid);
		finish(post_write(self, write));
	} else {
		expect_equal(fi_cq_sread(self->rx_cq, &entry, 1, NULL, -1), 1);
		expect_equal(entry.data, write.data);
	}
	expect_written(&region, write);
	drop_region(self, &region);
}

HEAP_TEST(messages_go_from_into_and_between_heaps)
{
	for (int sides = 1; sides <= 3; sides++) {
		bool in_heap = sides >> self->id & 1;

		exchange(self,
			 (struct message[]){MESSAGE(.size = SMALL, .in_heap = in_heap),
					    MESSAGE(.size = LARGE, .in_heap = in_heap, .pieces = 3,
						    .call = CALL_VECTOR)},
			 2);
	}
}

HEAP_TEST(message_from_a_heap_needs_no_cross_process_call, .only = ON(CONFIG_SHM_RING))
{
	round_trip(self);
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE, .in_heap = true));
	rank_leave(self);
	if (self->id == RECEIVER)
		expect_equal(link_report(self->board, RECEIVER, "shm", "direct_bytes"), LARGE);
}

static int peer_pointer(struct rank *self, struct fi_rma_iov range, uint8_t **pointer)
{
	int status;

	until_accepted(self, status,
		       heap_ops->peer_pointer(self->ep, TARGET, range.addr, range.key, range.len,
					      (void **)pointer));
	return status;
}

HEAP_TEST(peer_pointer_leads_into_a_local_heap_and_nowhere_else)
{
	struct region region = share_region(self, (struct region){.size = LARGE, .key = 1});
	struct region readable = share_region(
		self, (struct region){.size = SMALL, .key = 2, .access = FI_REMOTE_READ});

	self->heaps = false;

	struct region private = share_region(self, (struct region){.size = SMALL, .key = 3});
	bool is_local = strcmp(self->config->link, "shm") == 0;
	struct message write = MESSAGE(.size = is_local ? SMALL : 0, .offset = 5);
	int denied = is_local ? -FI_EACCES : -FI_ENODATA;
	uint8_t *pointer = NULL;

	if (self->id == INITIATOR) {
		open_heap_ops(self->domain);
		expect_equal(peer_pointer(self, (struct fi_rma_iov){1, LARGE, 1}, &pointer),
			     denied);
		expect_equal(peer_pointer(self, (struct fi_rma_iov){0, 1, 4}, &pointer), denied);
		expect_equal(peer_pointer(self, readable.window, &pointer), denied);
		expect_equal(peer_pointer(self, private.window, &pointer), -FI_ENODATA);
		expect(!pointer);
		expect_equal(peer_pointer(self, (struct fi_rma_iov){5, SMALL, 1}, &pointer),
			     is_local ? 0 : -FI_ENODATA);
		pattern_fill(pointer, write.size, message_seed(&write), 0);
	}
	round_trip(self);
	expect_written(&region, write);
	drop_region(self, &region);
	drop_region(self, &readable);
	drop_region(self, &private);
}

static void await_unmapping(struct rank *self)
{
	for (double deadline = now() + self->patience; count_mappings("weft-heap"); progress(self))
		expect(now() < deadline);
}

static struct region share_and_map(struct rank *self, uint64_t id)
{
	struct region region = share_region(self, (struct region){.size = SMALL});
	struct message write = MESSAGE(.size = SMALL, .id = id, .window = region.window);

	if (self->id == INITIATOR)
		finish(post_write(self, write));
	barrier(self);
	expect_equal(count_mappings("weft-heap"), 1);
	expect_written(&region, write);
	barrier(self);
	return region;
}

/* Each heap is likely to get the address, the descriptor and the key of the one before it. */
HEAP_TEST(peer_unmaps_a_heap_when_it_closes_or_its_owner_dies, .only = ON_SHM)
{
	for (uint64_t id = 0; id < 3; id++) {
		struct region region = share_and_map(self, id);

		drop_region(self, &region);
		await_unmapping(self);
	}
	share_and_map(self, 3);
	if (self->id == TARGET)
		await_being_killed();
	kill_rank(self, TARGET);
	await_unmapping(self);
}

HEAP_TEST(more_heaps_than_peers_can_map_still_work, .only = ON_SHM)
{
	struct region regions[70];

	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		regions[i] = share_region(self, (struct region){.size = SMALL, .key = i});
	for (size_t i = 0; self->id == INITIATOR && i < ARRAY_SIZE(regions); i++)
		finish(post_write(self,
				  MESSAGE(.size = SMALL, .id = i, .window = regions[i].window)));
	barrier(self);
	for (size_t i = 0; i < ARRAY_SIZE(regions); i++) {
		expect_written(&regions[i], MESSAGE(.size = SMALL, .id = i));
		drop_region(self, &regions[i]);
	}
}
