/* Unlike a rank, these objects are opened with no step taken for granted. */
#include "attempt.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct side {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_eq *eq;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_cntr *counter;
	struct fid_mr *mr;
	struct fid_ep *ep;
	uint8_t bytes[300 * KIB];
};

struct life {
	struct rank *rank;
	struct side sides[2];
	char cause[200];
};

static int open_objects(struct side *side, const struct fi_info *hints)
{
	struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
	struct fi_cntr_attr counter = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_eq_attr eq = {.wait_obj = FI_WAIT_FD};
	int ret;

	if ((ret = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &side->info)) ||
	    (ret = fi_fabric(side->info->fabric_attr, &side->fabric, NULL)) ||
	    (ret = fi_eq_open(side->fabric, &eq, &side->eq, NULL)) ||
	    (ret = fi_domain(side->fabric, side->info, &side->domain, NULL)) ||
	    (ret = fi_av_open(side->domain, &(struct fi_av_attr){0}, &side->av, NULL)) ||
	    (ret = fi_cq_open(side->domain, &cq, &side->cq, NULL)) ||
	    (ret = fi_cntr_open(side->domain, &counter, &side->counter, NULL)) ||
	    (ret = fi_mr_reg(side->domain, side->bytes, sizeof(side->bytes), REMOTE_ACCESS, 0, 0, 0,
			     &side->mr, NULL)) ||
	    (ret = fi_endpoint(side->domain, side->info, &side->ep, NULL)) ||
	    (ret = fi_ep_bind(side->ep, &side->av->fid, 0)) ||
	    (ret = fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV)) ||
	    (ret = fi_ep_bind(side->ep, &side->counter->fid, FI_SEND)))
		return ret;
	return fi_enable(side->ep);
}

#define close_if_open(object) expect_ok((object) ? fi_close(&(object)->fid) : 0)

static void close_objects(struct side *side)
{
	close_if_open(side->ep);
	close_if_open(side->mr);
	close_if_open(side->counter);
	close_if_open(side->cq);
	close_if_open(side->av);
	close_if_open(side->domain);
	close_if_open(side->eq);
	close_if_open(side->fabric);
	fi_freeinfo(side->info);
}

static int introduce(struct side *side, const struct side *other)
{
	struct address address = address_of(other->ep);
	int error = 0;
	int count = fi_av_insert(side->av, address.bytes, 1, NULL, FI_SYNC_ERR, &error);

	return count == 1 ? 0 : count < 0 ? count : -abs(error);
}

static void drive(struct life *life, double deadline)
{
	expect_that(now() < deadline, "an operation neither succeeds nor fails");
	for (size_t i = 0; i < ARRAY_SIZE(life->sides); i++)
		fi_cq_read(life->sides[i].cq, NULL, 0);
	relax();
}

static int await_entry(struct life *life, struct side *side, double deadline)
{
	struct completion completion;

	while (!try_completion(side->cq, &completion))
		drive(life, deadline);
	expect(completion.entry.op_context == side);
	if (completion.entry.err)
		memcpy(life->cause, completion.cause, sizeof(life->cause));
	return -completion.entry.err;
}

/* The receive is posted last for a small message, so that it arrives unexpected. */
static int pass_message(struct life *life, int from, size_t size)
{
	static uint64_t tag;
	struct side *sender = &life->sides[from], *receiver = &life->sides[!from];
	double deadline = now() + life->rank->patience;
	int sent, received;

	pattern_fill(sender->bytes, size, ++tag, 0);
	while ((sent = (int)fi_tsend(sender->ep, sender->bytes, size, NULL, 0, tag, sender)) ==
	       -FI_EAGAIN)
		drive(life, deadline);
	if (sent || (size == SMALL && (sent = await_entry(life, sender, deadline))))
		return sent;
	while ((received = (int)fi_trecv(receiver->ep, receiver->bytes, size, NULL, FI_ADDR_UNSPEC,
					 tag, 0, receiver)) == -FI_EAGAIN)
		drive(life, deadline);
	expect_ok(received);
	if (size != SMALL && (sent = await_entry(life, sender, deadline)))
		expect_ok(fi_cancel(&receiver->ep->fid, receiver));
	received = await_entry(life, receiver, deadline);
	expect(received || pattern_matches(receiver->bytes, size, tag, 0));
	return sent ?: received;
}

static int converse(struct life *life)
{
	return pass_message(life, 0, SMALL) ?: pass_message(life, 1, sizeof(life->sides->bytes));
}

static size_t log_size(const struct rank *self)
{
	return lseek(self->board->ranks[self->id].log, 0, SEEK_END);
}

static void expect_cause_named(const struct life *life, int ret, int cause, size_t log_start)
{
	char *log = log_read(life->rank->board, life->rank->id);
	const char *words = cause == ENOMEM ? "memory" : strerror(cause);

	expect_that(ret == -cause || strstr(life->cause, words) || strstr(log + log_start, words),
		    "error %d (%s) does not name \"%s\"", -ret, life->cause, words);
	free(log);
}

int attempt_life(struct rank *self, int cause, void (*relieve)(void))
{
	static struct life life;
	struct side *sides = life.sides;
	size_t log_start = log_size(self);

	life = (struct life){.rank = self};

	int ret = open_objects(&sides[0], self->hints)	 ?: open_objects(&sides[1], self->hints)
		  ?: introduce(&sides[0], &sides[1]) ?: introduce(&sides[1], &sides[0]);
	bool opened = !ret;

	ret = ret ?: converse(&life);
	if (relieve)
		relieve();
	if (ret)
		expect_cause_named(&life, ret, cause, log_start);
	/* The other side may have yet to hear that the first link has ended. */
	if (opened && relieve && converse(&life))
		expect_ok(converse(&life));
	close_objects(&sides[1]);
	close_objects(&sides[0]);
	return ret;
}
