/* Opening and closing a rank's libfabric objects. */
#include "rank.h"

#include "expect.h"
#include "op.h"
#include "sync.h"

#include <string.h>

void rank_init(struct rank *self)
{
	struct fi_info *hints = fi_allocinfo();

	expect(hints);
	hints->caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE | FI_MULTI_RECV;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->av_type = FI_AV_TABLE;
	hints->fabric_attr->prov_name = strdup(PROVIDER_NAME);
	self->hints = hints;
	self->cq_attr.format = FI_CQ_FORMAT_TAGGED;
	self->collect = collect_by_polling;
}

void rank_fini(struct rank *self)
{
	fi_freeinfo(self->hints);
}

static struct fid_cq *open_cq(struct rank *self)
{
	struct fi_cq_attr attr = self->cq_attr;
	struct fid_cq *cq;

	expect_ok(fi_cq_open(self->domain, &attr, &cq, NULL));
	return cq;
}

struct fid_cntr *rank_open_counter(struct rank *self)
{
	struct fi_cntr_attr attr = {.events = FI_CNTR_EVENTS_COMP,
				    .wait_obj = self->cq_attr.wait_obj,
				    .wait_set = self->cq_attr.wait_set};
	struct fid_cntr *counter;

	expect_ok(fi_cntr_open(self->domain, &attr, &counter, NULL));
	return counter;
}

void rank_open_fabric(struct rank *self)
{
	expect_ok(fi_getinfo(API_VERSION, self->node, self->service, self->getinfo_flags,
			     self->hints, &self->info));
	expect_ok(fi_fabric(self->info->fabric_attr, &self->fabric, NULL));
}

void rank_open_domain(struct rank *self)
{
	if (!self->fabric)
		rank_open_fabric(self);
	self->av_attr.type = self->info->domain_attr->av_type;
	expect_ok(fi_domain(self->fabric, self->info, &self->domain, NULL));
	expect_ok(fi_av_open(self->domain, &self->av_attr, &self->av, NULL));
	if (self->info->ep_attr->type == FI_EP_MSG)
		expect_ok(fi_eq_open(self->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC},
				     &self->eq, NULL));
	self->tx_cq = open_cq(self);
	self->rx_cq = self->separate_cqs ? open_cq(self) : self->tx_cq;
	for (size_t i = 0; i < MAX_COUNTERS && self->counted[i]; i++)
		self->counters[i] = rank_open_counter(self);
}

static void bind_endpoint(struct rank *self, struct fid_ep *ep)
{
	expect_ok(fi_ep_bind(ep, self->eq ? &self->eq->fid : &self->av->fid, 0));
	expect_ok(fi_ep_bind(ep, &self->tx_cq->fid, FI_TRANSMIT | self->cq_bind_flags));
	expect_ok(fi_ep_bind(ep, &self->rx_cq->fid, FI_RECV | self->cq_bind_flags));
	for (size_t i = 0; i < MAX_COUNTERS && self->counted[i]; i++)
		expect_ok(fi_ep_bind(ep, &self->counters[i]->fid, self->counted[i]));
}

struct fid_ep *rank_bound_endpoint(struct rank *self)
{
	struct fid_ep *ep;

	expect_ok(fi_endpoint(self->domain, self->info, &ep, NULL));
	bind_endpoint(self, ep);
	return ep;
}

int rank_try_endpoint(struct rank *self, struct fid_ep **ep)
{
	int status = fi_endpoint(self->domain, self->info, ep, NULL);

	if (status)
		return status;
	bind_endpoint(self, *ep);
	status = fi_enable(*ep);
	if (status)
		expect_ok(fi_close(&(*ep)->fid));
	return status;
}

struct fid_ep *rank_enabled_endpoint(struct rank *self)
{
	struct fid_ep *ep;

	expect_ok(rank_try_endpoint(self, &ep));
	return ep;
}

void rank_publish(struct rank *self, struct fid_ep *ep)
{
	struct address address = address_of(ep);
	struct address_text text = address_text(&address);

	expect_that(strcmp(text.host, self->config->host) == 0, "the endpoint is on %s", text.host);
	self->board->ranks[self->id].address = address;
}

void rank_open(struct rank *self)
{
	rank_open_domain(self);
	self->ep = rank_enabled_endpoint(self);
	rank_publish(self, self->ep);
}

fi_addr_t rank_insert(struct rank *self, const struct address *address)
{
	fi_addr_t inserted;

	expect_equal(fi_av_insert(self->av, address->bytes, 1, &inserted, 0, NULL), 1);
	return inserted;
}

void rank_meet(struct rank *self)
{
	barrier_idle(self);
	for (int rank = 0; rank < self->count; rank++)
		expect_equal(rank_insert(self, published_address(self, rank)), rank);
	barrier_idle(self);
}

void rank_join(struct rank *self)
{
	rank_open(self);
	rank_meet(self);
}

void rank_close(struct rank *self)
{
	if (self->ep)
		expect_ok(fi_close(&self->ep->fid));
	for (size_t i = 0; i < MAX_COUNTERS && self->counted[i]; i++)
		expect_ok(fi_close(&self->counters[i]->fid));
	if (self->separate_cqs)
		expect_ok(fi_close(&self->rx_cq->fid));
	expect_ok(fi_close(&self->tx_cq->fid));
	expect_ok(fi_close(&self->av->fid));
	expect_ok(fi_close(&self->domain->fid));
	if (self->eq)
		expect_ok(fi_close(&self->eq->fid));
	if (self->cq_attr.wait_set)
		expect_ok(fi_close(&self->cq_attr.wait_set->fid));
	expect_ok(fi_close(&self->fabric->fid));
	fi_freeinfo(self->info);
	free_ops(self);
	self->ep = NULL;
	self->eq = NULL;
	self->fabric = NULL;
}

void rank_leave(struct rank *self)
{
	finish_all(self);
	barrier(self);
	expect_no_entry(self->tx_cq);
	expect_no_entry(self->rx_cq);
	/* A peer that closed now could fail the receives that this rank has abandoned. */
	barrier_idle(self);
	rank_close(self);
}
