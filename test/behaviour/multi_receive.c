/* FI_MULTI_RECV: many messages land in one buffer, and the last entry hands it back. */
#include "harness/harness.h"

#include <stdlib.h>

#define LEAST_ROOM ((size_t)512)

/* Entries are read by hand here: many of them share one context. */
static struct op *post_buffer(struct rank *self, size_t size, size_t least_room)
{
	expect_ok(fi_setopt(&self->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least_room,
			    sizeof(least_room)));
	return abandon(post_receive(
		self, ANY_SOURCE, MESSAGE(.size = size, .untagged = true, .flags = FI_MULTI_RECV)));
}

static struct message numbered(uint64_t number, size_t size)
{
	return MESSAGE(.size = size, .id = number, .data = number + 1, .untagged = true);
}

/* Takes entries up to the one that releases the buffer; message n has sizes[n] bytes, and `first`
 * is the oldest. Returns how many there were. */
static size_t drain_buffer(struct rank *self, const struct op *buffer, const size_t *sizes,
			   size_t first)
{
	const struct iovec *room = buffer->payload.pieces;
	struct fi_cq_err_entry entry;
	size_t count = 0;

	do {
		entry = next_completion(self, self->rx_cq).entry;
		expect_ok(entry.err);
		expect(entry.op_context == buffer);
		expect_equal(entry.flags & ~FI_MULTI_RECV, FI_RECV | FI_MSG | FI_REMOTE_CQ_DATA);

		size_t number = entry.data - 1;
		size_t offset = 0;

		for (size_t earlier = first; earlier < number; earlier++)
			offset += sizes[earlier];
		expect_equal(entry.len, sizes[number]);
		expect_equal((uint8_t *)entry.buf - (uint8_t *)room->iov_base, offset);
		expect(offset + entry.len <= room->iov_len);
		expect(pattern_matches(entry.buf, entry.len, message_seed(&MESSAGE(.id = number)),
				       0));
		count++;
	} while (!(entry.flags & FI_MULTI_RECV));
	return count;
}

static void send_numbered(struct rank *self, const size_t *sizes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		post_send(self, RECEIVER, numbered(i, sizes[i]));
}

JOB_TEST(buffers_fill_in_turn, .ranks = 2)
{
	/* The fourth leaves just the least room, the fifth less; the rest fill the second buffer.
	 */
	static const size_t sizes[] = {100, 0, 3, 1433, 1, 1024, 1024};

	for (EACH_ARRIVAL(arrival)) {
		begin_posting(self, arrival);
		if (self->id == SENDER) {
			send_numbered(self, sizes, ARRAY_SIZE(sizes));
			end_posting(self, arrival);
			continue;
		}

		struct op *older = post_buffer(self, 2048, LEAST_ROOM);
		struct op *newer = post_buffer(self, 2048, LEAST_ROOM);

		end_posting(self, arrival);
		expect_equal(drain_buffer(self, older, sizes, 0), 5);
		expect_equal(drain_buffer(self, newer, sizes, 5), 2);
	}
}

JOB_TEST(release_waits_for_large_messages, .ranks = 2)
{
	static const size_t sizes[] = {LARGE, SMALL, LARGE, LEAST_ROOM};

	for (EACH_ARRIVAL(arrival)) {
		begin_posting(self, arrival);
		if (self->id == SENDER) {
			send_numbered(self, sizes, ARRAY_SIZE(sizes));
			end_posting(self, arrival);
			continue;
		}

		struct op *buffer = post_buffer(self, 2 * LARGE + SMALL + LEAST_ROOM, LEAST_ROOM);

		end_posting(self, arrival);
		expect_equal(drain_buffer(self, buffer, sizes, 0), ARRAY_SIZE(sizes));
	}
}

JOB_TEST(overlong_message_is_cut_and_releases, .ranks = 2)
{
	if (self->id == SENDER) {
		post_send(self, RECEIVER, numbered(0, 3000));
		return;
	}

	struct op *buffer = post_buffer(self, 2048, LEAST_ROOM);
	struct fi_cq_err_entry entry = next_completion(self, self->rx_cq).entry;

	expect_equal(entry.err, FI_ETRUNC);
	expect_equal(entry.olen, 3000 - 2048);
	expect(entry.op_context == buffer && (entry.flags & FI_MULTI_RECV));
	expect_bytes(buffer, numbered(0, 3000));
}

JOB_TEST(half_used_buffer_can_be_cancelled, .ranks = 2)
{
	if (self->id == RECEIVER) {
		struct op *buffer = post_buffer(self, 2048, LEAST_ROOM);
		struct fi_cq_err_entry entry = next_completion(self, self->rx_cq).entry;

		expect(entry.err == 0 && !(entry.flags & FI_MULTI_RECV));
		expect_ok(fi_cancel(&self->ep->fid, buffer));
		entry = next_completion(self, self->rx_cq).entry;
		expect_equal(entry.err, FI_ECANCELED);
		expect(entry.op_context == buffer && (entry.flags & FI_MULTI_RECV));
	} else {
		post_send(self, RECEIVER, numbered(0, SMALL));
	}
	barrier(self);
	transfer(self, SENDER, RECEIVER, numbered(1, SMALL));
}
