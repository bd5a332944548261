/*
 * From two greetings to a verbs link, under the service lock. The dialer writes no bytes to the
 * listener's device; the acknowledgement proves the path both ways. It then sends its verdict as
 * one byte on the socket, so that both sides choose the same link.
 */
#include "base/log.h"
#include "link/tcp/link.h"
#include "link/verbs/pair.h"

#include <utlist.h>

#define TRIAL_TIME (3 * WEFT_SECOND)
#define FIRST_LOOK (100 * WEFT_MICROSECOND)
#define LATER_LOOKS WEFT_MILLISECOND

static void give_up(struct weft_link *link, const char *reason, int error)
{
	weft_verbs_complain("%s %s: %s", reason, weft_socket_text(&link->identity.socket).text,
			    strerror(error));
	weft_verbs_release(link);
}

void weft_verbs_offer(struct weft_link *link, const struct weft_verbs_card *theirs,
		      struct weft_verbs_card *ours)
{
	struct weft_verbs_hub *hub =
		theirs && !theirs->number ? NULL : weft_verbs_hub_of(link->port);
	struct weft_verbs_card card = *ours;

	if (!hub || hub->alarm.cause || hub->device->alarm.cause)
		return;

	int error = weft_pair_open(hub, link, &card);
	if (!error && theirs)
		error = weft_pair_connect(link->verbs, theirs);
	if (error) {
		give_up(link, "cannot set up a queue pair for", error);
		return;
	}
	*ours = card;
	if (link->dialed)
		weft_tcp_limit_early_output(link, WEFT_VERBS_BYTES_LIMIT);
}

/* What the owner wrote before the link opened becomes its first message. */
static void take_over(struct weft_link *link, struct weft_slot *slot)
{
	struct weft_verbs_pair *pair = weft_pair_lock(link);
	size_t size = weft_tcp_surrender_output(link, slot->bytes + sizeof(pair->header));

	if (size) {
		slot->end = sizeof(pair->header) + size;
		pair->filling = slot;
		pair->credits--;
		weft_pair_flush(pair);
	} else {
		weft_slots_put(&pair->hub->send_slots, slot);
	}
	link->ops = &weft_verbs_ops;
	weft_pair_unlock(pair);
}

static void conclude(struct weft_link *link)
{
	struct weft_verbs_trial trial = link->verbs->trial;

	link->verbs->trial.running = false;
	if (link->ops != &weft_verbs_ops)
		weft_verbs_release(link);
	weft_link_settle(link, trial.tcp_refused, trial.has_data ? &trial.data : NULL);
}

/* With a slot, the verdict is for verbs. */
static void pass_verdict(struct weft_link *link, struct weft_slot *slot)
{
	uint8_t verdict = slot != NULL;
	int error = send(link->socket.fd, &verdict, sizeof(verdict), MSG_NOSIGNAL) < 0 ? errno : 0;

	if (slot)
		take_over(link, slot);
	if (error)
		weft_link_end(link, error, strerrordesc_np(error));
	else
		conclude(link);
}

static void fail_trial(struct weft_link *link, const char *cause)
{
	weft_verbs_complain("the queue pair to %s did not come up: %s",
			    weft_socket_text(&link->identity.socket).text, cause);
	pass_verdict(link, NULL);
}

/* True if the trial goes on. */
static bool review(struct weft_link *link)
{
	bool late = weft_now() > link->verbs->trial.deadline;
	struct weft_verbs_pair *pair = weft_pair_lock(link);

	weft_verbs_stand_in(pair->hub);

	bool answered = pair->retired;
	struct weft_slot *slot = answered ? weft_slots_get(&pair->hub->send_slots) : NULL;
	const char *cause = pair->cause;
	weft_pair_unlock(pair);

	if (slot)
		pass_verdict(link, slot);
	else if (cause)
		fail_trial(link, cause);
	else if (late)
		fail_trial(link, answered ? "no buffer is free" : "its device does not answer");
	return !slot && !cause && !late;
}

void weft_verbs_trials_due(struct weft_timer *timer)
{
	struct weft_verbs_hub *hub = container_of(timer, struct weft_verbs_hub, trial_timer);
	struct weft_link *link;
	bool more = false;

	DL_FOREACH(hub->port->links, link) {
		if (link->verbs && link->verbs->trial.running && link->dialed && !link->error)
			more |= review(link);
	}
	if (more)
		weft_timer_start(timer, LATER_LOOKS);
}

static void socket_ready(struct weft_watch *watch, uint32_t events)
{
	struct weft_link *link = container_of(watch, struct weft_link, socket);
	/* As over TCP, a caller that has hung up still opens its link, which then ends. */
	uint8_t verdict = true;
	ssize_t size = recv(watch->fd, &verdict, sizeof(verdict), 0);

	(void)events;
	if (size < 0 && errno == EAGAIN)
		return;
	if (link->dialed) {
		weft_link_end_by_hang_up(link);
		return;
	}
	/* No owner knows of a listener's link yet, so nothing has been written. */
	if (verdict)
		link->ops = &weft_verbs_ops;
	conclude(link);
}

bool weft_verbs_try(struct weft_link *link, const struct weft_verbs_card *theirs,
		    const struct weft_greeting_data *data)
{
	if (!theirs->number)
		weft_verbs_release(link);

	struct weft_verbs_pair *pair = link->verbs;
	if (!pair)
		return false;
	pair->trial =
		(struct weft_verbs_trial){.running = true,
					  .tcp_refused = theirs->refuses_tcp,
					  .has_data = data,
					  .data = data ? *data : (struct weft_greeting_data){0}};
	link->socket.ready = socket_ready;
	if (weft_watch_change(&link->socket, EPOLLIN)) {
		weft_link_end(link, errno, "no memory to watch its socket");
		return true;
	}
	if (!link->dialed)
		return true;

	int error = weft_pair_connect(pair, theirs);
	if (error) {
		fail_trial(link, strerror(error));
		return true;
	}
	weft_pair_lock(link);
	weft_pair_probe(pair);
	weft_pair_unlock(pair);
	pair->trial.deadline =
		weft_now() + weft_min(TRIAL_TIME, link->port->settings->peer_timeout);
	weft_timer_start(&pair->hub->trial_timer, FIRST_LOOK);
	return true;
}
