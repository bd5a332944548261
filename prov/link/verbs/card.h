/* The part of a greeting that describes a queue pair. */
#pragma once

#include <assert.h>
#include <stdint.h>

struct weft_verbs_card {
	uint8_t gid[16];
	uint32_t number; /* 0: there is no queue pair. */
	uint32_t first_packet;
	uint16_t lid;
	uint8_t mtu;
	uint8_t on_ethernet;
	uint8_t needs_route; /* Its port takes only packets with a global header. */
	uint8_t lends;	     /* It has memory windows, and may use them. */
	uint8_t refuses_tcp;
	uint8_t unused;
};
static_assert(sizeof(struct weft_verbs_card) == 32, "peers read this");
