/* A build without libibverbs: no greeting offers a queue pair, so no link becomes a verbs link. */
#include "link/verbs/verbs.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

void weft_verbs_offer(struct weft_link *link, const struct weft_verbs_card *theirs,
		      struct weft_verbs_card *ours)
{
}

bool weft_verbs_try(struct weft_link *link, const struct weft_verbs_card *theirs,
		    const struct weft_greeting_data *data)
{
	return false;
}

void weft_verbs_release(struct weft_link *link)
{
}

void weft_verbs_poll(struct weft_verbs_port *verbs, bool idle)
{
}

void weft_verbs_arm(struct weft_verbs_port *verbs)
{
}

void weft_verbs_port_fini(struct weft_verbs_port *verbs)
{
}

void weft_verbs_prepare(const struct iovec *parts, size_t count)
{
}

/* NOLINTEND(misc-unused-parameters) */
