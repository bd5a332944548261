/* Opening a hub, polling it and sleeping on it. */
#include "link/verbs/hub.h"

#include "base/log.h"
#include "link/verbs/pair.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#define RECEIVE_DEPTH 128
#define LEAST_DEPTH 16
#define REFILL_BATCH 8
#define POLL_BATCH 16
#define RETRY_TIME WEFT_SECOND

void weft_verbs_complain(const char *format, ...)
{
	static atomic_bool complained;
	char reason[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	if (atomic_exchange(&complained, true))
		weft_info(EP_CTRL, "verbs is passed over again: %s", reason);
	else
		weft_print("not using verbs: %s", reason);
}

static void refill(struct weft_verbs_hub *hub)
{
	while (hub->receive_depth - hub->receives_posted >= REFILL_BATCH) {
		struct ibv_recv_wr requests[REFILL_BATCH], *refused = NULL;
		struct ibv_sge buffers[REFILL_BATCH];
		struct weft_slot *slot;
		int count = 0;

		for (; count < REFILL_BATCH && (slot = weft_slots_get(&hub->receive_slots));
		     count++) {
			buffers[count] = (struct ibv_sge){(uintptr_t)slot->bytes,
							  WEFT_VERBS_MESSAGE_LIMIT, slot->lkey};
			requests[count] = (struct ibv_recv_wr){
				(uintptr_t)slot, &requests[count + 1], &buffers[count], 1};
		}
		if (!count)
			return;
		requests[count - 1].next = NULL;
		hub->receives_posted += count;
		if (!ibv_post_srq_recv(hub->srq, requests, &refused))
			continue;
		for (; refused; refused = refused->next, hub->receives_posted--)
			weft_slots_put(&hub->receive_slots, (struct weft_slot *)refused->wr_id);
		return;
	}
}

static void take_completion(struct weft_verbs_hub *hub, const struct ibv_wc *completion)
{
	struct weft_verbs_pair *pair;

	HASH_FIND(hh, hub->pairs, &completion->qp_num, sizeof(completion->qp_num), pair);
	if (pair && completion->status)
		weft_pair_fail(pair,
			       completion->status == IBV_WC_RETRY_EXC_ERR ? FI_ETIMEDOUT : FI_EIO,
			       ibv_wc_status_str(completion->status));
	if (completion->wr_id & WEFT_SEND_QUEUE_MARK) {
		if (pair && !completion->status)
			weft_pair_retire(pair, completion->wr_id >> 1);
		return;
	}

	struct weft_slot *slot = (struct weft_slot *)completion->wr_id;

	hub->receives_posted--;
	if (!pair || completion->status || !weft_pair_arrive(pair, slot, completion))
		weft_slots_put(&hub->receive_slots, slot);
}

size_t weft_verbs_harvest(struct weft_verbs_hub *hub)
{
	struct ibv_wc completions[POLL_BATCH];
	size_t total = 0;
	int count;

	/* This ends, since nothing is posted and no credit is given meanwhile. */
	do {
		count = ibv_poll_cq(hub->cq, POLL_BATCH, completions);
		for (int i = 0; i < count; i++, total++)
			take_completion(hub, &completions[i]);
	} while (count == POLL_BATCH);
	refill(hub);
	return total;
}

static void flush_dirty(struct weft_verbs_hub *hub)
{
	struct weft_verbs_pair *pair, *next;

	DL_FOREACH_SAFE2(hub->dirty, pair, next, dirty_next)
		weft_pair_flush(pair);
}

void weft_verbs_stand_in(struct weft_verbs_hub *hub)
{
	if (weft_verbs_harvest(hub))
		weft_port_post_news(hub->port);
	flush_dirty(hub);
}

static void flush_due(struct weft_timer *timer)
{
	struct weft_verbs_hub *hub = container_of(timer, struct weft_verbs_hub, flush_timer);

	pthread_mutex_lock(&hub->lock);
	hub->flush_due = false;
	flush_dirty(hub);
	pthread_mutex_unlock(&hub->lock);
}

void weft_verbs_poll(struct weft_verbs_port *verbs, bool idle)
{
	struct weft_verbs_hub *hub = verbs->hub;

	pthread_mutex_lock(&hub->lock);
	hub->polls++;
	weft_verbs_harvest(hub);
	flush_dirty(hub);
	while (hub->stirred) {
		struct weft_link *link = hub->stirred->link;

		weft_pair_calm(hub->stirred);
		if (link->open)
			weft_port_activate(link);
	}
	pthread_mutex_unlock(&hub->lock);
	if (idle)
		weft_rcache_drain(hub->device->cache);
}

void weft_verbs_arm(struct weft_verbs_port *verbs)
{
	struct ibv_cq *cq;
	void *context;

	if (!verbs->was_armed && !verbs->link_count)
		return;
	while (!ibv_get_cq_event(verbs->hub->channel, &cq, &context))
		ibv_ack_cq_events(cq, 1);
	verbs->was_armed = verbs->link_count;
	if (verbs->link_count)
		ibv_req_notify_cq(verbs->hub->cq, 0);
}

int weft_verbs_make_room(struct weft_verbs_hub *hub)
{
	/* When a pair fails, even its unsignalled requests complete. */
	size_t needed = hub->receive_depth + (HASH_COUNT(hub->pairs) + 1) * (size_t)hub->send_depth;
	size_t most = hub->device->limits.max_cqe;

	if (needed <= (size_t)hub->cq->cqe)
		return 0;
	return needed > most ? ENOSPC : ibv_resize_cq(hub->cq, weft_min(2 * needed, most));
}

static void hub_close(struct weft_verbs_hub *hub)
{
	weft_watch_close(&hub->flush_timer.watch);
	weft_watch_close(&hub->trial_timer.watch);
	if (hub->srq)
		ibv_destroy_srq(hub->srq);
	if (hub->cq)
		ibv_destroy_cq(hub->cq);
	if (hub->channel)
		ibv_destroy_comp_channel(hub->channel);
	weft_slots_fini(&hub->send_slots);
	weft_slots_fini(&hub->receive_slots);
	weft_verbs_device_put(hub->device);
	free(hub);
}

/* NULL, or what could not be done, with errno set. */
static const char *create_queues(struct weft_verbs_hub *hub)
{
	struct weft_verbs_device *device = hub->device;
	struct ibv_srq_init_attr shared = {&hub->alarm,
					   {.max_wr = hub->receive_depth, .max_sge = 1}};
	size_t entries = weft_min(hub->receive_depth + 4 * hub->send_depth, device->limits.max_cqe);

	hub->channel = ibv_create_comp_channel(device->context);
	if (!hub->channel || fcntl(hub->channel->fd, F_SETFL, O_NONBLOCK) ||
	    epoll_ctl(hub->port->epoll_fd, EPOLL_CTL_ADD, hub->channel->fd,
		      &(struct epoll_event){.events = EPOLLIN}))
		return "open a completion channel";
	hub->cq = ibv_create_cq(device->context, entries, &hub->alarm, hub->channel, 0);
	if (!hub->cq)
		return "create a completion queue";
	hub->srq = ibv_create_srq(device->pd, &shared);
	return hub->srq ? NULL : "create a shared receive queue";
}

static const char *hub_init(struct weft_verbs_hub *hub)
{
	errno = EOPNOTSUPP;
	if (hub->send_depth < LEAST_DEPTH || hub->receive_depth < LEAST_DEPTH ||
	    hub->choice.port.max_msg_sz < WEFT_VERBS_MESSAGE_LIMIT)
		return "work within its limits";

	const char *failure = create_queues(hub);
	if (failure)
		return failure;

	struct weft_slot *first = weft_slots_get(&hub->send_slots);
	if (first) {
		weft_slots_put(&hub->send_slots, first);
		refill(hub);
	}
	if (!hub->receives_posted)
		return "register buffers; see to RLIMIT_MEMLOCK (ulimit -l)";

	int ret = weft_timer_open(&hub->flush_timer, flush_due);
	if (!ret)
		ret = weft_timer_open(&hub->trial_timer, weft_verbs_trials_due);
	errno = -ret;
	return ret ? "open a timer" : NULL;
}

static struct weft_verbs_hub *hub_open(struct weft_port *port)
{
	struct weft_verbs_choice choice;
	const char *obstacle;
	struct ibv_context *context = weft_verbs_choose(
		&port->settings->verbs, &port->listener.address.socket, &choice, &obstacle);

	if (!context) {
		if (choice.error)
			weft_verbs_complain("%s: %s", obstacle, strerror(choice.error));
		else if (obstacle)
			weft_verbs_complain("%s", obstacle);
		return NULL;
	}

	struct weft_verbs_device *device = weft_verbs_device_get(context, port->settings);
	struct weft_verbs_hub *hub = device ? malloc(sizeof(*hub)) : NULL;
	if (!hub) {
		weft_verbs_complain("cannot set the device up: %s", strerror(errno));
		if (device)
			weft_verbs_device_put(device);
		return NULL;
	}
	*hub = (struct weft_verbs_hub){
		.port = port,
		.device = device,
		.choice = choice,
		.send_depth = weft_min(WEFT_SEND_DEPTH, device->limits.max_qp_wr),
		.receive_depth = weft_min(RECEIVE_DEPTH, device->limits.max_srq_wr),
		.flush_timer.watch.fd = -1,
		.trial_timer.watch.fd = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.send_slots.device = device,
		.receive_slots.device = device};
	obstacle = hub_init(hub);
	if (!obstacle)
		return hub;
	weft_verbs_complain("%s cannot %s: %s", device->context->device->name, obstacle,
			    strerror(errno));
	hub_close(hub);
	return NULL;
}

struct weft_verbs_hub *weft_verbs_hub_of(struct weft_port *port)
{
	struct weft_verbs_port *verbs = &port->verbs;

	if (verbs->hub || !port->settings->links[WEFT_LINK_VERBS] || weft_now() < verbs->retry_at)
		return verbs->hub;
	verbs->hub = hub_open(port);
	/* A shortage may pass. Where TCP stands in, not every new link should pay for a try. */
	if (port->settings->links[WEFT_LINK_TCP])
		verbs->retry_at = weft_now() + RETRY_TIME;
	return verbs->hub;
}

void weft_verbs_port_fini(struct weft_verbs_port *verbs)
{
	weft_service_lock();
	if (verbs->hub)
		hub_close(verbs->hub);
	weft_service_unlock();
}
