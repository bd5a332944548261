/* Unlike a rank, these objects are opened with no step taken for granted. */
#include "attempt.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_SIZE (300 * KIB)

struct side {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_eq *eq;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_cntr *counter;
	struct fid_mr *mr;
	struct fid_pep *listener;
	struct fid_ep *ep;
	fi_addr_t other;
	struct fi_weft_heap *heap;
	uint8_t *bytes; /* In the heap, or else the next. */
	uint8_t own_bytes[BUFFER_SIZE];
};

struct life {
	struct rank *rank;
	struct side sides[2];
	char cause[200];
};

static int find_buffer(struct side *side, const struct rank *rank)
{
	side->bytes = side->own_bytes;
	if (!rank->heaps)
		return 0;
	open_heap_ops(side->domain);
	return heap_ops->open(side->domain, BUFFER_SIZE, 0, &side->heap)
		       ?: heap_ops->alloc(side->heap, BUFFER_SIZE, 0, (void **)&side->bytes);
}

static int open_objects(struct side *side, const struct rank *rank)
{
	struct fi_av_attr av = rank->av_attr;
	struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
	struct fi_cntr_attr counter = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_eq_attr eq = {.wait_obj = FI_WAIT_FD};
	int ret;

	if ((ret = fi_getinfo(API_VERSION, NULL, NULL, 0, rank->hints, &side->info)) ||
	    (ret = fi_fabric(side->info->fabric_attr, &side->fabric, NULL)) ||
	    (ret = fi_eq_open(side->fabric, &eq, &side->eq, NULL)) ||
	    (ret = fi_domain(side->fabric, side->info, &side->domain, NULL)) ||
	    (ret = fi_av_open(side->domain, &av, &side->av, NULL)) ||
	    (ret = fi_cq_open(side->domain, &cq, &side->cq, NULL)) ||
	    (ret = fi_cntr_open(side->domain, &counter, &side->counter, NULL)) ||
	    (ret = find_buffer(side, rank)))
		return ret;
	return fi_mr_reg(side->domain, side->bytes, BUFFER_SIZE, REMOTE_ACCESS, 0, 0, 0, &side->mr,
			 NULL);
}

static bool is_connected(const struct fi_info *info)
{
	return info->ep_attr->type == FI_EP_MSG;
}

static int open_endpoint(struct side *side, struct fi_info *info)
{
	int ret;

	if ((ret = fi_endpoint(side->domain, info, &side->ep, NULL)) ||
	    (ret = fi_ep_bind(side->ep, is_connected(info) ? &side->eq->fid : &side->av->fid, 0)) ||
	    (ret = fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV)) ||
	    (ret = fi_ep_bind(side->ep, &side->counter->fid, FI_SEND)))
		return ret;
	return fi_enable(side->ep);
}

#define close_if_open(object) expect_ok((object) ? fi_close(&(object)->fid) : 0)

static void close_objects(struct side *side)
{
	close_if_open(side->ep);
	close_if_open(side->listener);
	close_if_open(side->mr);
	expect_ok(side->heap ? heap_ops->close(side->heap) : 0);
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
	int count = fi_av_insert(side->av, address.bytes, 1, &side->other, FI_SYNC_ERR, &error);

	return count == 1 ? 0 : count < 0 ? count : -abs(error);
}

static void drive(struct life *life, double deadline)
{
	expect_that(now() < deadline, "an operation neither succeeds nor fails");
	for (size_t i = 0; i < ARRAY_SIZE(life->sides); i++)
		fi_cq_read(life->sides[i].cq, NULL, 0);
	relax();
}

static int meet(struct life *life)
{
	struct side *sides = life->sides;
	int ret;

	if ((ret = open_endpoint(&sides[0], sides[0].info)) ||
	    (ret = open_endpoint(&sides[1], sides[1].info)))
		return ret;
	return introduce(&sides[0], &sides[1]) ?: introduce(&sides[1], &sides[0]);
}

/* Takes the side's next event, if it has one. */
static int take_event(struct life *life, struct side *side, int *connected)
{
	struct fi_eq_err_entry error = {0};
	struct fi_eq_cm_entry entry;
	uint32_t event;
	ssize_t size = fi_eq_read(side->eq, &event, &entry, sizeof(entry), 0);

	if (size == -FI_EAVAIL) {
		expect(fi_eq_readerr(side->eq, &error, 0) > 0);
		fi_eq_strerror(side->eq, error.prov_errno, error.err_data, life->cause,
			       sizeof(life->cause));
		return -error.err;
	}
	if (size < 0)
		return size == -FI_EAGAIN ? 0 : (int)size;
	if (event == FI_SHUTDOWN)
		return -FI_ECONNRESET;
	*connected += event == FI_CONNECTED;
	if (event != FI_CONNREQ)
		return 0;

	int ret = open_endpoint(side, entry.info) ?: fi_accept(side->ep, NULL, 0);

	fi_freeinfo(entry.info);
	return ret;
}

static int connect_sides(struct life *life)
{
	struct side *client = &life->sides[0], *server = &life->sides[1];
	struct address address = {.size = sizeof(address.bytes)};
	double deadline = now() + life->rank->patience;
	int ret;

	if ((ret = fi_passive_ep(server->fabric, server->info, &server->listener, NULL)) ||
	    (ret = fi_pep_bind(server->listener, &server->eq->fid, 0)) ||
	    (ret = fi_listen(server->listener)) ||
	    (ret = fi_getname(&server->listener->fid, address.bytes, &address.size)) ||
	    (ret = open_endpoint(client, client->info)) ||
	    (ret = fi_connect(client->ep, address.bytes, NULL, 0)))
		return ret;
	for (int connected = 0; !ret && connected < 2; drive(life, deadline))
		ret = take_event(life, client, &connected) ?: take_event(life, server, &connected);
	return ret;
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
	while ((sent = (int)fi_tsend(sender->ep, sender->bytes, size, NULL, sender->other, tag,
				     sender)) == -FI_EAGAIN)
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
	return pass_message(life, 0, SMALL) ?: pass_message(life, 1, BUFFER_SIZE);
}

/* Whatever failed before, nothing waits on a connection that has ended. */
static void part(struct life *life)
{
	double deadline = now() + life->rank->patience;

	expect_ok(fi_shutdown(life->sides[0].ep, 0));
	for (size_t i = 0; i < ARRAY_SIZE(life->sides); i++) {
		struct side *side = &life->sides[i];

		expect_ok(fi_trecv(side->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, 0, side));
		expect_equal(await_entry(life, side, deadline), -FI_ECANCELED);
	}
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

	int ret = open_objects(&sides[0], self) ?: open_objects(&sides[1], self);

	ret = ret ?: is_connected(self->hints) ? connect_sides(&life) : meet(&life);

	bool met = !ret;

	ret = ret ?: converse(&life);
	if (relieve)
		relieve();
	if (ret)
		expect_cause_named(&life, ret, cause, log_start);
	if (met && relieve && is_connected(self->hints))
		part(&life);
	/* The other side may have yet to hear that the first link has ended. */
	else if (met && relieve && converse(&life))
		expect_ok(converse(&life));
	close_objects(&sides[1]);
	close_objects(&sides[0]);
	return ret;
}
