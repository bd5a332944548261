/* The verbs link's table, and what it does besides moving frames. */
#include "link/tcp/link.h"
#include "link/verbs/pair.h"

static void verbs_adopt(struct weft_link *link)
{
	weft_service_lock();
	link->kind = WEFT_LINK_VERBS;
	weft_service_unlock();
	weft_tcp_forget_output(link->tcp);
	link->port->verbs.link_count++;
}

static void verbs_fini(struct weft_link *link)
{
	link->port->verbs.link_count -= link->open;
	weft_tcp_ops.fini(link);
}

/* What came before a hang-up is in the completion queue by now. */
static void verbs_ready(struct weft_link *link)
{
	if (!link->open)
		return;
	weft_verbs_poll(&link->port->verbs, false);
	weft_port_activate(link);
}

/* The service thread keeps the receive queue stocked while the owner computes. */
static uint64_t verbs_check(struct weft_link *link)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);
	struct weft_verbs_hub *hub = pair->hub;
	const struct weft_verbs_alarm *alarms[] = {&pair->alarm, &hub->alarm, &hub->device->alarm};

	weft_verbs_stand_in(hub);
	for (size_t i = 0; i < count_of(alarms); i++) {
		if (alarms[i]->cause)
			weft_pair_fail(pair, FI_EIO, alarms[i]->cause);
	}

	int error = pair->error;
	weft_pair_unlock(pair);
	if (error)
		weft_link_end(link, error, pair->cause);
	else
		weft_tcp_check(link);
	return 0;
}

static size_t verbs_undelivered(struct weft_link *link)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);

	weft_verbs_stand_in(pair->hub);
	if (pair->filling)
		weft_pair_flush(pair);
	if (pair->owed)
		weft_pair_hasten(pair);

	size_t size =
		pair->error ? 0 : pair->owed + (pair->header.flags ? sizeof(pair->header) : 0);
	weft_pair_unlock(pair);
	return size;
}

const struct weft_link_ops weft_verbs_ops = {
	.check = verbs_check,
	.adopt = verbs_adopt,
	.fini = verbs_fini,
	.ready = verbs_ready,
	.undelivered = verbs_undelivered,
	.reserve = weft_verbs_reserve,
	.commit = weft_verbs_commit,
	.peek = weft_verbs_peek,
	.pop = weft_verbs_pop,
	.read = weft_verbs_read,
	.lend = weft_verbs_lend,
	.fetch = weft_verbs_fetch,
	.flush = weft_verbs_flush,
};
