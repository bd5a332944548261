/*
 * One life of a worker. An operation may fail only if its peer's life has ended or has not yet
 * answered; whatever succeeds must have the right bytes; and everything ends, once.
 */
#include "churn.h"

#include <stdlib.h>

#define SENDS 3
#define RECEIVES 4
/* Beyond what any link sends unasked. */
#define LARGEST (300 * KIB)
#define KEY 7
#define LIFE_SHIFT 32

union label {
	struct {
		uint64_t number : 32, life : 24, slot : 4;
	};
	uint64_t tag;
};

/* Each slot has its own in every worker's region. */
struct plot {
	uint64_t counter; /* It starts with its owner's life in the upper half. */
	uint8_t bytes[LARGEST];
};

struct pending {
	struct op *op;
	unsigned life; /* The peer's, if it was up when this was posted; else 0. */
	bool must_succeed;
	double deadline;
};

/* Accesses go round: a write, a read of the same bytes, and a fetching increment. */
enum step {
	WRITE,
	READ_BACK,
	INCREMENT,
	STEPS
};

struct contact {
	struct pending sends[SENDS], access;
	enum step step;
	struct message written;
	unsigned written_life, counted_life;
	uint64_t fetched, next_count;
	uint32_t sent;
	union label heard;
};

struct worker {
	struct rank *rank;
	struct churn *churn;
	int slot;
	unsigned life;
	uint64_t random;
	struct contact contacts[SLOTS];
	struct op *receives[RECEIVES];
	size_t oldest;
};

static size_t size_for(uint64_t seed)
{
	static const size_t limits[] = {64, 4 * KIB, 64 * KIB, LARGEST, LARGEST};

	seed *= 0x9e3779b97f4a7c15;
	return 1 + random_below(&seed, limits[random_below(&seed, ARRAY_SIZE(limits))]);
}

static struct message message_for(union label label)
{
	return MESSAGE(.tag = label.tag, .size = size_for(label.tag));
}

static bool are_twins(const struct worker *worker, int slot)
{
	return worker->slot < SURVIVORS && slot < SURVIVORS;
}

static struct pending foresee(const struct worker *worker, int slot)
{
	const struct slot *peer = &worker->churn->slots[slot];
	unsigned life = peer->life;

	if (peer->ready_life != life)
		life = 0;
	return (struct pending){
		.life = life,
		.must_succeed = life && (slot < SURVIVORS ||
					 worker->churn->slots[worker->slot].reached[slot] == life),
		.deadline = now() + worker->rank->patience};
}

static bool try_post(struct pending *pending, struct op *op, ssize_t status)
{
	expect_op(op, status == 0 || status == -FI_EAGAIN, "was refused with %zd", status);
	if (status)
		payload_fini(&abandon(op)->payload);
	else
		pending->op = op;
	return status == 0;
}

static void start_send(struct worker *worker, int slot, struct pending *pending)
{
	static const uint64_t levels[] = {FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE,
					  FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE};
	struct contact *contact = &worker->contacts[slot];
	struct message message = message_for((union label){
		.number = contact->sent + 1, .life = worker->life, .slot = worker->slot});

	message.flags = FI_COMPLETION | levels[random_below(&worker->random, ARRAY_SIZE(levels))];
	message.pieces = 1 + random_below(&worker->random, 3);
	*pending = foresee(worker, slot);

	struct op *op = op_create(worker->rank, FI_SEND, slot, message);

	contact->sent += try_post(pending, op, op_try_post(op));
	if (are_twins(worker, slot))
		worker->churn->slots[worker->slot].messages_to_twin = contact->sent;
}

