/* Creating, connecting and destroying a queue pair. */
#include "link/verbs/pair.h"

#include <sodium.h>
#include <stdlib.h>
#include <utlist.h>

#define INLINE_WANTED 256
#define PACKET_NUMBERS (1U << 24)
#define HOP_LIMIT 64
/* Soft-RoCE takes 7, the most, to mean for ever. */
#define RETRIES 6
/* A peer that has no receive buffer posted is computing or stopped, not dead. */
#define RETRY_FOREVER 7
#define NOT_READY_DELAY_640_US 12

void weft_pair_stir(struct weft_verbs_pair *pair)
{
	if (!pair->stirred_prev)
		DL_APPEND2(pair->hub->stirred, pair, stirred_prev, stirred_next);
}

void weft_pair_calm(struct weft_verbs_pair *pair)
{
	if (pair->stirred_prev)
		DL_DELETE2(pair->hub->stirred, pair, stirred_prev, stirred_next);
	pair->stirred_prev = NULL;
}

void weft_pair_fail(struct weft_verbs_pair *pair, int error, const char *cause)
{
	if (pair->error)
		return;
	pair->error = error;
	pair->cause = cause;
	weft_pair_stir(pair);
}

/* No query gives a device's limit on inline data, so this asks for less until it is granted. */
static int create(struct weft_verbs_pair *pair)
{
	struct weft_verbs_hub *hub = pair->hub;

	for (uint32_t wanted = INLINE_WANTED;; wanted /= 2) {
		struct ibv_qp_init_attr attributes = {.qp_context = &pair->alarm,
						      .send_cq = hub->cq,
						      .recv_cq = hub->cq,
						      .srq = hub->srq,
						      .cap = {.max_send_wr = hub->send_depth,
							      .max_send_sge = 1,
							      .max_inline_data = wanted},
						      .qp_type = IBV_QPT_RC};

		pair->qp = ibv_create_qp(hub->device->pd, &attributes);
		pair->inline_limit = wanted;
		if (pair->qp || !wanted)
			return pair->qp ? 0 : errno;
	}
}

static int enrol(struct weft_verbs_pair *pair)
{
	struct weft_verbs_hub *hub = pair->hub;

	pair->number = pair->qp->qp_num;
	pthread_mutex_lock(&hub->lock);

	int error = weft_verbs_make_room(hub);
	if (!error)
		HASH_ADD(hh, hub->pairs, number, sizeof(pair->number), pair);
	pthread_mutex_unlock(&hub->lock);
	return error || pair->hh.tbl ? error : ENOMEM;
}

int weft_pair_open(struct weft_verbs_hub *hub, struct weft_link *link, struct weft_verbs_card *ours)
{
	const struct weft_verbs_choice *choice = &hub->choice;
	struct weft_verbs_pair *pair = calloc(1, sizeof(*pair));

	if (!pair)
		return ENOMEM;
	pair->link = link;
	pair->hub = hub;
	pair->credits = WEFT_VERBS_CREDITS;
	pair->first_packet = randombytes_uniform(PACKET_NUMBERS);

	int error = create(pair);
	if (!error)
		error = enrol(pair);
	if (error) {
		if (pair->qp)
			ibv_destroy_qp(pair->qp);
		free(pair);
		return error;
	}
	if (hub->device->lends && hub->port->settings->direct_copy)
		pair->window = ibv_alloc_mw(hub->device->pd, IBV_MW_TYPE_2);
	link->verbs = pair;

	memcpy(ours->gid, &choice->gid, sizeof(ours->gid));
	ours->number = pair->number;
	ours->first_packet = pair->first_packet;
	ours->lid = choice->port.lid;
	ours->mtu = choice->port.active_mtu;
	ours->on_ethernet = choice->port.link_layer == IBV_LINK_LAYER_ETHERNET;
	ours->needs_route = ours->on_ethernet || choice->port.flags & IBV_QPF_GRH_REQUIRED;
	ours->lends = pair->window != NULL;
	return 0;
}

