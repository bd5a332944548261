/* The attributes that Weft offers, and its answer to hints that fit them. */
#include "api/hints.h"
#include "base/limits.h"
#include "queue/eq.h"

#include <sys/param.h>

#define MESSAGE_KINDS (FI_MSG | FI_TAGGED)
#define MESSAGE_DIRECTIONS (FI_SEND | FI_RECV)
#define MEMORY_KINDS (FI_RMA | FI_ATOMIC)
#define MEMORY_DIRECTIONS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define KINDS (MESSAGE_KINDS | MEMORY_KINDS)

/* Where libfabric files each capability, whether Weft has it or not. */
#define TX_CAPS \
	(KINDS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE | FI_TRIGGER | FI_NAMED_RX_CTX | \
	 FI_COLLECTIVE)
#define RX_CAPS \
	(KINDS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV | \
	 FI_SOURCE | FI_SOURCE_ERR | FI_RMA_EVENT | FI_TRIGGER | FI_COLLECTIVE)
#define DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM | FI_SHARED_AV)

/* Reported unasked, since they change nothing for a caller that ignores them. */
#define FREE_CAPS (FI_MULTI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM)

/* Asking for it turns on scalable endpoints in clients that ask for all that they are offered. */
#define UNLISTED_CAPS FI_NAMED_RX_CTX
#define MESSAGE_CAPS (MESSAGE_KINDS | MESSAGE_DIRECTIONS | FREE_CAPS | FI_TRIGGER)
#define MEMORY_CAPS (MEMORY_KINDS | MEMORY_DIRECTIONS | FI_RMA_EVENT | FI_FENCE)
#define CONNECTIONLESS_CAPS (FI_DIRECTED_RECV | FI_SOURCE | FI_SHARED_AV | FI_NAMED_RX_CTX)

/* Accesses pass sends that wait for credit, so neither reads nor writes are ordered after sends. */
#define MESSAGE_ORDER \
	(FI_ORDER_SAS | FI_ORDER_SAW | FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | \
	 FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW | \
	 FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)
/* Only memory and descriptors limit the number of objects. */
#define MANY 65536
#define ALTERNATING_BITS UINT64_C(0xaaaaaaaaaaaaaaaa)

const struct weft_offer weft_offers[] = {
	{FI_EP_RDM, "FI_EP_RDM", MESSAGE_CAPS | MEMORY_CAPS | CONNECTIONLESS_CAPS},
	{FI_EP_MSG, "FI_EP_MSG", MESSAGE_CAPS | MEMORY_CAPS},
	{FI_EP_DGRAM, "FI_EP_DGRAM", MESSAGE_CAPS | CONNECTIONLESS_CAPS},
	{0},
};

/* The most that a hint may ask of any endpoint type. */
static const struct weft_attrs most = {
	.tx_attr = {.op_flags = FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE |
				FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE,
		    .msg_order = MESSAGE_ORDER,
		    .inject_size = WEFT_INJECT_SIZE,
		    .size = WEFT_QUEUE_LIMIT,
		    .iov_limit = WEFT_IOV_LIMIT,
		    .rma_iov_limit = WEFT_RANGE_LIMIT},
	.rx_attr = {.op_flags = FI_COMPLETION | FI_MULTI_RECV,
		    .msg_order = MESSAGE_ORDER,
		    .size = WEFT_QUEUE_LIMIT,
		    .iov_limit = WEFT_IOV_LIMIT},
	.ep_attr = {.protocol = FI_PROV_SPECIFIC | 'W',
		    .protocol_version = 1,
		    .max_msg_size = WEFT_MAX_MESSAGE_SIZE,
		    .max_order_raw_size = WEFT_MAX_MESSAGE_SIZE,
		    .max_order_war_size = WEFT_INJECT_SIZE,
		    .max_order_waw_size = WEFT_MAX_MESSAGE_SIZE,
		    .tx_ctx_cnt = WEFT_CONTEXT_LIMIT,
		    .rx_ctx_cnt = WEFT_CONTEXT_LIMIT,
		    .auth_key_size = WEFT_AUTH_KEY_LIMIT},
	.domain_attr = {.name = "weft",
			.mr_key_size = sizeof(uint64_t),
			.cq_data_size = sizeof(uint64_t),
			.cq_cnt = MANY,
			.ep_cnt = MANY,
			.tx_ctx_cnt = MANY,
			.rx_ctx_cnt = MANY,
			.max_ep_tx_ctx = WEFT_CONTEXT_LIMIT,
			.max_ep_rx_ctx = WEFT_CONTEXT_LIMIT,
			.max_ep_stx_ctx = MANY,
			.max_ep_srx_ctx = MANY,
			.cntr_cnt = MANY,
			.mr_iov_limit = WEFT_IOV_LIMIT,
			.auth_key_size = WEFT_AUTH_KEY_LIMIT,
			.max_err_data = MAX(WEFT_ERROR_TEXT_SIZE, WEFT_EQ_DATA_SIZE),
			.mr_cnt = MANY},
	.fabric_attr = {.name = "weft"},
};

struct weft_attrs weft_offer_limits(const struct weft_offer *offer)
{
	struct weft_attrs attrs = most;

	attrs.ep_attr.type = offer->type;
	if (!(offer->caps & FI_NAMED_RX_CTX))
		attrs.domain_attr.max_ep_tx_ctx = attrs.domain_attr.max_ep_rx_ctx =
			attrs.ep_attr.tx_ctx_cnt = attrs.ep_attr.rx_ctx_cnt = 1;
	return attrs;
}

