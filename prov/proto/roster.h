/*
 * The addresses of a named address vector, in memory that one user's processes share. It only
 * grows: were an index reused, a process that had cached it would send to the wrong peer.
 */
#pragma once

#include "base/address.h"

#include <rdma/fabric.h>

#define WEFT_ROSTER_LIMIT ((size_t)1 << 22)

struct weft_roster;

/* Without `may_create`, -FI_ENOENT unless some process has it open. */
int weft_roster_open(const char *name, bool may_create, struct weft_roster **roster);
void weft_roster_close(struct weft_roster *roster);

/* The fi_addr_t of each insertion, in order. */
fi_addr_t *weft_roster_map(struct weft_roster *roster);
size_t weft_roster_count(const struct weft_roster *roster);
const struct weft_address *weft_roster_at(const struct weft_roster *roster, size_t index);
bool weft_roster_is_removed(const struct weft_roster *roster, size_t index);

int weft_roster_append(struct weft_roster *roster, const struct weft_address *address,
		       fi_addr_t *index);
void weft_roster_remove(struct weft_roster *roster, size_t index);
