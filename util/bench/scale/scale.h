/* The tests of "weft_bench scale", and what they share. Each runs in a process of its own. */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "../child.h"
#include "../endpoint.h"
#include "../fail.h"
#include "../timing.h"

#define KIB 1024.0
#define MIB (1024 * KIB)
#define NO_TARGET 0
#define MEMBERS_PER_HOST 256

typedef void scale_test(size_t count, const char *link);

scale_test scale_pairs, scale_quiet, scale_av, scale_storm, scale_clients, scale_flood, scale_lock,
	scale_death;

/* One row. The target is the most that the value may be. */
void scale_report(const char *figure, double value, const char *unit, double target);

/* An endpoint on loopback that uses this link alone. Its sends are delivery-complete. */
void member_open(struct endpoint *member, const char *link, unsigned variations);
/* Up to MEMBERS_PER_HOST, for a process that stands for a host with its own loopback address. */
struct endpoint *member_open_host(size_t host, size_t count, const char *link);
/* It polls while it waits, from now on. */
void member_stop_sleeping(struct endpoint *member);
/* Drives it for that long, or until something completes. */
void member_rest(struct endpoint *member, int milliseconds);
void member_inject(struct endpoint *member, fi_addr_t peer, uint64_t tag, uint64_t word);
/* These two return when the operation has ended. */
void member_send(struct endpoint *member, fi_addr_t peer, uint64_t tag, uint64_t word);
void member_receive(struct endpoint *member, uint64_t tag, void *bytes, size_t size);
uint64_t member_receive_word(struct endpoint *member, uint64_t tag);

/* Makes the call in a child process. */
#define CROWD_RUN(call) \
	do { \
		if (!child_start(SIGKILL)) { \
			call; \
			_exit(EXIT_SUCCESS); \
		} \
	} while (0)
/* Waits for all children, and fails as soon as one does. */
void crowd_reap(void);
/* Until the count reaches the goal. A member, if given, is driven meanwhile. */
void crowd_await(const atomic_size_t *count, size_t goal, struct endpoint *member);
/* Counts this process in, and then waits likewise. */
void crowd_meet(atomic_size_t *arrivals, size_t count, struct endpoint *member);
/* As after a login: not root, and with a soft limit of 1,024 descriptors. */
void become_ordinary(void);

/* Of this process. Memory is in bytes; shared pages are divided among those that use them. */
double resident_memory(void);
double private_memory(void);
double page_table_memory(void);
double open_descriptors(void);
