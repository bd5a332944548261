/* Reads CQs of the tagged format, and hands each entry to its operation. */
#include "op.h"
#include "sync.h"

#include <stdio.h>

#define BATCH 8

static struct completion success(const struct fi_cq_tagged_entry *entry, fi_addr_t source)
{
	return (struct completion){.entry = {.op_context = entry->op_context,
					     .flags = entry->flags,
					     .len = entry->len,
					     .buf = entry->buf,
					     .data = entry->data,
					     .tag = entry->tag},
				   .source = source};
}

static struct completion read_error(struct fid_cq *cq)
{
	struct completion failure = {.source = FI_ADDR_NOTAVAIL};
	struct fi_cq_err_entry *entry = &failure.entry;
	char text[sizeof(failure.cause)];

	expect_equal(fi_cq_readerr(cq, entry, 0), 1);
	expect(entry->err > 0);

	const char *cause =
		fi_cq_strerror(cq, entry->prov_errno, entry->err_data, text, sizeof(text));

	expect(cause);
	snprintf(failure.cause, sizeof(failure.cause), "%s", cause);
	return failure;
}

static size_t read_completions(struct fid_cq *cq, struct completion *completions, size_t most)
{
	struct fi_cq_tagged_entry entries[BATCH];
	fi_addr_t sources[BATCH];
	ssize_t count = fi_cq_readfrom(cq, entries, most, sources);

	if (count == -FI_EAGAIN)
		return 0;
	if (count == -FI_EAVAIL) {
		completions[0] = read_error(cq);
		return 1;
	}
	expect_that(count > 0 && (size_t)count <= most, "reading %zu entries gave %zd", most,
		    count);
	for (ssize_t i = 0; i < count; i++)
		completions[i] = success(&entries[i], sources[i]);
	return count;
}

bool try_completion(struct fid_cq *cq, struct completion *completion)
{
	return read_completions(cq, completion, 1);
}

struct completion next_completion(struct rank *self, struct fid_cq *cq)
{
	struct completion completion;

	for (double deadline = now() + self->patience; !try_completion(cq, &completion); relax())
		expect_that(now() < deadline, "no entry came within %u s", self->patience);
	return completion;
}

void expect_no_entry(struct fid_cq *cq)
{
	struct completion stray;

	expect_that(!try_completion(cq, &stray),
		    "a stray entry: context %p, flags %#jx, error %d %s", stray.entry.op_context,
		    (uintmax_t)stray.entry.flags, stray.entry.err, stray.cause);
}

static void record(const struct completion *completion)
{
	struct op *op = completion->entry.op_context;
	int error = completion->entry.err;

	expect_that(op, "an entry has no context: error %d %s", error, completion->cause);
	expect_op(op, !op->ended, "ended twice: error %d %s", error, completion->cause);
	expect_op(op, !op->settled, "should have had no entry: error %d %s", error,
		  completion->cause);
	op->completion = *completion;
	op->ended = true;
}

void record_entry(const struct fi_cq_tagged_entry *entry, fi_addr_t source)
{
	struct completion completion = success(entry, source);

	record(&completion);
}

bool collect_from(struct fid_cq *cq)
{
	struct completion completions[BATCH];
	size_t count = read_completions(cq, completions, BATCH);

	for (size_t i = 0; i < count; i++)
		record(&completions[i]);
	return count;
}

void collect_by_polling(struct rank *self)
{
	bool found = collect_from(self->tx_cq);

	if (self->separate_cqs)
		found |= collect_from(self->rx_cq);
	if (!found)
		relax();
}

void collect_by_sread(struct rank *self)
{
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	double start = now();
	ssize_t count =
		fi_cq_sreadfrom(self->tx_cq, &entry, 1, &source, NULL, (int)self->patience * 1000);

	expect_that(now() - start < self->patience, "fi_cq_sreadfrom missed its wake-up");
	if (count == -FI_EAVAIL) {
		collect_from(self->tx_cq);
		return;
	}
	expect_equal(count, 1);
	record_entry(&entry, source);
}