static struct ibv_ah_attr path_to(const struct weft_verbs_hub *hub,
				  const struct weft_verbs_card *theirs)
{
	const struct weft_verbs_settings *settings = &hub->port->settings->verbs;
	const struct weft_verbs_choice *choice = &hub->choice;
	struct ibv_ah_attr path = {.grh = {.sgid_index = choice->gid_index,
					   .hop_limit = HOP_LIMIT,
					   .traffic_class = settings->traffic_class},
				   .dlid = theirs->lid,
				   .sl = settings->service_level,
				   .port_num = choice->port_number};

	memcpy(&path.grh.dgid, theirs->gid, sizeof(theirs->gid));
	path.is_global = theirs->needs_route || choice->port.flags & IBV_QPF_GRH_REQUIRED ||
			 path.grh.dgid.global.subnet_prefix != choice->gid.global.subnet_prefix;
	return path;
}

/*
 * Each try lasts 4096 ns shifted by the result, or up to four times that. All of them fit in the
 * peer timeout; but under 0.1 s congestion passes for loss, and over 1 s a loss stalls too long.
 */
static uint8_t try_duration(uint64_t peer_timeout)
{
	uint8_t shift = 15;

	while (shift < 18 && (UINT64_C(4096) << (shift + 1)) * 4 * (RETRIES + 1) <= peer_timeout)
		shift++;
	return shift;
}

static void drop_window(struct weft_verbs_pair *pair)
{
	if (pair->window)
		ibv_dealloc_mw(pair->window);
	pair->window = NULL;
}

int weft_pair_connect(struct weft_verbs_pair *pair, const struct weft_verbs_card *theirs)
{
	const struct weft_verbs_hub *hub = pair->hub;
	/* No region has remote rights. Reads are for windows, and writes for the empty probe. */
	struct ibv_qp_attr attributes = {
		.qp_state = IBV_QPS_INIT,
		.path_mtu = weft_min(theirs->mtu, hub->choice.port.active_mtu),
		.rq_psn = theirs->first_packet % PACKET_NUMBERS,
		.sq_psn = pair->first_packet,
		.dest_qp_num = theirs->number,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = path_to(hub, theirs),
		.pkey_index = hub->choice.pkey_index,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = NOT_READY_DELAY_640_US,
		.port_num = hub->choice.port_number,
		.timeout = try_duration(hub->port->settings->peer_timeout),
		.retry_cnt = RETRIES,
		.rnr_retry = RETRY_FOREVER};
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC};
	int error = 0;

	if (theirs->on_ethernet != (hub->choice.port.link_layer == IBV_LINK_LAYER_ETHERNET))
		return ENETUNREACH;
	if (!theirs->lends)
		drop_window(pair);
	for (; !error && attributes.qp_state <= IBV_QPS_RTS; attributes.qp_state++)
		error = ibv_modify_qp(pair->qp, &attributes,
				      IBV_QP_STATE | masks[attributes.qp_state]);
	return error;
}

static void return_slots(struct weft_verbs_pair *pair)
{
	struct weft_verbs_hub *hub = pair->hub;
	struct weft_slot *slot, *next;

	weft_pair_retire(pair, pair->posted);
	if (pair->filling)
		weft_slots_put(&hub->send_slots, pair->filling);
	if (pair->reading)
		weft_slots_put(&hub->receive_slots, pair->reading);
	DL_FOREACH_SAFE(pair->inbox, slot, next)
		weft_slots_put(&hub->receive_slots, slot);
}

void weft_verbs_release(struct weft_link *link)
{
	if (!link->verbs)
		return;

	struct weft_verbs_pair *pair = weft_pair_lock(link);
	struct weft_verbs_hub *hub = pair->hub;

	HASH_DEL(hub->pairs, pair);
	weft_pair_calm(pair);
	weft_pair_set_dirty(pair, false);
	/* Some drivers discard a destroyed pair's completions, and our slots with them. */
	ibv_modify_qp(pair->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
	weft_verbs_stand_in(hub);
	drop_window(pair);
	ibv_destroy_qp(pair->qp);
	/* Others keep them, and a later pair may have this number. */
	weft_verbs_stand_in(hub);
	return_slots(pair);
	weft_pair_unlock(pair);

	weft_verbs_unpin(hub->device, &pair->loan.pinned);
	weft_verbs_unpin(hub->device, &pair->fetch.pinned);
	link->verbs = NULL;
	free(pair);
}
