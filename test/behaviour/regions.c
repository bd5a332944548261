/* Memory regions: keys, addressing, rights, and what closing one guarantees. */
#include "harness/harness.h"

#include <string.h>

#define REGION_TEST(name, ...) \
	JOB_TEST(name, .ranks = 2, .prepare = want_rma, .also_on_heaps = true, __VA_ARGS__)

static void write_and_read_back(struct rank *self, struct region *region, size_t offset,
				size_t size)
{
	struct message message = MESSAGE(.size = size, .offset = offset, .window = region->window);

	if (self->id == INITIATOR) {
		finish(post_write(self, message));
		finish(post_read(self, message));
	}
	barrier(self);
	expect_written(region, message);
	barrier(self);
}

REGION_TEST(every_mode_of_keys_and_addresses, .unopened = true)
{
	static const int modes[] = {0,
				    FI_MR_SCALABLE,
				    FI_MR_BASIC,
				    FI_MR_PROV_KEY,
				    FI_MR_VIRT_ADDR,
				    FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED};

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		self->hints->domain_attr->mr_mode = modes[i];
		rank_join(self);

		int mode = self->info->domain_attr->mr_mode;
		bool own_keys = mode != FI_MR_BASIC && !(mode & FI_MR_PROV_KEY);
		struct region one = share_region(self, (struct region){.size = LARGE, .key = 5});
		struct region two =
			share_region(self, (struct region){.size = SMALL, .key = 5 + own_keys});

		expect_equal(mode & ~modes[i], 0);
		expect(own_keys ? one.window.key == 5 : one.window.key != two.window.key);
		write_and_read_back(self, &one, 3, LARGE - 3);
		write_and_read_back(self, &two, SMALL - 1, 1);
		drop_region(self, &one);
		drop_region(self, &two);
		rank_leave(self);
	}
}

REGION_TEST(any_key_serves_one_region_at_a_time)
{
	static const uint64_t keys[] = {0, 0, 1, 1ULL << 32, 1ULL << 63, UINT64_MAX - 1};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		struct region region =
			share_region(self, (struct region){.size = LARGE, .key = keys[i]});
		struct fid_mr *twin;

		if (self->id == TARGET)
			expect_equal(fi_mr_reg(self->domain, keys, sizeof(keys), FI_REMOTE_READ, 0,
					       keys[i], 0, &twin, NULL),
				     -FI_ENOKEY);
		write_and_read_back(self, &region, i, SMALL);
		write_and_read_back(self, &region, 0, LARGE);
		drop_region(self, &region);
	}
}

REGION_TEST(many_regions_keep_apart)
{
	uint64_t words[2000] = {0};
	struct fid_mr *regions[ARRAY_SIZE(words)];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		expect_ok(fi_mr_reg(self->domain, &words[i], 8, REMOTE_ACCESS, 0, i << 12, 0,
				    &regions[i], NULL));
	barrier(self);
	for (size_t i = 0; self->id == INITIATOR && i < ARRAY_SIZE(words); i++)
		post_write(self, MESSAGE(.size = 8, .id = i, .window.key = i << 12));
	finish_all(self);
	barrier(self);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (self->id == TARGET)
			expect(pattern_matches((uint8_t *)&words[i], 8,
					       message_seed(&MESSAGE(.id = i)), 0));
		expect_ok(fi_close(&regions[i]->fid));
	}
}

REGION_TEST(pieces_of_a_region_are_one_range)
{
	size_t pieces = self->info->domain_attr->mr_iov_limit;
	struct region small =
		share_region(self, (struct region){.size = 300, .pieces = pieces, .key = 1});
	struct region large = share_region(self, (struct region){.size = LARGE, .pieces = pieces});

	expect(pieces > 1);
	for (size_t start = 0; start < 5; start++) {
		write_and_read_back(self, &small, start * 50, 100);
		write_and_read_back(self, &large, start * 200 * KIB, LARGE - start * 200 * KIB);
	}
	drop_region(self, &small);
	drop_region(self, &large);
}

static struct region share_in_equal_pieces(struct rank *self, size_t size)
{
	size_t count = self->info->domain_attr->mr_iov_limit;
	struct region region = {.size = size};
	struct iovec pieces[count];

	if (self->id == TARGET) {
		payload_init(&region.payload, size, 1, 0);
		for (size_t i = 0; i < count; i++)
			pieces[i] = (struct iovec){(uint8_t *)region.payload.pieces->iov_base +
							   i * size / count,
						   size / count};
		expect_ok(fi_mr_regv(self->domain, pieces, count, REMOTE_ACCESS, 0, 0, 0,
				     &region.mr, NULL));
	}
	region.window = share_window(self, region.mr, NULL, size);
	return region;
}

