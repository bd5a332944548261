/* Jobs whose ranks are hosts: each has its own network, and all are joined by a switch. */
#pragma once

#include "sandbox.h"

/* All ranks together, before they open, with no settings left. Rank N is 10.0.0.(N + 1). */
void become_hosts(struct rank *self);
/* Where this rank's endpoint must be, if not there. */
void expect_to_be_on(struct rank *self, const char *host);

/* Drops the packets that match `rule` at this host's `hook`: "input" or "output". */
void block(const char *hook, const char *rule);
void unblock(void);
