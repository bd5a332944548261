/* Checking hints against an offer, one table row at a time. */
#include "api/hints.h"

#include "base/address.h"
#include "base/log.h"

#include <string.h>
#include <strings.h>

enum rule {
	AT_MOST,  /* A number no greater than the offer's. */
	CONTEXTS, /* The same, or FI_SHARED_CONTEXT. */
	FLAGS,	  /* Bits that the offer has. */
	ORDERS,	  /* The same, with other names. */
	CAPS,	  /* Bits among the offer's capabilities. */
	ONE_OF	  /* An enumerator in `choices`, or 0. */
};

struct check {
	const char *name;
	size_t offset, size;
	enum rule rule;
	unsigned choices;
};

#define CHECK(field, ...) \
	{ \
		.name = #field, .offset = offsetof(struct weft_attrs, field), \
		.size = sizeof(((struct weft_attrs *)NULL)->field), .rule = __VA_ARGS__ \
	}
#define CHOICE(value) (1U << (value))
/* FI_PROGRESS_CONTROL_UNIFIED of libfabric 2, a promise by the caller that Weft does not need. */
#define PROGRESS_UNIFIED 3

static const struct check checks[] = {
	CHECK(info.caps, CAPS),
	CHECK(tx_attr.caps, CAPS),
	CHECK(tx_attr.op_flags, FLAGS),
	CHECK(tx_attr.msg_order, ORDERS),
	CHECK(tx_attr.comp_order, ORDERS),
	CHECK(tx_attr.inject_size, AT_MOST),
	CHECK(tx_attr.size, AT_MOST),
	CHECK(tx_attr.iov_limit, AT_MOST),
	CHECK(tx_attr.rma_iov_limit, AT_MOST),
	CHECK(rx_attr.caps, CAPS),
	CHECK(rx_attr.op_flags, FLAGS),
	CHECK(rx_attr.msg_order, ORDERS),
	CHECK(rx_attr.comp_order, ORDERS),
	CHECK(rx_attr.size, AT_MOST),
	CHECK(rx_attr.iov_limit, AT_MOST),
	CHECK(ep_attr.protocol_version, AT_MOST),
	CHECK(ep_attr.max_msg_size, AT_MOST),
	CHECK(ep_attr.max_order_raw_size, AT_MOST),
	CHECK(ep_attr.max_order_war_size, AT_MOST),
	CHECK(ep_attr.max_order_waw_size, AT_MOST),
	CHECK(ep_attr.tx_ctx_cnt, CONTEXTS),
	CHECK(ep_attr.rx_ctx_cnt, CONTEXTS),
	CHECK(ep_attr.auth_key_size, AT_MOST),
	CHECK(domain_attr.caps, CAPS),
	CHECK(domain_attr.threading, ONE_OF,
	      .choices = CHOICE(FI_THREAD_SAFE) | CHOICE(FI_THREAD_FID) | CHOICE(FI_THREAD_DOMAIN) |
			 CHOICE(FI_THREAD_COMPLETION) | CHOICE(FI_THREAD_ENDPOINT)),
	CHECK(domain_attr.control_progress, ONE_OF,
	      .choices = CHOICE(FI_PROGRESS_AUTO) | CHOICE(FI_PROGRESS_MANUAL) |
			 CHOICE(PROGRESS_UNIFIED)),
	CHECK(domain_attr.data_progress, ONE_OF,
	      .choices = CHOICE(FI_PROGRESS_AUTO) | CHOICE(FI_PROGRESS_MANUAL)),
	CHECK(domain_attr.resource_mgmt, ONE_OF,
	      .choices = CHOICE(FI_RM_DISABLED) | CHOICE(FI_RM_ENABLED)),
	CHECK(domain_attr.av_type, ONE_OF, .choices = CHOICE(FI_AV_MAP) | CHOICE(FI_AV_TABLE)),
	CHECK(domain_attr.mr_key_size, AT_MOST),
	CHECK(domain_attr.cq_data_size, AT_MOST),
	CHECK(domain_attr.cq_cnt, AT_MOST),
	CHECK(domain_attr.ep_cnt, AT_MOST),
	CHECK(domain_attr.tx_ctx_cnt, AT_MOST),
	CHECK(domain_attr.rx_ctx_cnt, AT_MOST),
	CHECK(domain_attr.max_ep_tx_ctx, AT_MOST),
	CHECK(domain_attr.max_ep_rx_ctx, AT_MOST),
	CHECK(domain_attr.max_ep_stx_ctx, AT_MOST),
	CHECK(domain_attr.max_ep_srx_ctx, AT_MOST),
	CHECK(domain_attr.cntr_cnt, AT_MOST),
	CHECK(domain_attr.mr_iov_limit, AT_MOST),
	CHECK(domain_attr.auth_key_size, AT_MOST),
	CHECK(domain_attr.mr_cnt, AT_MOST),
};

