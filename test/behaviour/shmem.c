/* The sequence of calls by which Sandia OpenSHMEM starts, communicates and ends. */
#include "harness/harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HEAP_SIZE (512 * MIB)
#define DATA_KEY 0
#define HEAP_KEY 1
#define PUT_SIZE (100 * KIB)

/* Stands for the program's data segment, whose registration starts at an odd address. */
static struct {
	uint8_t before[8];
	_Atomic uint64_t arrivals;
	_Atomic uint64_t tickets;
	uint64_t greeting;
} data;

#define DATA_START (data.before + 1)
#define DATA_OFFSET(member) ((uint8_t *)&data.member - DATA_START)

struct context {
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fid_cntr *puts, *gets;
	uint64_t puts_issued, gets_issued;
};

struct pe {
	struct rank *rank;
	struct context main; /* its endpoint is also the one that peers know */
	struct context extra;
	struct fid_cntr *landed;
	struct fid_mr *regions[2];
	uint8_t *heap;
};

static void ask_as_shmem(struct rank *self)
{
	struct fi_domain_attr domain = {.data_progress = FI_PROGRESS_AUTO,
					.resource_mgmt = FI_RM_ENABLED,
					.threading = FI_THREAD_DOMAIN,
					.mr_key_size = 1};
	struct fi_tx_attr tx = {.op_flags = FI_DELIVERY_COMPLETE, .inject_size = 16};
	struct fi_info hints = {.caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT,
				.domain_attr = &domain,
				.tx_attr = &tx,
				.ep_attr = &(struct fi_ep_attr){.type = FI_EP_RDM},
				.fabric_attr =
					&(struct fi_fabric_attr){.prov_name = PROVIDER_NAME}};

	expect_ok(fi_getinfo(FI_VERSION(1, 5), NULL, NULL, 0, &hints, &self->info));
	expect_equal(self->info->mode, 0);
	expect_equal(self->info->domain_attr->mr_mode, 0);
	expect_equal(self->info->domain_attr->data_progress, FI_PROGRESS_AUTO);
	self->info->domain_attr->mr_key_size = 0;
	expect_ok(fi_fabric(self->info->fabric_attr, &self->fabric, NULL));
	expect_ok(fi_domain(self->fabric, self->info, &self->domain, NULL));
	expect_ok(fi_av_open(self->domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &self->av,
			     NULL));
	self->cq_attr.wait_obj = FI_WAIT_UNSPEC;
}

static void bind_counters(struct context *context)
{
	expect_ok(fi_ep_bind(context->ep, &context->puts->fid, FI_WRITE));
	expect_ok(fi_ep_bind(context->ep, &context->gets->fid, FI_READ));
}

/* The main context gets its counters only after it is enabled. */
static struct context open_context(struct rank *self, bool is_main)
{
	struct context context = {.puts = rank_open_counter(self), .gets = rank_open_counter(self)};
	struct fi_cq_attr cq_attr = {.format =
					     is_main ? FI_CQ_FORMAT_UNSPEC : FI_CQ_FORMAT_CONTEXT};

	self->info->caps = FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE | FI_RECV |
			   (is_main ? REMOTE_ACCESS | FI_RMA_EVENT : 0);
	self->info->tx_attr->caps = FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE;
	self->info->rx_attr->caps = self->info->caps & ~(FI_READ | FI_WRITE);
	expect_ok(fi_endpoint(self->domain, self->info, &context.ep, NULL));
	expect_ok(fi_cq_open(self->domain, &cq_attr, &context.cq, NULL));
	expect_ok(fi_ep_bind(context.ep, &self->av->fid, 0));
	expect_ok(fi_ep_bind(context.ep, &context.cq->fid,
			     FI_SELECTIVE_COMPLETION | FI_TRANSMIT | FI_RECV));
	if (!is_main)
		bind_counters(&context);
	expect_ok(fi_enable(context.ep));
	if (is_main)
		bind_counters(&context);
	return context;
}

static void expose(struct pe *pe, uint8_t *start, size_t size, uint64_t key)
{
	expect_ok(fi_mr_reg(pe->rank->domain, start, size, REMOTE_ACCESS, 0, key, FI_RMA_EVENT,
			    &pe->regions[key], NULL));
	expect_ok(fi_mr_bind(pe->regions[key], &pe->landed->fid, FI_REMOTE_WRITE));
	expect_ok(fi_mr_enable(pe->regions[key]));
}

static void insert_everyone(struct rank *self)
{
	size_t size = published_address(self, 0)->size;
	uint8_t *all = allocate(self->count, size);

	for (int rank = 0; rank < self->count; rank++)
		memcpy(all + rank * size, published_address(self, rank)->bytes, size);
	expect_equal(fi_av_insert(self->av, all, self->count, NULL, 0, NULL), self->count);
	free(all);
}

