/* The ways to get a registration that "weft_bench rcache" times. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGION_SIZE ((size_t)64 * 1024)

struct registrar {
	const char *label;
	bool caches;
	bool (*is_present)(void);
	void (*open)(size_t regions);
	/* Registers each region in turn, and lets go of it. */
	void (*use)(uint8_t *const *regions, size_t count);
	void (*close)(void);
};

extern const struct registrar ucx_registrar, verbs_registrar;
