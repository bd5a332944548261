/* One process of a job, and the libfabric objects that it holds. */
#pragma once

#include "board.h"
#include "link_config.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#define PROVIDER_NAME "weft"
#define API_VERSION FI_VERSION(1, 17)

#define MAX_COUNTERS 6

/* The usual roles. A rank's number is also its fi_addr_t in every rank that has joined. */
enum {
	SENDER,
	RECEIVER,
	BYSTANDER
};

struct rank {
	int id;
	int count;
	const struct link_config *config;
	struct board *board;
	unsigned patience;

	/* A test may edit these before the rank opens. */
	struct fi_info *hints;
	const char *node;
	const char *service;
	uint64_t getinfo_flags;
	struct fi_av_attr av_attr;
	struct fi_cq_attr cq_attr; /* closing the rank closes its wait set */
	uint64_t cq_bind_flags;
	bool separate_cqs;
	bool heaps;			/* the regions and words that it shares are in heaps */
	uint64_t counted[MAX_COUNTERS]; /* what each counter is bound to; 0 for no counter */
	/* How a wait for an operation gets completions; collect_by_polling at first. */
	void (*collect)(struct rank *self);

	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_eq *eq; /* for FI_EP_MSG, which does not use the AV */
	struct fid_cq *tx_cq;
	struct fid_cq *rx_cq;			 /* the same, unless separate_cqs */
	struct fid_cntr *counters[MAX_COUNTERS]; /* they wait as the CQs do */
	struct fid_ep *ep;

	struct op *_Atomic ops; /* all since the rank opened, newest first */
	unsigned notices_taken[MAX_RANKS];
};

void rank_init(struct rank *self);
void rank_fini(struct rank *self);

/* Together with all other ranks: opens, and inserts every rank's address in order. */
void rank_join(struct rank *self);
/* Together with all other ranks: finishes every operation, sees that no entry is left, closes. */
void rank_leave(struct rank *self);

/* The steps of joining and leaving, for tests that vary them. */
void rank_open_fabric(struct rank *self);
void rank_open_domain(struct rank *self); /* all but the endpoint, and the fabric if need be */
int rank_try_endpoint(struct rank *self, struct fid_ep **ep);
struct fid_ep *rank_bound_endpoint(struct rank *self); /* not yet enabled */
struct fid_ep *rank_enabled_endpoint(struct rank *self);
struct fid_cntr *rank_open_counter(struct rank *self);
void rank_open(struct rank *self);
void rank_publish(struct rank *self, struct fid_ep *ep);
void rank_meet(struct rank *self); /* together: inserts all that was published */
fi_addr_t rank_insert(struct rank *self, const struct address *address);
void rank_close(struct rank *self);

static inline const struct address *published_address(const struct rank *self, int rank)
{
	return &self->board->ranks[rank].address;
}

/* In a job of two. */
static inline int other_rank(const struct rank *self)
{
	return 1 - self->id;
}