/* Each cut between two ranges falls inside a piece, so the target has more parts than iov_limit. */
JOB_TEST(every_range_may_cross_pieces, .ranks = 2, .prepare = want_rma)
{
	for (size_t size = 4 * KIB; size <= MIB; size *= 16) {
		struct region region = share_in_equal_pieces(self, size);
		struct message message = MESSAGE(.size = size, .window = region.window,
						 .call = CALL_MSG, .remote_pieces = 3);

		if (self->id == INITIATOR) {
			finish(post_write(self, message));
			finish(post_read(self, message));
		}
		barrier(self);
		expect_written(&region, message);
		drop_region(self, &region);
	}
}

REGION_TEST(one_region_may_span_all_memory)
{
	struct region region = {.size = LARGE};
	struct fid_mr *everything;

	expect_ok(fi_mr_reg(self->domain, NULL, UINT64_MAX, REMOTE_ACCESS, 0, 9, 0, &everything,
			    NULL));
	if (self->id == TARGET) {
		payload_init(&region.payload, LARGE, 1, 0);
		self->board->ranks[TARGET].shared_number =
			(uintptr_t)region.payload.pieces->iov_base;
	}
	barrier(self);
	region.window = (struct fi_rma_iov){self->board->ranks[TARGET].shared_number, LARGE, 9};
	write_and_read_back(self, &region, 1, SMALL);
	write_and_read_back(self, &region, 0, LARGE);
	drop_region(self, &region);
	expect_ok(fi_close(&everything->fid));
}

static void expect_denied(struct rank *self, struct op *op)
{
	int error = await_end(op)->entry.err;

	expect_op(op, error == FI_EACCES, "ended with error %d", error);
	if (op->direction == FI_READ)
		expect_bytes(op, MESSAGE(.size = 0));
	expect_peer_error(op, published_address(self, TARGET));
}

static void expect_no_access(struct rank *self, struct message message)
{
	expect_denied(self, post_write(self, message));
	expect_denied(self, post_read(self, message));
}

static void stray_outside(struct rank *self, struct fi_rma_iov window, size_t size)
{
	struct message message = MESSAGE(.size = size, .window = window);
	size_t offsets[] = {window.len - size + 1, window.len + 1, -(size_t)1, -size, 1ULL << 32};

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		message.offset = offsets[i];
		expect_no_access(self, message);
	}

	/* Only the last of its remote pieces is out of range. */
	expect_no_access(self, MESSAGE(.size = size, .window = window, .offset = offsets[0],
				       .remote_pieces = 2, .flags = FI_DELIVERY_COMPLETE));
	message.offset = 0;
	message.window.key ^= 1ULL << 40;
	expect_no_access(self, message);
}

REGION_TEST(wrong_key_or_range_changes_nothing)
{
	struct region region = share_region(self, (struct region){.size = LARGE});
	uint64_t one = 1;

	write_and_read_back(self, &region, 0, LARGE);
	if (self->id == INITIATOR) {
		stray_outside(self, region.window, 8);
		stray_outside(self, region.window, 20 * KIB);
		stray_outside(self, region.window, LARGE);
		expect_denied(self, post_atomic(self, WORD_ATOMIC(.op = FI_SUM, .operand = &one,
								  .window = region.window,
								  .offset = LARGE - 7)));
		expect_denied(self,
			      post_write(self, MESSAGE(.size = 8, .data = 1, .window.key = 77)));
	}
	barrier(self);
	expect_written(&region, MESSAGE(.size = 0));
	barrier(self);
	write_and_read_back(self, &region, 0, SMALL);
	drop_region(self, &region);
}

static void try_rights(struct rank *self, struct fi_rma_iov readable, struct fi_rma_iov writable)
{
	uint64_t word = 1;
	uint64_t old;

	for (size_t size = SMALL; size <= LARGE; size += LARGE - SMALL) {
		expect_denied(self,
			      post_write(self, MESSAGE(.size = size, .id = 1, .window = readable)));
		expect_denied(self, post_read(self, MESSAGE(.size = size, .window = writable)));
		finish(post_read(self, MESSAGE(.size = size, .window = readable)));
		finish(post_write(self, MESSAGE(.size = size, .window = writable)));
	}
	expect_denied(self, post_atomic(self, WORD_ATOMIC(.op = FI_SUM, .operand = &word,
							  .window = readable)));
	expect_denied(self, post_atomic(self, WORD_ATOMIC(.op = FI_SUM, .operand = &word,
							  .result = &old, .window = readable)));
	expect_denied(self, post_atomic(self, WORD_ATOMIC(.op = FI_SUM, .operand = &word,
							  .result = &old, .window = writable)));
	old = fetch_word(self, readable, FI_ATOMIC_READ, 0);
	expect(pattern_matches((uint8_t *)&old, sizeof(old), 0, 0));
}

