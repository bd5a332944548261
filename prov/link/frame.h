/* What a link carries: ordered frames, each perhaps followed by a stream of bytes. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

/* The largest body that every link takes. Longer payloads follow their frame as a stream. */
#define WEFT_FRAME_LIMIT (8192 + 256)

/* Kinds from here up are the links' own. */
#define WEFT_FRAME_KIND_LIMIT 0xf0

/* Whole words, since narrow fields that spill to the stack stall the loads that fetch them back. */
struct weft_frame {
	unsigned size; /* Of the body. */
	unsigned kind, flags;
};

/* As it travels: 16 bits of size, 8 of kind and 8 of flags. */
typedef uint32_t weft_packed_frame;

static inline weft_packed_frame weft_frame_pack(struct weft_frame frame)
{
	return frame.size | frame.kind << 16 | frame.flags << 24;
}

static inline struct weft_frame weft_frame_unpack(weft_packed_frame packed)
{
	return (struct weft_frame){packed & 0xffff, packed >> 16 & 0xff, packed >> 24};
}

/* For links that put it in front of its body, at any alignment. */
#define WEFT_FRAME_HEADER sizeof(weft_packed_frame)

static inline void weft_frame_store(uint8_t *to, struct weft_frame frame)
{
	weft_packed_frame packed = weft_frame_pack(frame);

	memcpy(to, &packed, sizeof(packed));
}

static inline struct weft_frame weft_frame_load(const uint8_t *from)
{
	weft_packed_frame packed;

	memcpy(&packed, from, sizeof(packed));
	return weft_frame_unpack(packed);
}
