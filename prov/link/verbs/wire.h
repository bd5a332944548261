/*
 * A message on a queue pair: a header, bytes as a TCP link would carry them, and perhaps an offer.
 * A frame lies within one message; a stream may span many.
 */
#pragma once

#include "base/compiler.h"

#include <assert.h>
#include <stdint.h>

#define WEFT_VERBS_MESSAGE_LIMIT (16 * WEFT_KIB + 256)
/* Messages with bytes or an offer that may be unread at once. Bare headers are not counted. */
#define WEFT_VERBS_CREDITS 64

enum weft_verbs_flags {
	WEFT_VERBS_OFFERS = 1,
	WEFT_VERBS_ANSWERS = 2, /* Such a message also invalidates the offer's key. */
};

struct weft_verbs_header {
	uint16_t credits; /* Messages read since the last header. */
	uint16_t flags;
	uint32_t taken; /* Of the offer answered. The rest must come in messages. */
};

/* The stream's next bytes, which the reader may fetch through a memory window. */
struct weft_verbs_offer {
	uint64_t address;
	uint32_t key;
	uint32_t size;
};
static_assert(sizeof(struct weft_verbs_header) == 8 && sizeof(struct weft_verbs_offer) == 16,
	      "peers read this");

#define WEFT_VERBS_BYTES_END (WEFT_VERBS_MESSAGE_LIMIT - sizeof(struct weft_verbs_offer))
#define WEFT_VERBS_BYTES_LIMIT (WEFT_VERBS_BYTES_END - sizeof(struct weft_verbs_header))
