/* What the tests that need the guest's two RDMA devices share. */
#pragma once

#include "../harness/harness.h"
#include "spy.h"

#define VERBS_TEST(name, ...) JOB_TEST(name, .only = ON(CONFIG_VERBS), __VA_ARGS__)

/* Moves a buffer of the test's own from SENDER to RECEIVER, and checks it. Any thread may call. */
void carry(struct rank *self, uint8_t *buffer, size_t size, uint64_t seed);
/* The same, with the sender's buffer filled already. */
void carry_filled(struct rank *self, uint8_t *buffer, size_t size, uint64_t seed);

uint8_t *map_anonymous(void *address, size_t size);
/* Root is exempt from the limit, so this also gives root up. */
void limit_locked_memory(size_t size);

static inline uint64_t own_report(const struct rank *self, const char *link, const char *key)
{
	return link_report(self->board, self->id, link, key);
}
