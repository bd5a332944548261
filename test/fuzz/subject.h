/* The endpoint that takes the input. It lives through the whole run, on loopback. */
#pragma once

#include "fuzz.h"
#include "proto/conn.h"

#include <rdma/fi_tagged.h>

#define REGION_SIZE (16 * WEFT_KIB)

/* Its AV holds itself, and a secret address whose sockets are the targets' to answer. */
enum {
	ITSELF,
	OPPONENT
};

extern struct subject {
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct weft_station *station;
	struct weft_address opponent;
	int opponent_listener;
} subject;

/* The context of an operation. */
struct ticket {
	bool pending;
	bool many; /* A multi-receive buffer. */
	int error;
};

void subject_open(void);
struct ticket *ticket_for(struct ticket *ticket);
/* Polls until there is nothing to do. Each entry must end a pending ticket, or be an access's. */
void subject_poll(void);
void subject_await(const struct ticket *ticket);
/* Waits for every link but its own to close, and checks that it works and has kept nothing. */
void subject_recover(void);
