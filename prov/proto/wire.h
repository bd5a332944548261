/* The protocol's frames. A change here needs a new WEFT_WIRE_VERSION. */
#pragma once

#include "base/limits.h"
#include "link/frame.h"

#include <rdma/fi_rma.h>

enum weft_frame_kind {
	WEFT_SHORT,  /* weft_short_header, any padding, and the whole payload. */
	WEFT_LONG,   /* weft_long_header and the sender's iovecs; a stream of the eager bytes. */
	WEFT_ANSWER, /* weft_answer: a held message has been matched. */
	WEFT_DATA,   /* weft_data_header; a stream of the next bytes of a receive or a read. */
	WEFT_HELP,   /* weft_help and the receiver's iovecs: an invitation to a split copy. */
	WEFT_CANCEL, /* The id of a held send. */
	WEFT_CANCELLED,
	WEFT_CREDIT, /* Bytes, as a uint32_t. */
	WEFT_ACK,    /* The number of further frames that have taken effect, as a uint32_t. */
	WEFT_NAK,    /* Why the next one has not, as a uint32_t weft_denial. */

	/* These start with a weft_access_header and its ranges. */
	WEFT_WRITE, /* Then the payload, as a stream if it is over WEFT_SHORT_LIMIT. */
	WEFT_READ,
	WEFT_ATOMIC,	  /* Then the operands, and the values to compare. */
	WEFT_NOTICE,	  /* The initiator has made this access directly. */
	WEFT_HELP_ACCESS, /* Then as WEFT_HELP. */

	WEFT_REPLY,	  /* weft_reply, then what a short read or a fetching atomic found. */
	WEFT_HEAP_CLOSED, /* Empty. */
	WEFT_PIECE,	  /* weft_piece, then that piece of a relayed message. */
	WEFT_FRAME_KINDS
};
static_assert(WEFT_FRAME_KINDS <= WEFT_FRAME_KIND_LIMIT, "the rest are the links'");

enum weft_frame_flags {
	WEFT_TAGGED = 1,
	WEFT_HAS_DATA = 2,
	WEFT_WANTS_ACK = 4,
	WEFT_HELD = 8,		 /* The sender keeps the rest until it has an answer. */
	WEFT_ENVELOPES_ONLY = 1, /* In a credit: hold every payload that can be held. */
	WEFT_RELAYED = 1,	 /* In WEFT_HELP: send the pieces as frames. */
	WEFT_ECHOED = 2,	 /* That is asked only because the sender has asked the same. */
	WEFT_FETCHES = 1,	 /* In an access: bytes go to the initiator. */
	WEFT_COMPARES = 4,
	WEFT_IS_ATOMIC = 8,
};

#define WEFT_SHORT_LIMIT ((size_t)WEFT_INJECT_SIZE)

/*
 * A longer short payload is padded to start a cache line, which copies a third faster. The padding
 * is a multiple of 8, kept in the frame's upper flags.
 */
#define WEFT_UNPADDED_LIMIT 1024
#define WEFT_MOST_PADDING 56
#define WEFT_PADDING_SHIFT 1

struct weft_short_header {
	uint64_t tag, data;
};

struct weft_long_header {
	uint64_t tag, data, size;
	uint32_t eager, send_id;
	uint32_t context; /* The receive context. */
	uint32_t part_count;
};
static_assert(sizeof(struct weft_long_header) == 40, "with one iovec it fills a cache line");

struct weft_answer {
	uint32_t send_id, receive_id;
	uint64_t end; /* The receiver wants the bytes from the eager ones up to here. */
};

struct weft_data_header {
	uint32_t id, size;
};

struct weft_help {
	uint64_t size, piece;
	uint32_t send_id, generation;
	uint32_t slot, part_count;
};
static_assert(sizeof(struct weft_help) == 32, "peers read this");

#define WEFT_PIECE_LIMIT UINT16_MAX

struct weft_piece {
	uint32_t slot, index;
	uint8_t padding[48]; /* To the end of the frame's first cache line. */
};

struct weft_access_header {
	uint64_t data;
	uint32_t id;
	uint8_t context, range_count, datatype, operation;
};
static_assert(sizeof(struct weft_access_header) + sizeof(struct fi_rma_iov) == 40,
	      "a 16-byte write fits a cache line");
static_assert(sizeof(struct weft_access_header) + WEFT_RANGE_LIMIT * sizeof(struct fi_rma_iov) +
			      2 * WEFT_ATOMIC_LIMIT <=
		      WEFT_FRAME_LIMIT,
	      "any atomic fits a frame");

enum weft_denial {
	WEFT_GRANTED,
	WEFT_WRONG_KEY,
	WEFT_WRONG_RANGE,
	WEFT_WRONG_RIGHT,
	WEFT_DENIALS
};

struct weft_reply {
	uint32_t id, denial;
};

/* Reads and fetches that one side may leave unanswered, which bounds the other's queue. */
#define WEFT_REPLY_LIMIT 1024
