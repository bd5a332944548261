/*
 * The ledger: each device's capacity and each process's share of it, in memory that has no owner.
 * A total is always summed from the shares, so a process may die anywhere and leave it right.
 */
#pragma once

#include "base/commons.h"

#include <stdint.h>

struct weft_ledger_book;
struct weft_ledger_member;

struct weft_ledger {
	struct weft_commons commons;
	struct weft_ledger_book *book;
	struct weft_ledger_member *self;
};

struct weft_ledger_view {
	uint64_t total;
	uint64_t owed; /* What another member that has asked first still lacks. */
	uint64_t fair_share;
	uint64_t nudges; /* Counts the times that a member has lacked its fair share. */
};

/* One thread calls both. The member counts as dead once that thread is. */
int weft_ledger_join(struct weft_ledger *ledger, const char *name);
void weft_ledger_leave(struct weft_ledger *ledger);

/* The device's account, or -FI_ENOSPC. Its first user sets `capacity`; the others learn it. */
int weft_ledger_account(struct weft_ledger *ledger, const char *id, uint64_t *capacity);

/* Takes up to `most` units such that `spare` bytes remain, and returns the bytes taken. */
uint64_t weft_ledger_take(struct weft_ledger *ledger, unsigned account, uint64_t unit,
			  uint64_t most, uint64_t spare);
void weft_ledger_give(struct weft_ledger *ledger, unsigned account, uint64_t bytes);
/* The oldest such request has that much kept free for it. 0 withdraws it. */
void weft_ledger_ask(struct weft_ledger *ledger, unsigned account, uint64_t bytes);
struct weft_ledger_view weft_ledger_look(struct weft_ledger *ledger, unsigned account);

/* The bell rings at each change that some member may have to act on. */
uint32_t weft_ledger_rings(const struct weft_ledger *ledger);
void weft_ledger_ring(struct weft_ledger *ledger);
/* Until it has rung more than `rings` times, or for `timeout` nanoseconds unless that is 0. */
void weft_ledger_wait(struct weft_ledger *ledger, uint32_t rings, uint64_t timeout);