static void start(struct pe *pe)
{
	struct rank *self = pe->rank;
	size_t most;

	ask_as_shmem(self);
	pe->main = open_context(self, true);
	pe->landed = rank_open_counter(self);
	pe->heap =
		mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	expect(pe->heap != MAP_FAILED);
	expose(pe, pe->heap, HEAP_SIZE, HEAP_KEY);
	expose(pe, DATA_START, sizeof(data) - 1, DATA_KEY);
	rank_publish(self, pe->main.ep);
	barrier_idle(self);
	insert_everyone(self);
	expect_ok(fi_compare_atomicvalid(pe->main.ep, FI_INT32, FI_MSWAP, &most));
	expect_ok(fi_fetch_atomicvalid(pe->main.ep, FI_DOUBLE, FI_ATOMIC_WRITE, &most));
	pe->extra = open_context(self, false);
	self->tx_cq = pe->main.cq;
}

static void quiet(struct context *context)
{
	expect_ok(fi_cntr_wait(context->puts, context->puts_issued, -1));
	expect_ok(fi_cntr_wait(context->gets, context->gets_issued, -1));
	expect_equal(fi_cntr_read(context->puts), context->puts_issued);
	expect_equal(fi_cntr_read(context->gets), context->gets_issued);
}

/* As shmem_barrier_all: waits either on the counter of landed writes, or on memory alone. */
static void barrier_all(struct pe *pe, struct context *context, uint64_t round)
{
	struct rank *self = pe->rank;
	uint64_t goal = round * self->count;

	quiet(context);
	for (int rank = 0; rank < self->count; rank++, context->puts_issued++)
		expect_posted(self,
			      fi_inject_atomic(context->ep, &(uint64_t){1}, 1, rank,
					       DATA_OFFSET(arrivals), DATA_KEY, FI_UINT64, FI_SUM));
	while (round % 2 && data.arrivals < goal)
		relax();
	for (uint64_t seen; seen = fi_cntr_read(pe->landed), data.arrivals < goal;)
		expect_ok(fi_cntr_wait(pe->landed, seen + 1, -1));
}

static void communicate(struct pe *pe, struct context *context, uint64_t round)
{
	struct rank *self = pe->rank;
	fi_addr_t next = (self->id + 1) % self->count;
	size_t offset = HEAP_SIZE - round * PUT_SIZE;
	uint8_t *buffer = allocate(PUT_SIZE, 1);
	uint64_t one = 1, ticket;

	pattern_fill(buffer, PUT_SIZE, round, 0);
	expect_posted(self,
		      fi_write(context->ep, buffer, PUT_SIZE, NULL, next, offset, HEAP_KEY, NULL));
	expect_posted(self, fi_inject_write(context->ep, &round, sizeof(round), next,
					    DATA_OFFSET(greeting), DATA_KEY));
	context->puts_issued += 2;
	barrier_all(pe, context, 2 * round - 1);
	expect_equal(data.greeting, round);
	expect(pattern_matches(pe->heap + offset, PUT_SIZE, round, 0));

	memset(buffer, 0, PUT_SIZE);
	expect_posted(self,
		      fi_read(context->ep, buffer, PUT_SIZE, NULL, next, offset, HEAP_KEY, NULL));
	expect_posted(self,
		      fi_fetch_atomic(context->ep, &one, 1, NULL, &ticket, NULL, 0,
				      DATA_OFFSET(tickets), DATA_KEY, FI_UINT64, FI_SUM, NULL));
	context->gets_issued += 2;
	barrier_all(pe, context, 2 * round);
	expect(pattern_matches(buffer, PUT_SIZE, round, 0));
	expect_equal(ticket / self->count, round - 1);
	free(buffer);
}

static void close_context(struct context *context)
{
	struct fi_cq_tagged_entry entry;

	expect_equal(fi_cq_read(context->cq, &entry, 1), -FI_EAGAIN);
	expect_ok(fi_close(&context->ep->fid));
	expect_ok(fi_close(&context->puts->fid));
	expect_ok(fi_close(&context->gets->fid));
	expect_ok(fi_close(&context->cq->fid));
}

static void end(struct pe *pe)
{
	struct rank *self = pe->rank;

	quiet(&pe->main);
	quiet(&pe->extra);
	barrier_idle(self);
	close_context(&pe->extra);
	expect_ok(fi_close(&pe->regions[HEAP_KEY]->fid));
	expect_ok(fi_close(&pe->regions[DATA_KEY]->fid));
	close_context(&pe->main);
	expect_ok(fi_close(&pe->landed->fid));
	expect_ok(fi_close(&self->av->fid));
	expect_ok(fi_close(&self->domain->fid));
	expect_ok(fi_close(&self->fabric->fid));
	fi_freeinfo(self->info);
	expect_ok(munmap(pe->heap, HEAP_SIZE));
}

JOB_TEST(shmem_starts_communicates_and_ends, .ranks = 3, .unopened = true)
{
	struct pe pe = {.rank = self};

	start(&pe);
	for (uint64_t round = 1; round <= 10; round++)
		communicate(&pe, round % 2 ? &pe.main : &pe.extra, round);
	end(&pe);
}
