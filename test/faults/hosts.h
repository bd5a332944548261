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

/* Drops the packets that match `rule` at this host's `hook`: "input" or "output". */
void block(const char *hook, const char *rule);
void unblock(void);
