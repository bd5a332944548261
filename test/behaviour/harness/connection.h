/* Connections between FI_EP_MSG endpoints: the CLIENT dials the SERVER. */
#pragma once

#include "rank.h"

#include <rdma/fi_cm.h>

#define CLIENT SENDER
#define SERVER RECEIVER
#define CM_DATA_ROOM 512

struct cm_data {
	size_t size;
	uint8_t bytes[CM_DATA_ROOM];
};

/* So many bytes of the pattern that starts at the seed. */
struct cm_data cm_data(size_t size, uint64_t seed);
#define NO_CM_DATA cm_data(0, 0)

/* Asks for FI_EP_MSG with RMA, for a job that is unopened. */
void want_connections(struct rank *self);

/* All ranks together: each opens its domain. The SERVER gets a passive endpoint that listens. */
struct fid_pep *start_server(struct rank *self);
void stop_server(struct fid_pep *pep);
/* An endpoint that has dialed the SERVER. */
struct fid_ep *dial_server(struct rank *self, struct cm_data data);
/* The caller frees the info. */
struct fi_info *await_request(struct rank *self, struct fid_pep *pep, struct cm_data data);
/* Enabled and not yet accepted. */
struct fid_ep *endpoint_for(struct rank *self, struct fi_info *request);
/* Accepts the next request, and waits until it is connected. */
struct fid_ep *accept_next(struct rank *self, struct fid_pep *pep);
/* In a job of two: self->ep is connected to the other's, and nothing listens any more. */
void connect_pair(struct rank *self);

/* The next event must be this one. */
void await_event(struct rank *self, uint32_t type, struct fid_ep *ep, struct cm_data data);
void await_failure(struct rank *self, struct fid_ep *ep, int error, struct cm_data data);
void expect_no_event(struct rank *self);
