/* A ping-pong whose sends are all queued ahead, each triggered by the receive before it. */
#include <rdma/fi_cm.h>
#include <rdma/fi_trigger.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "child.h"
#include "endpoint.h"
#include "fail.h"
#include "sched_work.h"
#include "timing.h"

#define TRIPS 100
#define PATIENCE_SECONDS 10

struct side {
	struct fid_ep *ep;
	struct fid_av *av;
	struct fid_cntr *arrived, *sent;
	fi_addr_t peer;
	int channel;
};

/* Also a barrier. */
static void swap(const struct side *side, struct address *address)
{
	if (write(side->channel, address, sizeof(*address)) != sizeof(*address) ||
	    recv(side->channel, address, sizeof(*address), MSG_WAITALL) != sizeof(*address))
		fail("the other process has gone");
}

static void open_side(struct side *side, const char *variant)
{
	struct fi_cntr_attr counter = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_info *hints = fi_allocinfo(), *info;
	size_t size = sizeof(struct address);
	struct address address = {0};
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;

	if (!hints)
		fail("no memory for hints");
	hints->caps = FI_MSG | FI_TRIGGER;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup(variant);
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	must(fi_getinfo, FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info);
	must(fi_fabric, info->fabric_attr, &fabric, NULL);
	must(fi_domain, fabric, info, &domain, NULL);
	must(fi_av_open, domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &side->av, NULL);
	must(fi_cq_open, domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL);
	must(fi_cntr_open, domain, &counter, &side->arrived, NULL);
	must(fi_cntr_open, domain, &counter, &side->sent, NULL);
	must(fi_endpoint, domain, info, &side->ep, NULL);
	must(fi_ep_bind, side->ep, &side->av->fid, 0);
	must(fi_ep_bind, side->ep, &cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION);
	must(fi_ep_bind, side->ep, &side->arrived->fid, FI_RECV);
	must(fi_ep_bind, side->ep, &side->sent->fid, FI_SEND);
	must(fi_enable, side->ep);
	must(fi_getname, &side->ep->fid, &address, &size);
	swap(side, &address);
	if (fi_av_insert(side->av, &address, 1, &side->peer, 0, NULL) != 1)
		fail("cannot insert the other process's address");
}

/* Seconds for the trips that follow the first `past`. */
static double play(const struct side *side, bool serves, size_t past)
{
	static struct fi_triggered_context contexts[TRIPS];
	static uint64_t ball;
	struct fi_msg msg = {.msg_iov = &(struct iovec){&ball, sizeof(ball)},
			     .iov_count = 1,
			     .addr = side->peer};

	for (size_t i = 0; i < TRIPS; i++) {
		contexts[i] = (struct fi_triggered_context){
			FI_TRIGGER_THRESHOLD, {.threshold = {side->arrived, past + i + !serves}}};
		msg.context = &contexts[i];
		must(fi_recvmsg, side->ep, &msg, 0);
		if (i || !serves)
			must(fi_sendmsg, side->ep, &msg, FI_TRIGGER);
	}
	swap(side, &(struct address){0});

	double start = clock_seconds();
	msg.context = contexts;
	if (serves)
		must(fi_sendmsg, side->ep, &msg, FI_TRIGGER);
	/* In some providers, reading a counter drives only the direction that it counts. */
	while (fi_cntr_read(side->arrived) + fi_cntr_read(side->sent) < 2 * (past + TRIPS))
		if (clock_seconds() > start + PATIENCE_SECONDS)
			fail("the ping-pong has stalled");
	return clock_seconds() - start;
}

struct sample time_triggers(const char *variant)
{
	double seconds = 0, end;
	size_t batches = 0;
	int channels[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, channels))
		fail_errno("cannot make a channel");

	pid_t child = child_start(SIGKILL);
	struct side side = {.channel = channels[!child]};
	close(channels[!!child]);
	open_side(&side, variant);
	play(&side, child, 0);
	/* The second process plays until the first has ended. */
	for (end = clock_seconds() + DEFAULT_BUDGET_SECONDS;
	     !child || !batches || clock_seconds() < end;)
		seconds += play(&side, child, ++batches * TRIPS);
	kill(child, SIGKILL);
	return (struct sample){.nanoseconds = seconds * 1e9 / (2.0 * TRIPS * batches)};
}
