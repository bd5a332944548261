/* The FI_WEFT_* settings. */
#pragma once

#include "base/limits.h"

#include <stdbool.h>
#include <stdint.h>

enum weft_link_kind {
	WEFT_LINK_SHM,
	WEFT_LINK_VERBS,
	WEFT_LINK_TCP,
	WEFT_LINK_KINDS
};

extern const char *const weft_link_names[WEFT_LINK_KINDS];

struct weft_port_range {
	uint16_t low, high; /* Both 0: the kernel chooses. */
};

struct weft_auth_key {
	size_t size;
	uint8_t bytes[WEFT_AUTH_KEY_LIMIT];
};

struct weft_verbs_port_name {
	char device[64]; /* Empty: any. */
	uint8_t number;	 /* 0: any. */
};

struct weft_verbs_settings {
	struct weft_verbs_port_name device;
	int gid_index, pkey; /* -1: Weft chooses. */
	int service_level, traffic_class;
};

#define WEFT_NAME_SIZE 64

struct weft_sched_settings {
	char class[WEFT_NAME_SIZE], policy[WEFT_NAME_SIZE], eviction[WEFT_NAME_SIZE];
	char ledger[WEFT_NAME_SIZE];
	char trace[512];
	size_t memory; /* 0: most of each device. */
	int workers;   /* 0: one for each usable CPU. */
};

struct weft_settings {
	bool links[WEFT_LINK_KINDS];
	char iface[512];
	struct weft_port_range port_range;
	bool report;
	uint64_t peer_timeout; /* Nanoseconds. */
	struct weft_auth_key auth_key;
	size_t unexpected_limit;
	bool direct_copy;
	uint64_t stall_dump; /* Nanoseconds, or 0 for never. */
	struct weft_verbs_settings verbs;
	struct weft_sched_settings sched;
	size_t cache_bytes, cache_regions;
};

/* Tells libfabric of each setting, once, at load. */
void weft_settings_define(void);

/* Reads the environment. A bad value is printed with its name and gives -FI_EINVAL. */
int weft_settings_read(struct weft_settings *settings);
/* A key from an fi_info, if there is one, replaces the setting. It is within the limit. */
void weft_settings_set_key(struct weft_settings *settings, const uint8_t *key, size_t size);
