/* Completion queues: formats, errors in their place, growth, and the hard and soft modes. */
#include "harness/harness.h"

#include <string.h>

#define BURST ((size_t)5)

static const struct {
	enum fi_cq_format format;
	size_t entry_size;
} formats[] = {{FI_CQ_FORMAT_CONTEXT, sizeof(struct fi_cq_entry)},
	       {FI_CQ_FORMAT_MSG, sizeof(struct fi_cq_msg_entry)},
	       {FI_CQ_FORMAT_DATA, sizeof(struct fi_cq_data_entry)},
	       {FI_CQ_FORMAT_TAGGED, sizeof(struct fi_cq_tagged_entry)}};

/* Each format is the beginning of the tagged one. */
static void expect_entry(const uint8_t *bytes, size_t entry_size, const struct op *op)
{
	struct fi_cq_tagged_entry entry = {0};

	memcpy(&entry, bytes, entry_size);
	expect(entry.op_context == op);
	if (entry_size >= sizeof(struct fi_cq_msg_entry))
		expect_equal(entry.flags & ~FI_REMOTE_CQ_DATA, op->direction | FI_TAGGED);
	if (op->direction == FI_SEND)
		return;
	if (entry_size >= sizeof(struct fi_cq_msg_entry))
		expect_equal(entry.len, op->message.size);
	if (entry_size >= sizeof(struct fi_cq_data_entry))
		expect_equal(entry.data, op->message.data);
	if (entry_size >= sizeof(struct fi_cq_tagged_entry))
		expect_equal(entry.tag, op->message.tag);
	expect_bytes(op, op->message);
}

static void read_burst(struct rank *self, size_t entry_size)
{
	struct fi_cq_tagged_entry room[BURST];
	uint8_t *bytes = (uint8_t *)room;
	struct op *ops[BURST];

	for (size_t i = 0; i < BURST; i++)
		ops[i] =
			abandon(post_pair(self, SENDER, RECEIVER,
					  MESSAGE(.size = SMALL + i, .tag = 5 + i, .data = 9 + i)));
	for (size_t done = 0; done < BURST; relax()) {
		memset(room, BLANK_BYTE, sizeof(room));

		ssize_t count = fi_cq_read(self->rx_cq, room, 3);

		if (count == -FI_EAGAIN)
			continue;
		expect(count > 0 && count <= 3 && done + count <= BURST);
		expect(is_blank(bytes + 3 * entry_size, sizeof(room) - 3 * entry_size));
		for (ssize_t i = 0; i < count; i++)
			expect_entry(bytes + i * entry_size, entry_size, ops[done++]);
	}
}

JOB_TEST(every_format_hard_and_soft, .ranks = 2, .unopened = true)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		self->cq_attr.format = formats[i].format;
		rank_join(self);
		read_burst(self, formats[i].entry_size);

		struct fid_ep *second = rank_enabled_endpoint(self);

		read_burst(self, formats[i].entry_size);
		expect_ok(fi_close(&second->fid));
		rank_leave(self);
	}
}

JOB_TEST(errors_keep_their_place, .ranks = 2)
{
	struct op *ops[12];
	struct fi_cq_err_entry no_error = {0};

	begin_posting(self, EXPECTED);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		bool cut = self->id == RECEIVER && i % 5 >= 3;

		ops[i] = post_pair(self, SENDER, RECEIVER, MESSAGE(.size = SMALL - cut));
	}
	if (self->id == SENDER)
		return;
	expect_equal(fi_cq_readerr(self->rx_cq, &no_error, 0), -FI_EAGAIN);
	end_posting(self, EXPECTED);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		struct completion completion = next_completion(self, self->rx_cq);

		expect(completion.entry.op_context == abandon(ops[i]));
		expect_equal(completion.entry.err, i % 5 >= 3 ? FI_ETRUNC : 0);
	}
}

JOB_TEST(error_blocks_reads_until_it_is_taken, .ranks = 2)
{
	if (self->id == SENDER) {
		post_send(self, RECEIVER, MESSAGE(.size = SMALL));
		return;
	}

	struct op *receive = abandon(post_receive(self, SENDER, MESSAGE(.size = 1)));
	uint8_t details[256];
	char text[256];
	struct fi_cq_err_entry error = {.err_data = details, .err_data_size = sizeof(details)};
	struct fi_cq_tagged_entry entry;

	while (fi_cq_read(self->rx_cq, &entry, 1) == -FI_EAGAIN)
		relax();
	expect_equal(fi_cq_read(self->rx_cq, &entry, 1), -FI_EAVAIL);
	expect_equal(fi_cq_readerr(self->rx_cq, &error, 0), 1);
	expect(error.op_context == receive && error.err == FI_ETRUNC);
	expect(error.err_data == details && error.err_data_size <= sizeof(details));
	expect_names_address(
		fi_cq_strerror(self->rx_cq, error.prov_errno, error.err_data, text, sizeof(text)),
		published_address(self, SENDER));
}

static void ask_for_a_tiny_cq(struct rank *self)
{
	self->cq_attr.size = 4;
}

JOB_TEST(unread_cq_never_overruns, .ranks = 2, .prepare = ask_for_a_tiny_cq)
{
	for (uint64_t i = 0; i < 5000; i++)
		post_pair(self, SENDER, RECEIVER, MESSAGE(.size = 8, .id = i));
	barrier(self);
	progress_for(self, 0.01);
}

/* The receiver calls nothing but fi_cq_readfrom between posting and completion. */
static void receive_in_reads(struct rank *self, size_t count)
{
	begin_posting(self, EXPECTED);
	for (uint64_t i = 0; i < count; i++)
		post_pair(self, SENDER, RECEIVER, MESSAGE(.size = SMALL, .id = i));
	end_posting(self, EXPECTED);
	finish_all(self);
}

JOB_TEST(lone_endpoint_completes_hard, .ranks = 2)
{
	receive_in_reads(self, 1);
	rank_leave(self);
	if (self->id == RECEIVER) {
		expect_equal(cq_report(self->board, self->id, "hard_completions"), 1);
		expect_equal(cq_report(self->board, self->id, "soft_completions"), 0);
	}
}

JOB_TEST(shared_cq_completes_soft, .ranks = 2)
{
	struct fid_ep *second = rank_enabled_endpoint(self);

	receive_in_reads(self, 100);
	expect_ok(fi_close(&second->fid));
	rank_leave(self);
	expect_equal(cq_report(self->board, self->id, "hard_completions"), 0);
	expect_equal(cq_report(self->board, self->id, "soft_completions"), 100);
}

JOB_TEST(turning_soft_in_mid_stream_loses_nothing, .ranks = 2)
{
	struct op *ops[200];

	for (uint64_t i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = post_pair(self, SENDER, RECEIVER, MESSAGE(.size = mixed_size(i), .id = i));
	finish(ops[20]);

	struct fid_ep *second = rank_enabled_endpoint(self);

	rank_publish(self, second);
	barrier(self);

	fi_addr_t other_second = rank_insert(self, published_address(self, other_rank(self)));

	post_receive(self, other_rank(self), MESSAGE(.size = LARGE, .ep = second));
	post_send(self, other_second, MESSAGE(.size = LARGE));
	finish_all(self);
	barrier(self);
	expect_ok(fi_close(&second->fid));
	ping_pong(self, 5);
}
