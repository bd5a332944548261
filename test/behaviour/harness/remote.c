/* Registers regions, and turns a message's description into the call that reads or writes it. */
#include "remote.h"

#include "sync.h"

#include <string.h>
#include <sys/param.h>

void want_rma(struct rank *self)
{
	self->hints->caps |= FI_RMA | FI_ATOMIC | FI_RMA_EVENT;
	self->hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
}

void want_auto_rma(struct rank *self)
{
	want_rma(self);
	self->hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
}

struct fi_rma_iov share_window(struct rank *self, struct fid_mr *mr, const uint8_t *start,
			       size_t size)
{
	int mode = self->info->domain_attr->mr_mode;
	bool by_address = mode == FI_MR_BASIC || (mode & FI_MR_VIRT_ADDR);
	struct fi_rma_iov *shared = &self->board->ranks[TARGET].window;

	if (self->id == TARGET)
		*shared =
			(struct fi_rma_iov){by_address ? (uintptr_t)start : 0, size, fi_mr_key(mr)};
	barrier(self);

	struct fi_rma_iov window = *shared;

	barrier(self);
	return window;
}

static void register_region(struct rank *self, struct region *region)
{
	struct payload *payload = &region->payload;

	payload_init_in(self->heaps ? self->domain : NULL, payload, region->size,
			MAX(region->pieces, 1), region->size);
	expect_ok(fi_mr_regv(self->domain, payload->pieces, payload->piece_count,
			     region->access ? region->access : REMOTE_ACCESS, 0, region->key,
			     region->counter ? FI_RMA_EVENT : 0, &region->mr, NULL));
	if (region->counter) {
		expect_ok(fi_mr_bind(region->mr, &region->counter->fid, FI_REMOTE_WRITE));
		expect_ok(fi_mr_enable(region->mr));
	}
}

struct region share_region(struct rank *self, struct region region)
{
	const uint8_t *start = NULL;

	if (self->id == TARGET) {
		register_region(self, &region);
		start = region.payload.pieces->iov_base;
	}
	region.window = share_window(self, region.mr, start, region.size);
	return region;
}

void drop_region(struct rank *self, struct region *region)
{
	finish_all(self);
	barrier(self);
	if (region->mr)
		expect_ok(fi_close(&region->mr->fid));
	payload_fini(&region->payload);
}

void fill_region(struct region *region, uint64_t id)
{
	payload_fill(&region->payload, message_seed(&MESSAGE(.id = id)));
}

static const char *region_fault(const struct region *region, const struct message *write)
{
	if (!region->payload.memory)
		return NULL;
	return payload_fault(&region->payload, message_seed(write), write->offset, write->size);
}

void expect_written(struct region *region, struct message write)
{
	const char *fault = region_fault(region, &write);

	expect_that(!fault, "after the write of line %d (call %d, size %zu, offset %zu), %s",
		    write.line, write.call, write.size, write.offset, fault);
	if (region->payload.memory)
		payload_blank(&region->payload);
}

void await_written(struct rank *self, struct region *region, struct message write)
{
	for (double deadline = now() + self->patience;
	     region_fault(region, &write) && now() < deadline;)
		progress(self);
	expect_written(region, write);
}

static ssize_t call_rma_msg(struct op *op, const struct iovec *iov, size_t count)
{
	const struct message *m = &op->message;
	size_t cuts = MAX(m->remote_pieces, 1);
	struct fi_rma_iov remote[cuts];
	struct fi_msg_rma message = {iov, NULL, count, op->peer, remote, cuts, op, m->data};

	for (size_t i = 0; i < cuts; i++) {
		size_t start = m->size * i / cuts;

		remote[i] = (struct fi_rma_iov){m->window.addr + m->offset + start,
						m->size * (i + 1) / cuts - start, m->window.key};
	}

	ssize_t status = (op->direction == FI_READ ? fi_readmsg : fi_writemsg)(
		m->ep, &message, m->flags | (m->data ? FI_REMOTE_CQ_DATA : 0));

	explicit_bzero(remote, sizeof(remote));
	return status;
}

ssize_t call_rma(struct op *op, const struct iovec *iov, size_t count)
{
	const struct message *m = &op->message;
	uint8_t *bytes = iov->iov_base;
	uint64_t at = m->window.addr + m->offset;
	uint64_t key = m->window.key;

	if (m->call == CALL_MSG)
		return call_rma_msg(op, iov, count);
	if (m->call == CALL_VECTOR)
		return (op->direction == FI_READ ? fi_readv : fi_writev)(m->ep, iov, NULL, count,
									 op->peer, at, key, op);
	if (op->direction == FI_READ)
		return fi_read(m->ep, bytes, m->size, NULL, op->peer, at, key, op);
	if (m->call == CALL_INJECT)
		return m->data ? fi_inject_writedata(m->ep, bytes, m->size, m->data, op->peer, at,
						     key)
			       : fi_inject_write(m->ep, bytes, m->size, op->peer, at, key);
	return m->data ? fi_writedata(m->ep, bytes, m->size, NULL, m->data, op->peer, at, key, op)
		       : fi_write(m->ep, bytes, m->size, NULL, op->peer, at, key, op);
}

struct op *post_write(struct rank *self, struct message message)
{
	return op_post(op_create(self, FI_WRITE, TARGET, message));
}

struct op *post_read(struct rank *self, struct message message)
{
	return op_post(op_create(self, FI_READ, TARGET, message));
}

void await_count(struct rank *self, struct fid_cntr *counter, uint64_t value)
{
	for (double deadline = now() + self->patience;
	     fi_cntr_read(counter) < value && now() < deadline;)
		relax();
	expect_equal(fi_cntr_read(counter), value);
}