static void start_access(struct worker *worker, int slot)
{
	static const uint64_t one = 1;
	struct contact *contact = &worker->contacts[slot];
	size_t plot = worker->slot * sizeof(struct plot);
	struct op *op;
	ssize_t status;

	contact->access = foresee(worker, slot);
	if (contact->step == WRITE) {
		uint64_t id = random_below(&worker->random, UINT32_MAX);

		contact->written = MESSAGE(.id = id, .size = size_for(id), .window.key = KEY,
					   .offset = plot + offsetof(struct plot, bytes));
	}
	if (contact->step == INCREMENT) {
		op = op_create(worker->rank, FI_READ, slot, MESSAGE());
		op->kind = FI_ATOMIC;
		status = fi_fetch_atomic(worker->rank->ep, &one, 1, NULL, &contact->fetched, NULL,
					 slot, plot, KEY, FI_UINT64, FI_SUM, op);
	} else {
		op = op_create(worker->rank, contact->step == WRITE ? FI_WRITE : FI_READ, slot,
			       contact->written);
		status = op_try_post(op);
	}
	try_post(&contact->access, op, status);
}

/* For an operation that has ended: the life that surely carried it out, or 0. */
static unsigned judge(struct worker *worker, int slot, struct pending *pending)
{
	struct op *op = pending->op;
	const struct slot *peer = &worker->churn->slots[slot];
	bool same_life = pending->life == peer->life;

	pending->op = NULL;
	if (op->completion.entry.err) {
		expect_op(op, !(pending->must_succeed && same_life),
			  "of slot %d failed though its peer lives: %s", worker->slot,
			  op->completion.cause);
		expect_peer_error(op, &peer->address);
		worker->churn->failed++;
		return 0;
	}
	worker->churn->succeeded++;
	return same_life ? pending->life : 0;
}

static bool has_ended(const struct pending *pending)
{
	if (pending->op)
		expect_op(pending->op, pending->op->ended || now() < pending->deadline,
			  "to slot %d never ended", (int)pending->op->peer);
	return pending->op && pending->op->ended;
}

static void end_access(struct worker *worker, int slot)
{
	struct contact *contact = &worker->contacts[slot];
	struct op *op = contact->access.op;
	unsigned life = judge(worker, slot, &contact->access);

	/* Until its death is noticed, the last life's heap still takes accesses. */
	if (life && contact->step == INCREMENT && contact->fetched >> LIFE_SHIFT == life)
		worker->churn->slots[worker->slot].reached[slot] = life;
	else if (!contact->access.must_succeed)
		life = 0;
	if (contact->step == WRITE)
		contact->written_life = life;
	if (contact->step == READ_BACK && life && life == contact->written_life)
		expect_bytes(op, contact->written);
	if (contact->step == INCREMENT) {
		expect(!life || contact->fetched >> LIFE_SHIFT == life);
		if (life && life == contact->counted_life)
			expect_equal(contact->fetched, contact->next_count);
		contact->counted_life = life;
		contact->next_count = contact->fetched + 1;
	}
	if (!op->settled)
		expect_error(op, 0);
	contact->step = (contact->step + 1) % STEPS;
}

/* True while anything is pending. */
static bool tend(struct worker *worker, int slot, bool may_post)
{
	struct contact *contact = &worker->contacts[slot];
	bool busy = false;

	may_post &= slot >= SURVIVORS || worker->churn->slots[slot].ready_life;
	for (struct pending *send = contact->sends; send < contact->sends + SENDS; send++) {
		struct op *op = send->op;

		if (has_ended(send)) {
			judge(worker, slot, send);
			finish(op);
		}
		if (!send->op && may_post)
			start_send(worker, slot, send);
		busy |= !!send->op;
	}
	if (has_ended(&contact->access))
		end_access(worker, slot);
	if (!contact->access.op && may_post)
		start_access(worker, slot);
	return busy || contact->access.op;
}