REGION_TEST(rights_are_enforced)
{
	struct region readable = share_region(
		self, (struct region){.size = LARGE, .access = FI_REMOTE_READ, .key = 1});
	struct region writable = share_region(
		self, (struct region){.size = LARGE, .access = FI_REMOTE_WRITE, .key = 2});
	struct region private = share_region(
		self, (struct region){.size = SMALL, .access = FI_READ | FI_WRITE, .key = 3});

	fill_region(&readable, 0);
	barrier(self);
	if (self->id == INITIATOR) {
		try_rights(self, readable.window, writable.window);
		expect_no_access(self, MESSAGE(.size = SMALL, .window = private.window));
	}
	barrier(self);
	expect_written(&readable, MESSAGE(.size = LARGE));
	expect_written(&writable, MESSAGE(.size = LARGE));
	expect_written(&private, MESSAGE(.size = 0));
	drop_region(self, &readable);
	drop_region(self, &writable);
	drop_region(self, &private);
}

static void give_endpoint_a_key(struct rank *self)
{
	want_rma(self);
	set_setting("FI_WEFT_AUTH_KEY", "ours");
}

static struct region share_under_key(struct rank *self, const char *auth_key)
{
	struct region region = {.size = LARGE};

	if (self->id == TARGET) {
		payload_init_in(self->heaps ? self->domain : NULL, &region.payload, LARGE, 1, 0);

		const struct fi_mr_attr attr = {.mr_iov = region.payload.pieces,
						.iov_count = 1,
						.access = REMOTE_ACCESS,
						.requested_key = auth_key[0],
						.auth_key = (uint8_t *)auth_key,
						.auth_key_size = strlen(auth_key)};
		expect_ok(fi_mr_regattr(self->domain, &attr, 0, &region.mr));
	}
	region.window = share_window(self, region.mr, NULL, LARGE);
	return region;
}

JOB_TEST(auth_key_of_a_region_is_enforced, .ranks = 2, .prepare = give_endpoint_a_key,
	 .also_on_heaps = true)
{
	struct region ours = share_under_key(self, "ours"), theirs = share_under_key(self, "else");

	for (size_t size = SMALL; size <= LARGE; size += LARGE - SMALL) {
		if (self->id == INITIATOR)
			expect_no_access(self, MESSAGE(.size = size, .window = theirs.window));
		write_and_read_back(self, &ours, 0, size);
	}
	expect_written(&theirs, MESSAGE(.size = 0));
	drop_region(self, &ours);
	drop_region(self, &theirs);
}

/* Reads and writes the one pattern until access ends. A read that succeeds must have seen it. */
static void hammer(struct rank *self, struct message message)
{
	finish(post_write(self, message));
	notify(self, TARGET);
	for (unsigned i = 0;; i++) {
		struct op *op = (i % 2 ? post_read : post_write)(self, message);
		int error = await_end(op)->entry.err;

		if (error) {
			expect_error(op, error);
			break;
		}
		finish(op);
	}
	expect_no_access(self, message);
}

/* False while it is busy. Once it has closed, any later access shows in the blanked bytes. */
static bool try_close(struct region *region)
{
	int status = fi_close(&region->mr->fid);

	if (status == -FI_EBUSY)
		return false;
	payload_blank(&region->payload);
	expect_ok(status);
	region->mr = NULL;
	return true;
}

static void close_under_fire(struct rank *self, struct region *region, bool stop_initiator)
{
	await_notice(self, INITIATOR);
	progress_for(self, 0.001);
	if (stop_initiator)
		stop_rank(self, INITIATOR);

	bool closed = try_close(region);

	if (stop_initiator)
		resume_rank(self, INITIATOR);
	for (; !closed; closed = try_close(region))
		progress(self);
}

static void race_with_close(struct rank *self, size_t size, bool stop_initiator)
{
	struct region region = share_region(self, (struct region){.size = size});

	if (self->id == INITIATOR)
		hammer(self, MESSAGE(.size = size, .window = region.window));
	else
		close_under_fire(self, &region, stop_initiator);
	barrier(self);
	expect_written(&region, MESSAGE(.size = 0));
	drop_region(self, &region);
}

REGION_TEST(closed_region_is_never_touched)
{
	static const size_t sizes[] = {8, 20 * KIB, 4 * MIB};

	for (size_t i = 0; i < 4 * ARRAY_SIZE(sizes); i++)
		race_with_close(self, sizes[i % ARRAY_SIZE(sizes)], false);
}

REGION_TEST(stopped_initiator_cannot_hang_a_close)
{
	race_with_close(self, 8 * MIB, true);
}
