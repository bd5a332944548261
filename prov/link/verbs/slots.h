/* Registered buffers, each for one message. The caller locks. */
#pragma once

#include "link/verbs/device.h"

struct weft_slot {
	uint8_t *bytes;
	uint32_t lkey;
	uint32_t start, end; /* What is unread or unsent. */
	bool offers;	     /* An offer lies at `end`. */
	struct weft_slot *prev, *next;
};

struct weft_slots {
	struct weft_verbs_device *device;
	struct weft_slot *free;
	struct weft_slot_chunk *chunks;
	uint64_t stunted_until;
};

/* NULL if no more memory can be registered. */
struct weft_slot *weft_slots_get(struct weft_slots *slots);
void weft_slots_put(struct weft_slots *slots, struct weft_slot *slot);
void weft_slots_fini(struct weft_slots *slots);