static void check_receive(struct worker *worker, struct op *op)
{
	union label label = {.tag = op->completion.entry.tag};

	expect_op(op, label.slot < SLOTS, "has a tag that nobody sent");

	const struct slot *sender = &worker->churn->slots[label.slot];
	union label *heard = &worker->contacts[label.slot].heard;

	if (op->completion.entry.err) {
		expect_op(op, label.life != sender->life, "failed though its sender lives: %s",
			  op->completion.cause);
		expect_peer_error(op, &sender->address);
		return;
	}
	expect_equal(op->completion.source, label.slot);
	expect_message(op, message_for(label));
	if (are_twins(worker, label.slot))
		expect_equal(label.number, heard->number + 1);
	else if (label.life == heard->life)
		expect(label.number > heard->number);
	*heard = label;
}

static void renew_receives(struct worker *worker)
{
	for (;; worker->oldest++) {
		struct op **op = &worker->receives[worker->oldest % RECEIVES];

		if (*op && !(*op)->ended)
			return;
		if (*op)
			check_receive(worker, *op);
		*op = post_receive(worker->rank, ANY_SOURCE,
				   MESSAGE(.size = LARGEST, .ignore = ANY_TAG));
	}
}

/* An entry for one of these would now be a use after free. */
static void free_settled(struct rank *self)
{
	struct op *kept = NULL;

	for (struct op *op = self->ops, *next; op; op = next) {
		next = op->next;
		if (op->settled) {
			free(op);
		} else {
			op->next = kept;
			kept = op;
		}
	}
	self->ops = kept;
}

static void collect(struct rank *self)
{
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;

	if (collect_from(self->tx_cq))
		return;
	if (self->cq_attr.wait_obj == FI_WAIT_NONE)
		relax();
	else if (fi_cq_sreadfrom(self->tx_cq, &entry, 1, &source, NULL, 5) == 1)
		record_entry(&entry, source);
}

static void take_turn(struct worker *worker)
{
	struct slot *own = &worker->churn->slots[worker->slot];
	bool ending = worker->churn->ending, busy = false;

	for (int slot = 0; slot < SLOTS; slot++)
		if (slot != worker->slot)
			busy |= tend(worker, slot, !ending);
	renew_receives(worker);
	free_settled(worker->rank);
	collect(worker->rank);
	if (!ending || busy || worker->slot >= SURVIVORS)
		return;

	int twin = 1 - worker->slot;

	own->quiet = true;
	own->finished =
		worker->churn->slots[twin].quiet &&
		worker->churn->slots[twin].messages_to_twin == worker->contacts[twin].heard.number;
}

void churn_work(struct rank *self, struct churn *churn, int slot, unsigned life, uint64_t seed)
{
	struct worker worker = {self, churn, slot, life, .random = seed};
	struct fi_weft_heap *heap;
	struct slot *own = &churn->slots[slot];
	struct fid_mr *mr;

	(random_below(&worker.random, 3) ? want_rma : want_auto_rma)(self);
	self->cq_attr.wait_obj = random_below(&worker.random, 4) ? FI_WAIT_UNSPEC : FI_WAIT_NONE;
	rank_open_domain(self);

	struct plot *plots = allocate_in(random_below(&worker.random, 3) ? NULL : self->domain,
					 SLOTS * sizeof(*plots), &heap);

	expect_ok(fi_mr_reg(self->domain, plots, SLOTS * sizeof(*plots), REMOTE_ACCESS, 0, KEY, 0,
			    &mr, NULL));
	for (int peer = 0; peer < SLOTS; peer++) {
		expect_equal(rank_insert(self, &churn->slots[peer].address), peer);
		own->reached[peer] = 0;
		plots[peer].counter = (uint64_t)life << LIFE_SHIFT;
	}
	open_endpoint_at(self, &own->address, life % CLAIMS);
	own->ready_life = life;
	while (own->life == life)
		take_turn(&worker);

	expect_ok(fi_close(&self->ep->fid));
	self->ep = NULL;
	expect_ok(fi_close(&mr->fid));
	free_in(heap, plots);
	rank_close(self);
}
