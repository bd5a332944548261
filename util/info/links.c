/* Tries each link, with a message between two endpoints of this process. */
#include "base/clock.h"
#include "base/local.h"
#include "finding.h"
#include "probes.h"
#include "trial.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE (5 * WEFT_SECOND)

static bool open_endpoint(struct trial *trial, struct fid_ep **ep)
{
	return attempt(trial, fi_endpoint, trial->domain, trial->info, ep, NULL) &&
	       attempt(trial, fi_ep_bind, *ep, &trial->av->fid, 0) &&
	       attempt(trial, fi_ep_bind, *ep, &trial->cq->fid, FI_TRANSMIT | FI_RECV) &&
	       attempt(trial, fi_enable, *ep);
}

static bool open_all(struct trial *trial)
{
	struct fi_av_attr av_attr = {0};

	return trial_open(trial) &&
	       attempt(trial, fi_av_open, trial->domain, &av_attr, &trial->av, NULL) &&
	       open_endpoint(trial, &trial->sender) && open_endpoint(trial, &trial->receiver);
}

static bool await_completion(struct trial *trial)
{
	struct fi_cq_err_entry error = {0};
	struct fi_cq_entry entry;
	ssize_t status = fi_cq_sread(trial->cq, &entry, 1, NULL, PATIENCE / WEFT_MILLISECOND);

	if (status != -FI_EAVAIL || fi_cq_readerr(trial->cq, &error, 0) != 1)
		return succeeds(trial, "fi_cq_sread",
				status == -FI_EAGAIN ? -FI_ETIMEDOUT : status);
	fi_cq_strerror(trial->cq, error.prov_errno, error.err_data, trial->problem,
		       sizeof(trial->problem));
	return false;
}

static bool pass_message(struct trial *trial)
{
	static const char sent[sizeof(trial->received)] = "weft";
	uint8_t name[FI_NAME_MAX];
	size_t size = sizeof(name);
	fi_addr_t peer = FI_ADDR_NOTAVAIL;

	return attempt(trial, fi_getname, &trial->receiver->fid, name, &size) &&
	       attempt(trial, fi_av_insert, trial->av, name, 1, &peer, 0, NULL) &&
	       attempt(trial, fi_recv, trial->receiver, trial->received, sizeof(sent), NULL,
		       FI_ADDR_UNSPEC, NULL) &&
	       attempt(trial, fi_send, trial->sender, sent, sizeof(sent), NULL, peer, NULL) &&
	       await_completion(trial) && await_completion(trial) &&
	       succeeds(trial, "the message",
			memcmp(sent, trial->received, sizeof(sent)) ? -FI_ECRC : 0);
}

static const struct advice {
	const char *use, *remedy;
} advice[WEFT_LINK_KINDS] = {
	[WEFT_LINK_SHM] = {"for peers on this host",
			   "allow memfd_create and abstract Unix sockets"},
	[WEFT_LINK_VERBS] = {"for peers on other hosts that have RDMA",
			     "raise the limit on locked memory (ulimit -l), and check the "
			     "FI_WEFT_VERBS_* settings"},
	[WEFT_LINK_TCP] = {"for any other peer",
			   "check that the firewall allows, and that nothing has taken, the ports "
			   "of FI_WEFT_PORT_RANGE"},
};

static bool probe_link(enum weft_link_kind kind)
{
	struct trial trial = {0};

	setenv("FI_WEFT_LINKS", weft_link_names[kind], 1);

	bool works = open_all(&trial) && pass_message(&trial);
	if (works) {
		finding(weft_link_names[kind], VERDICT_OK, "carried a message; %s",
			advice[kind].use);
	} else {
		finding(weft_link_names[kind], VERDICT_LIMITED, "%s", trial.problem);
		remedy("%s; FI_LOG_LEVEL=info tells more", advice[kind].remedy);
	}
	trial_close(&trial);
	return works;
}

/* The kernel shows every user that a namespace does not map under one uid, which proves nothing. */
static bool has_overflow_uid(void)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair))
		return false;

	bool distrusted = weft_local_peer(pair[0]) == -EACCES;
	close(pair[0]);
	close(pair[1]);
	return distrusted;
}

static void explain_overflow_uid(void)
{
	finding("shm", VERDICT_LIMITED,
		"uid %u also stands for every unmapped user, so local peers take TCP", geteuid());
	remedy("run as a user other than nobody; in a user namespace, map this user");
}

void probe_links(const struct weft_settings *settings, bool has_rdma)
{
	bool any_works = false;

	setenv("FI_WEFT_PEER_TIMEOUT", "2", 1);
	unsetenv("FI_WEFT_REPORT");
	for (int kind = 0; kind < WEFT_LINK_KINDS; kind++) {
		if (!settings->links[kind])
			finding(weft_link_names[kind], VERDICT_OFF, "not in FI_WEFT_LINKS");
		else if (kind == WEFT_LINK_VERBS && !has_rdma)
			finding(weft_link_names[kind], VERDICT_NONE, "no RDMA device to use");
		else if (kind == WEFT_LINK_SHM && has_overflow_uid())
			explain_overflow_uid();
		else
			any_works |= probe_link(kind);
	}
	if (!any_works)
		finding("any link", VERDICT_FAILED, "none can carry a message");
}
