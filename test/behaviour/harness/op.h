/* Operations: posted with a buffer of their own, and checked against the entry that ends them. An
 * operation that ends twice, or ends after it was abandoned, fails the test. */
#pragma once

#include "expect.h"
#include "payload.h"
#include "rank.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
/* On every link, the first travels at once and the second waits for its receive. */
#define SMALL ((size_t)61)
#define LARGE (MIB + 13)

#define ANY_SOURCE FI_ADDR_UNSPEC

/* Receives use the nearest call: an inject is received by fi_recv or fi_trecv. */
enum call {
	CALL_PLAIN,  /* fi_send, or fi_senddata with data; fi_sendmsg with flags */
	CALL_VECTOR, /* fi_sendv */
	CALL_MSG,    /* fi_sendmsg */
	CALL_INJECT  /* fi_inject, or fi_injectdata with data */
};

struct message {
	int line;
	size_t size;
	uint64_t tag;
	uint64_t id;   /* with the tag, decides the bytes */
	uint64_t data; /* CQ data; 0 for none */
	bool untagged;

	/* Where a read or write goes. */
	struct fi_rma_iov window;
	size_t offset;
	size_t remote_pieces; /* 0 for one */

	/* How it is posted. */
	enum call call;
	uint64_t flags;
	uint64_t ignore;
	size_t pieces;	   /* 0 for one */
	bool in_heap;	   /* where its buffer is */
	struct fid_ep *ep; /* NULL for the rank's own */
};

#define MESSAGE(...) ((struct message){.line = __LINE__, __VA_ARGS__})

struct completion {
	struct fi_cq_err_entry entry; /* err is 0 on success */
	fi_addr_t source;
	char cause[200]; /* from fi_cq_strerror */
};

struct op {
	struct fi_context2 context; /* first, so that an entry's op_context is the operation */
	struct op *next;
	struct rank *rank;
	uint64_t direction; /* FI_SEND, FI_RECV, FI_WRITE or FI_READ */
	uint64_t kind;	    /* FI_MSG, FI_TAGGED, FI_RMA or FI_ATOMIC */
	fi_addr_t peer;
	struct message message;
	struct payload payload;
	struct completion completion;
	atomic_bool ended;
	atomic_bool settled; /* checked, or abandoned */
};

#define expect_op(op, condition, ...) \
	((condition) ? (void)0 : fail_op_at(__FILE__, __LINE__, op, __VA_ARGS__))

_Noreturn void fail_op_at(const char *file, int line, const struct op *op, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* Posting (post.c). post_* retry on -FI_EAGAIN. The buffer of an inject is blanked on return. */
struct op *post_send(struct rank *self, fi_addr_t to, struct message message);
struct op *post_receive(struct rank *self, fi_addr_t from, struct message message);
/* A peek, with FI_CLAIM or FI_DISCARD among the flags if wanted. */
struct op *post_peek(struct rank *self, fi_addr_t from, uint64_t tag, uint64_t ignore,
		     uint64_t flags);
/* The same in steps, for tests that expect a refusal or use a context twice. */
struct op *op_create(struct rank *self, uint64_t direction, fi_addr_t peer, struct message message);
ssize_t op_try_post(struct op *op);
struct op *op_post(struct op *op);
/* The post itself must fail with this error. */
void expect_refusal(struct rank *self, uint64_t direction, fi_addr_t peer, struct message message,
		    int error);
uint64_t message_seed(const struct message *message);
void free_ops(struct rank *self);

/* Uses the context of a peek that has claimed a message again, to receive or discard it. */
struct op *post_claim(struct op *peek, size_t size, uint64_t flags);

/* Reading CQs (collect.c). */
bool try_completion(struct fid_cq *cq, struct completion *completion);
struct completion next_completion(struct rank *self, struct fid_cq *cq);
void expect_no_entry(struct fid_cq *cq);
/* These hand entries to their operations. The first returns whether there were any. */
bool collect_from(struct fid_cq *cq);
void collect_by_polling(struct rank *self);
void collect_by_sread(struct rank *self);
void record_entry(const struct fi_cq_tagged_entry *entry, fi_addr_t source);

/* Checking (verify.c). All but the last three wait for the operation to end. */
const struct completion *await_end(struct op *op);
/* It succeeded; a receive holds exactly the message that it was posted with. */
void finish(struct op *op);
void finish_all(struct rank *self);
/* The receive holds this message, or as much as fits and then FI_ETRUNC. */
void expect_message(struct op *op, struct message sent);
/* The peek describes this message. */
void expect_envelope(struct op *op, struct message sent);
void expect_error(struct op *op, int error);
/* It failed, and fi_cq_strerror names this peer. */
void expect_peer_error(struct op *op, const struct address *peer);
/* Cancels it, and expects FI_ECANCELED. */
void cancel(struct op *op);
void expect_pending(struct op *op);
void expect_bytes(const struct op *op, struct message sent);
/* No entry for it may be collected from now on. */
struct op *abandon(struct op *op);
