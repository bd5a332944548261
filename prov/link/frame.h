/* What a link carries: ordered frames, each perhaps followed by a stream of bytes. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdint.h>

/* The largest body. Longer payloads follow their frame as a stream. */
#define WEFT_FRAME_LIMIT (8192 + 256)

/* Kinds from here up are the links' own. */
#define WEFT_FRAME_KIND_LIMIT 0xf0

struct weft_frame {
	uint16_t size; /* Of the body. */
	uint8_t kind;
	uint8_t flags;
};
static_assert(sizeof(struct weft_frame) == 4, "peers read this");