/* Naming no capability, no kind of transfer or no direction asks for them all. */
static uint64_t caps_for(const struct weft_attrs *hints, uint64_t offered)
{
	if (hints->ep_attr.rx_ctx_cnt == FI_SHARED_CONTEXT)
		offered &= ~FI_DIRECTED_RECV;

	uint64_t caps = hints->info.caps ? hints->info.caps : offered & ~UNLISTED_CAPS;
	if (!(caps & KINDS))
		caps |= KINDS;
	caps |= hints->tx_attr.caps | hints->rx_attr.caps | hints->domain_attr.caps;
	if (caps & MESSAGE_KINDS && !(caps & MESSAGE_DIRECTIONS))
		caps |= MESSAGE_DIRECTIONS;
	if (caps & MEMORY_KINDS && !(caps & MEMORY_DIRECTIONS))
		caps |= MEMORY_DIRECTIONS;
	return (caps | FREE_CAPS) & offered;
}

/* All 64 bits match, so the caller's first field grows to the top. */
static uint64_t tag_format_for(uint64_t wanted)
{
	return wanted ? wanted | ~(UINT64_MAX >> __builtin_clzll(wanted)) : ALTERNATING_BITS;
}

/* Weft needs no mode bit, but the two old modes are demands and not offers. */
static int mr_mode_for(int wanted, bool legacy)
{
	if ((wanted & (FI_MR_BASIC | FI_MR_SCALABLE)) == FI_MR_BASIC)
		return FI_MR_BASIC;
	return legacy || wanted == FI_MR_SCALABLE ? FI_MR_SCALABLE : 0;
}

static size_t queue_size_for(size_t wanted)
{
	return wanted > WEFT_QUEUE_DEFAULT ? wanted : WEFT_QUEUE_DEFAULT;
}

static void answer_domain(struct fi_domain_attr *domain, const struct fi_domain_attr *wanted,
			  bool legacy_mr)
{
	domain->threading = wanted->threading ?: FI_THREAD_SAFE;
	domain->control_progress = wanted->control_progress ?: FI_PROGRESS_AUTO;
	domain->data_progress = wanted->data_progress ?: FI_PROGRESS_MANUAL;
	domain->resource_mgmt = wanted->resource_mgmt ?: FI_RM_ENABLED;
	domain->av_type = wanted->av_type;
	domain->mr_mode = mr_mode_for(wanted->mr_mode, legacy_mr);
	domain->auth_key_size = wanted->auth_key ? wanted->auth_key_size : 0;
	domain->auth_key = domain->auth_key_size ? wanted->auth_key : NULL;
}

/* Clients turn on scalable endpoints and shared contexts if they see them, so only those who ask
 * do. */
static void answer_contexts(struct weft_attrs *answer, const struct weft_attrs *hints)
{
	const struct fi_domain_attr *wanted = &hints->domain_attr;
	struct fi_domain_attr *domain = &answer->domain_attr;
	size_t tx = hints->ep_attr.tx_ctx_cnt, rx = hints->ep_attr.rx_ctx_cnt;
	bool shared = tx == FI_SHARED_CONTEXT || rx == FI_SHARED_CONTEXT ||
		      wanted->max_ep_stx_ctx || wanted->max_ep_srx_ctx;
	bool scalable = answer->info.caps & FI_NAMED_RX_CTX ||
			(tx > 1 && tx != FI_SHARED_CONTEXT) ||
			(rx > 1 && rx != FI_SHARED_CONTEXT) || wanted->max_ep_tx_ctx > 1 ||
			wanted->max_ep_rx_ctx > 1;

	answer->ep_attr.tx_ctx_cnt = tx ?: 1;
	answer->ep_attr.rx_ctx_cnt = rx ?: 1;
	if (!scalable)
		domain->max_ep_tx_ctx = domain->max_ep_rx_ctx = 1;
	if (!shared)
		domain->max_ep_stx_ctx = domain->max_ep_srx_ctx = 0;
}

void weft_hints_answer(struct weft_attrs *answer, const struct weft_attrs *hints,
		       const struct weft_offer *offer, bool legacy_mr)
{
	uint64_t caps = caps_for(hints, offer->caps);

	*answer = weft_offer_limits(offer);
	answer->info = (struct fi_info){.caps = caps,
					.tx_attr = &answer->tx_attr,
					.rx_attr = &answer->rx_attr,
					.ep_attr = &answer->ep_attr,
					.domain_attr = &answer->domain_attr,
					.fabric_attr = &answer->fabric_attr};

	answer->tx_attr.caps = caps & TX_CAPS;
	answer->tx_attr.op_flags = hints->tx_attr.op_flags;
	answer->tx_attr.size = queue_size_for(hints->tx_attr.size);

	answer->rx_attr.caps = caps & RX_CAPS;
	answer->rx_attr.op_flags = hints->rx_attr.op_flags;
	answer->rx_attr.size = queue_size_for(hints->rx_attr.size);

	answer->ep_attr.mem_tag_format = tag_format_for(hints->ep_attr.mem_tag_format);
	answer->ep_attr.auth_key_size = hints->ep_attr.auth_key ? hints->ep_attr.auth_key_size : 0;
	answer->ep_attr.auth_key = answer->ep_attr.auth_key_size ? hints->ep_attr.auth_key : NULL;

	answer_contexts(answer, hints);
	answer->domain_attr.caps = caps & DOMAIN_CAPS;
	answer_domain(&answer->domain_attr, &hints->domain_attr, legacy_mr);
}
