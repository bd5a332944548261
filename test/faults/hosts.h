/* Jobs whose ranks are hosts: each has its own network, and all are joined by a switch. */
#pragma once

#include "sandbox.h"

/* Leaves the interface and the link to the provider. */
void use_defaults(void);
/*
 * All ranks together, before they open. Rank N is 10.0.0.(N + 1) on eth0, and has no default route.
 * `first` is a command that makes interfaces to be listed before that, or NULL.
 */
void become_hosts(struct rank *self, const char *first);

/* Drops this host's packets that match these rules of nftables. `output` may be NULL. */
void block(const struct rank *self, const char *input, const char *output);
void unblock(const struct rank *self);
