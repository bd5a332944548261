/* The tests of "weft_bench scale", and what they share. Each runs in a process of its own. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "../child.h"
#include "../endpoint.h"
#include "../fail.h"
#include "../timing.h"

#define KIB 1024.0
#define MIB (1024 * KIB)
#define NO_TARGET 0

void scale_pairs(size_t count);
void scale_av(size_t count);
void scale_storm(size_t count);
void scale_clients(size_t count);
void scale_flood(size_t count);
void scale_lock(size_t count);

/* One row. The target is the most that the value may be. */
void scale_report(const char *figure, double value, const char *unit, double target);

/* An endpoint on loopback that uses this link alone. Its sends are delivery-complete. */
void member_open(struct endpoint *member, const char *link, unsigned variations);
void member_inject(struct endpoint *member, fi_addr_t peer, uint64_t tag, uint64_t word);
/* These two return when the operation has ended. */
void member_send(struct endpoint *member, fi_addr_t peer, uint64_t tag, uint64_t word);
void member_receive(struct endpoint *member, uint64_t tag, void *bytes, size_t size);
uint64_t member_receive_word(struct endpoint *member, uint64_t tag);

/* Like fork: true in the child, which ends with crowd_leave, or with its parent. */
bool crowd_spawn(void);
_Noreturn void crowd_leave(void);
/* Waits for all children, and fails as soon as one does. */
void crowd_reap(void);
/* Until the count reaches the goal. A member, if given, is driven meanwhile. */
void crowd_await(const atomic_size_t *count, size_t goal, struct endpoint *member);
/* As after a login: not root, and with a soft limit of 1,024 descriptors. */
void become_ordinary(void);

/* Of this process. Memory is in bytes; shared pages are divided among those that use them. */
double resident_memory(void);
double private_memory(void);
double page_table_memory(void);
double open_descriptors(void);
