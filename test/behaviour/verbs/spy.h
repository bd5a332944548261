/* Stands between the provider and libibverbs, to watch a real device and to make it misbehave. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

struct damage {
	size_t offset; /* of a byte to set */
	uint8_t value;
	uint32_t length; /* to cut the message to, or 0 */
};

extern struct spy {
	/* A test may set these before its rank opens. */
	bool feeble;	  /* short queues and no inline data */
	bool windowless;  /* no memory windows */
	bool misaddress;  /* packets go to a queue pair that does not exist */
	bool watch_posts; /* fills in the last group; for one thread only */
	/* With watch_posts: alters the next message that has a payload, and is then cleared. */
	const struct damage *_Atomic damage;

	struct ibv_qp *first_pair;
	struct ibv_qp_attr path; /* of the latest pair that was connected */
	unsigned remote_registrations;

	unsigned posts, signalled_posts, reads;
	struct ibv_sge read_into;
	struct ibv_send_wr read; /* the latest */
} spy;

/* Posts the latest read again. */
void spy_repeat_read(void);
/* The next message to arrive makes the device report that the first pair has failed. */
void spy_raise_fatal_event(void);