void weft_attrs_init(struct weft_attrs *attrs, const struct fi_info *info)
{
	*attrs = (struct weft_attrs){0};
	if (!info)
		return;
	attrs->info = *info;
	if (info->tx_attr)
		attrs->tx_attr = *info->tx_attr;
	if (info->rx_attr)
		attrs->rx_attr = *info->rx_attr;
	if (info->ep_attr)
		attrs->ep_attr = *info->ep_attr;
	if (info->domain_attr)
		attrs->domain_attr = *info->domain_attr;
	if (info->fabric_attr)
		attrs->fabric_attr = *info->fabric_attr;
}

static uint64_t value_of(const struct weft_attrs *attrs, const struct check *check)
{
	const char *field = (const char *)attrs + check->offset;

	return check->size == sizeof(uint32_t) ? *(const uint32_t *)field
					       : *(const uint64_t *)field;
}

/* Logs a refusal and yields false. */
#define UNFIT(offer, format, ...) \
	!weft_refuse(FI_ENODATA, CORE, "no %s: " format, (offer)->name, __VA_ARGS__)

static bool bits_fit(const struct weft_offer *offer, const char *name, uint64_t lacking,
		     enum fi_type type)
{
	char text[256];

	return !lacking || UNFIT(offer, "%s asks for %#llx [%s]", name, (unsigned long long)lacking,
				 fi_tostr_r(text, sizeof(text), &lacking, type));
}

static bool passes(const struct check *check, const struct weft_offer *offer, uint64_t wanted,
		   uint64_t offered)
{
	switch (check->rule) {
	case AT_MOST:
	case CONTEXTS:
		return wanted <= offered ||
		       (check->rule == CONTEXTS && wanted == FI_SHARED_CONTEXT) ||
		       UNFIT(offer, "%s is %zu, and the most is %zu", check->name, (size_t)wanted,
			     (size_t)offered);
	case FLAGS:
		return bits_fit(offer, check->name, wanted & ~offered, FI_TYPE_OP_FLAGS);
	case ORDERS:
		return bits_fit(offer, check->name, wanted & ~offered, FI_TYPE_MSG_ORDER);
	case CAPS:
		return bits_fit(offer, check->name, wanted & ~offer->caps, FI_TYPE_CAPS);
	default:
		return !wanted || (wanted < 32 && check->choices & CHOICE(wanted)) ||
		       UNFIT(offer, "%s %zu is not supported", check->name, (size_t)wanted);
	}
}

static bool name_fits(const struct weft_offer *offer, const char *field, const char *wanted,
		      const char *own)
{
	return !wanted || !strcasecmp(wanted, own) ||
	       UNFIT(offer, "%s is \"%s\", not \"%s\"", field, wanted, own);
}

bool weft_hints_fit(const struct weft_attrs *hints, const struct weft_offer *offer)
{
	const struct weft_attrs limits = weft_offer_limits(offer);
	const struct fi_ep_attr *ep = &hints->ep_attr;

	if (ep->type && ep->type != offer->type)
		return UNFIT(offer, "ep_attr.type is %d", ep->type);
	if (ep->protocol && ep->protocol != limits.ep_attr.protocol)
		return UNFIT(offer, "ep_attr.protocol %u is another provider's", ep->protocol);
	if (ep->rx_ctx_cnt == FI_SHARED_CONTEXT &&
	    (hints->info.caps | hints->rx_attr.caps) & FI_DIRECTED_RECV)
		return UNFIT(offer, "a shared receive context has no %s", "FI_DIRECTED_RECV");
	if (!weft_address_size(hints->info.addr_format))
		return UNFIT(offer, "info.addr_format %u is not supported",
			     hints->info.addr_format);
	for (const struct check *check = checks; check < checks + count_of(checks); check++)
		if (!passes(check, offer, value_of(hints, check), value_of(&limits, check)))
			return false;
	return name_fits(offer, "domain_attr.name", hints->domain_attr.name,
			 limits.domain_attr.name) &&
	       name_fits(offer, "fabric_attr.name", hints->fabric_attr.name,
			 limits.fabric_attr.name);
}

int weft_info_check(const struct fi_info *info)
{
	struct weft_attrs attrs;

	if (!info)
		return weft_refuse(FI_EINVAL, CORE, "the fi_info is missing");
	weft_attrs_init(&attrs, info);
	for (const struct weft_offer *offer = weft_offers; offer->name; offer++)
		if (weft_hints_fit(&attrs, offer))
			return 0;
	return -FI_EINVAL;
}
