/* A member holds a robust mutex for as long as it lives, which tells of its death without a pid. */
#include "sched/ledger.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/iov.h"
#include "base/log.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_weft.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ACCOUNT_LIMIT 64
#define MEMBER_LIMIT 1024

/* Each field that publishes others is atomic, so that it is stored after them. */

struct share {
	uint64_t held, ticket;
	_Atomic uint64_t wanted;
};

struct weft_ledger_member {
	pthread_mutex_t life;
	atomic_bool present;
	struct share shares[ACCOUNT_LIMIT];
};

struct account {
	char id[sizeof((struct fi_weft_device){0}.id)];
	uint64_t capacity, nudges;
};

struct weft_ledger_book {
	_Atomic uint32_t rings, account_count, member_count;
	uint64_t last_ticket;
	struct account accounts[ACCOUNT_LIMIT];
	struct weft_ledger_member members[MEMBER_LIMIT];
};

#define EACH_MEMBER(member, book) \
	for (struct weft_ledger_member * (member) = (book)->members; \
	     (member) < (book)->members + (book)->member_count; (member)++)

uint32_t weft_ledger_rings(const struct weft_ledger *ledger)
{
	return ledger->book->rings;
}

void weft_ledger_ring(struct weft_ledger *ledger)
{
	ledger->book->rings++;
	syscall(SYS_futex, &ledger->book->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void weft_ledger_wait(struct weft_ledger *ledger, uint32_t rings, uint64_t timeout)
{
	struct timespec time = weft_timespec(timeout);

	syscall(SYS_futex, &ledger->book->rings, FUTEX_WAIT, rings, timeout ? &time : NULL, NULL,
		0);
}

static void bury_the_dead(struct weft_ledger *ledger)
{
	EACH_MEMBER(member, ledger->book) {
		int state = member->present && member != ledger->self
				    ? pthread_mutex_trylock(&member->life)
				    : EBUSY;

		if (state == EBUSY)
			continue;
		member->present = false;
		if (state == EOWNERDEAD)
			pthread_mutex_consistent(&member->life);
		if (state == EOWNERDEAD || !state)
			pthread_mutex_unlock(&member->life);
		weft_ledger_ring(ledger);
	}
}

static int enrol(struct weft_ledger *ledger)
{
	struct weft_ledger_book *book = ledger->book;
	uint32_t index = 0;

	bury_the_dead(ledger);
	while (index < book->member_count && book->members[index].present)
		index++;
	if (index == MEMBER_LIMIT)
		return weft_refuse(FI_ENOSPC, DOMAIN, "the ledger has %d members", MEMBER_LIMIT);

	struct weft_ledger_member *self = &book->members[index];
	memset(self->shares, 0, sizeof(self->shares));
	int error = weft_commons_mutex_init(&self->life) ?: pthread_mutex_trylock(&self->life);
	if (error)
		return weft_refuse(error, DOMAIN, "cannot join the ledger: %s", strerror(error));
	book->member_count = weft_max((uint32_t)book->member_count, index + 1);
	self->present = true;
	ledger->self = self;
	return 0;
}

int weft_ledger_join(struct weft_ledger *ledger, const char *name)
{
	int ret = weft_commons_join(&ledger->commons, "ledger1", name, sizeof(*ledger->book));

	if (ret)
		return ret;
	ledger->book = ledger->commons.state;
	ledger->self = NULL;
	weft_commons_lock(&ledger->commons);
	ret = enrol(ledger);
	weft_commons_unlock(&ledger->commons);
	if (ret)
		weft_commons_leave(&ledger->commons);
	return ret;
}

void weft_ledger_leave(struct weft_ledger *ledger)
{
	weft_commons_lock(&ledger->commons);
	ledger->self->present = false;
	pthread_mutex_unlock(&ledger->self->life);
	weft_ledger_ring(ledger);
	weft_commons_unlock(&ledger->commons);
	weft_commons_leave(&ledger->commons);
}

int weft_ledger_account(struct weft_ledger *ledger, const char *id, uint64_t *capacity)
{
	struct weft_ledger_book *book = ledger->book;
	uint32_t index = 0;

	weft_commons_lock(&ledger->commons);
	while (index < book->account_count && strcmp(book->accounts[index].id, id) != 0)
		index++;
	if (index == book->account_count && index < ACCOUNT_LIMIT) {
		book->accounts[index] = (struct account){.capacity = *capacity};
		snprintf(book->accounts[index].id, sizeof(book->accounts[index].id), "%s", id);
		book->account_count++;
	}
	if (index < ACCOUNT_LIMIT)
		*capacity = book->accounts[index].capacity;
	weft_commons_unlock(&ledger->commons);
	return index < ACCOUNT_LIMIT
		       ? (int)index
		       : weft_refuse(FI_ENOSPC, DOMAIN, "the ledger has %d devices", ACCOUNT_LIMIT);
}

struct sums {
	uint64_t total, free, fair_share;
	uint64_t reserved; /* For the oldest request, unless it is ours. */
	bool requested;
};

static struct sums add_up(const struct weft_ledger *ledger, unsigned account)
{
	const struct share *own = &ledger->self->shares[account], *oldest = NULL;
	uint64_t capacity = ledger->book->accounts[account].capacity, total = 0, users = 1;

	EACH_MEMBER(member, ledger->book) {
		const struct share *share = &member->shares[account];

		if (!member->present)
			continue;
		total += share->held;
		users += share != own && (share->held || share->wanted);
		if (share->wanted && (!oldest || share->ticket < oldest->ticket))
			oldest = share;
	}
	return (struct sums){total, capacity - total, capacity / users,
			     oldest && oldest != own ? oldest->wanted : 0, oldest};
}

uint64_t weft_ledger_take(struct weft_ledger *ledger, unsigned account, uint64_t unit,
			  uint64_t most, uint64_t spare)
{
	struct share *own = &ledger->self->shares[account];
	uint64_t taken = 0;

	weft_commons_lock(&ledger->commons);
	bury_the_dead(ledger);

	struct sums sums = add_up(ledger, account);
	if (sums.free >= sums.reserved + spare + unit) {
		taken = unit * weft_min(most, (sums.free - sums.reserved - spare) / unit);
		own->held += taken;
	} else if (own->held && own->held + unit <= sums.fair_share) {
		ledger->book->accounts[account].nudges++;
		weft_ledger_ring(ledger);
	}
	weft_commons_unlock(&ledger->commons);
	return taken;
}

void weft_ledger_give(struct weft_ledger *ledger, unsigned account, uint64_t bytes)
{
	weft_commons_lock(&ledger->commons);
	ledger->self->shares[account].held -= bytes;
	if (add_up(ledger, account).requested)
		weft_ledger_ring(ledger);
	weft_commons_unlock(&ledger->commons);
}

void weft_ledger_ask(struct weft_ledger *ledger, unsigned account, uint64_t bytes)
{
	struct share *own = &ledger->self->shares[account];

	weft_commons_lock(&ledger->commons);
	if (!own->wanted)
		own->ticket = ++ledger->book->last_ticket;
	if (atomic_exchange(&own->wanted, bytes) != bytes)
		weft_ledger_ring(ledger);
	weft_commons_unlock(&ledger->commons);
}

struct weft_ledger_view weft_ledger_look(struct weft_ledger *ledger, unsigned account)
{
	weft_commons_lock(&ledger->commons);
	bury_the_dead(ledger);

	struct sums sums = add_up(ledger, account);
	struct weft_ledger_view view = {sums.total,
					sums.reserved - weft_min(sums.reserved, sums.free),
					sums.fair_share, ledger->book->accounts[account].nudges};
	weft_commons_unlock(&ledger->commons);
	return view;
}
