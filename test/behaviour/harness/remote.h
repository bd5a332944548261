/* Memory regions that ranks share, and reads and writes of them. */
#pragma once

#include "op.h"

#define INITIATOR SENDER
#define TARGET RECEIVER
#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)

struct region {
	/* A test may set these before sharing; size is required. */
	size_t size;
	size_t pieces;	 /* 0 for one */
	uint64_t access; /* 0 for REMOTE_ACCESS */
	uint64_t key;
	struct fid_cntr *counter; /* counts remote writes */

	struct fi_rma_iov window; /* in every rank: how peers address it */
	/* In the owner alone. */
	struct payload payload;
	struct fid_mr *mr;
};

/* Asks for RMA and atomics, with delivery-complete as the default level. For struct job. */
void want_rma(struct rank *self);
/* The same with FI_PROGRESS_AUTO. */
void want_auto_rma(struct rank *self);

/* All ranks call these together. The memory starts blank, and is the TARGET's. */
struct region share_region(struct rank *self, struct region region);
void drop_region(struct rank *self, struct region *region);
/* For memory that the TARGET has registered by itself. */
struct fi_rma_iov share_window(struct rank *self, struct fid_mr *mr, const uint8_t *start,
			       size_t size);

/* These do nothing save in the owner. A read that has the same id will find what the fill put. */
void fill_region(struct region *region, uint64_t id);
/* The region holds this write and is otherwise blank; then it is blanked. */
void expect_written(struct region *region, struct message write);
/* The same, driving progress until it is so. */
void await_written(struct rank *self, struct region *region, struct message write);

/* To the TARGET. */
struct op *post_write(struct rank *self, struct message message);
struct op *post_read(struct rank *self, struct message message);
ssize_t call_rma(struct op *op, const struct iovec *iov, size_t count);

/* Drives progress until the counter reaches the value, which it must not pass. */
void await_count(struct rank *self, struct fid_cntr *counter, uint64_t value);
