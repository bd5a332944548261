/* The program runs in a network of its own, where fixed ports are free and nothing can get out. */
#pragma once

#include "behaviour/harness/harness.h"

#include <string.h>

/* Below the ports that the kernel hands out. */
#define FIXED_PORT 20000

#define ONCE_PER_NETWORK_LINK (ONCE_PER_LINK & ON_NETWORK)

static inline bool is_on_verbs(const struct rank *self)
{
	return strcmp(self->config->link, "verbs") == 0;
}

/* Runs a shell command, which must succeed. */
void shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A new user namespace in which this user is `uid`. False if the kernel refuses. */
bool enter_user_namespace(uid_t uid);
/* A new network with only loopback. */
void enter_network(void);

/* A child that dies with this process. */
pid_t spawn(void);
void expect_clean_exit(pid_t child);

/* For a process that will exit with objects open. */
void allow_leaks(void);

size_t open_descriptors(void);
size_t shared_mappings(void);
/* Zeroed, and shared with the children to come. */
void *allocate_shared(size_t size);

/* A secret address on this port of the configuration's host, for an unopened rank to take. */
struct address invent_address(struct rank *self, uint16_t port);

enum claim {
	BY_SOURCE_ADDRESS,
	BY_SETNAME,
	CLAIMS
};

/* Gives a rank whose domain is open an enabled endpoint with this address. */
void open_endpoint_at(struct rank *self, const struct address *address, enum claim claim);
/*
 * All ranks call this together. The predecessor, rank 0 or 1, gets an address that a third rank can
 * take after it. Everyone's AV has those two ranks, and never changes.
 */
struct address open_for_restart(struct rank *self, int predecessor, enum claim claim);
