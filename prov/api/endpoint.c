/* Opening, enabling and closing endpoints, and their options. */
#include "api/endpoint.h"

#include "api/connection.h"
#include "api/hints.h"
#include "api/place.h"
#include "api/unsupported.h"
#include "proto/deferred.h"

static struct weft_sender no_sender;
static struct weft_receiver no_receiver;

int weft_refuse_post(bool enabled, size_t count, size_t size)
{
	if (!enabled)
		return weft_refuse(FI_EOPBADSTATE, EP_DATA,
				   "the object is not enabled for this call");
	if (count > WEFT_IOV_LIMIT)
		return weft_refuse(FI_EINVAL, EP_DATA, "%zu pieces exceed iov_limit", count);
	return weft_refuse(FI_EMSGSIZE, EP_DATA, "%zu bytes exceed inject_size", size);
}

static bool owns_station(const struct weft_ep *ep)
{
	return ep->station && !ep->owner;
}

static int start(struct weft_ep *ep)
{
	if (ep->started)
		return 0;
	if (!ep->station->connected && !ep->av)
		return weft_refuse(FI_ENOAV, EP_CTRL, "the endpoint has no AV");

	int ret = weft_port_start(&ep->station->port);
	ep->started = !ret;
	return ret;
}

int weft_ep_enable(struct weft_ep *ep)
{
	struct weft_ep *root = ep;

	while (root->owner)
		root = root->owner;

	int ret = root->station ? start(root) : 0;
	if (ret)
		return ret;
	if (ep->sender != &no_sender)
		ep->sender->enabled = true;
	if (ep->receiver != &no_receiver)
		ep->receiver->enabled = true;
	return 0;
}

/* The receives that it has matched are the shared context's, whose user must get them back. */
static void return_shared_receives(struct weft_ep *ep)
{
	ep->sender->outlet = (struct weft_outlet){0};
	weft_station_disconnect(ep->station);
}

static int release_context(struct weft_ep *ep)
{
	bool receives = ep->fid.fid.fclass == FI_CLASS_RX_CTX;

	if (receives)
		weft_receiver_silence(ep->receiver);
	*(receives ? &ep->receiver->enabled : &ep->sender->enabled) = false;

	int ret = weft_station_recall(ep->station,
				      receives ? &ep->receiver->outlet : &ep->sender->outlet);
	if (!ret)
		*(receives ? &ep->receiver->taken : &ep->sender->taken) = false;
	return ret;
}

/* After a failure it can only be called again. */
static int release_parts(struct weft_ep *ep)
{
	int ret = 0;

	if (owns_station(ep))
		weft_connection_fini(ep);
	if (ep->srx)
		return_shared_receives(ep);
	weft_ep_unbind_queues(ep);
	weft_deferred_cancel_unposted(&ep->domain->engine, ep->sender, ep->receiver);
	if (owns_station(ep)) {
		weft_station_close(ep->station);
	} else if (ep->fid.fid.fclass == FI_CLASS_SRX_CTX) {
		weft_receiver_fini(ep->receiver);
		free(ep->receiver);
	} else {
		ret = release_context(ep);
	}
	if (!ret)
		weft_ep_unbind_rest(ep);
	return ret;
}

static int ep_close(struct fid *fid)
{
	struct weft_ep *ep = weft_ep_of(fid);
	struct weft_domain *domain = ep->domain;
	int ret = weft_check_unused(&ep->users, "endpoint");

	if (ret)
		return ret;
	if (ep->epoch != weft_service_epoch())
		return weft_refuse(FI_EOPBADSTATE, EP_CTRL,
				   "a forked child cannot use its parent's endpoint");
	if (!ep->is_alias) {
		weft_lock(&domain->lock);
		ret = release_parts(ep);
		weft_domain_leave(domain);
	}
	if (ret)
		return ret;
	if (ep->owner)
		ep->owner->users--;
	domain->users--;
	free(ep);
	return 0;
}

static int exchange_flags(struct weft_ep *ep, bool set, uint64_t *flags)
{
	bool transmit = *flags & FI_TRANSMIT;
	uint64_t *own = transmit ? &ep->tx_flags : &ep->rx_flags;

	if (transmit == !!(*flags & FI_RECV))
		return weft_refuse(FI_EINVAL, EP_CTRL,
				   "default flags need one of FI_TRANSMIT and FI_RECV");
	if (set)
		*own = *flags & (transmit ? WEFT_TX_DEFAULTS : WEFT_RX_DEFAULTS);
	else
		*flags = *own;
	return 0;
}

static int control(struct weft_ep *ep, int command, void *argument)
{
	if (command == FI_ENABLE)
		return weft_ep_enable(ep);
	if (command != FI_ALIAS && command != FI_GETOPSFLAG && command != FI_SETOPSFLAG)
		return -FI_ENOSYS;
	if (!argument)
		return weft_refuse(FI_EINVAL, EP_CTRL, "the command's argument is missing");
	if (command != FI_ALIAS)
		return exchange_flags(ep, command == FI_SETOPSFLAG, argument);

	const struct fi_alias *alias = argument;
	uint64_t flags = alias->flags;
	struct weft_ep copy = {.tx_flags = ep->tx_flags, .rx_flags = ep->rx_flags};
	int ret = exchange_flags(&copy, true, &flags);
	return ret ? ret : weft_alias_open(ep, copy.tx_flags, copy.rx_flags, alias->fid);
}

static int ep_control(struct fid *fid, int command, void *argument)
{
	struct weft_ep *ep = weft_ep_of(fid);

	weft_lock(&ep->domain->lock);
	int ret = control(ep, command, argument);
	weft_unlock(&ep->domain->lock);
	return ret;
}

static ssize_t ep_cancel(struct fid *fid, void *context)
{
	struct weft_ep *ep = weft_ep_of(fid);

	weft_lock(&ep->domain->lock);
	if (!(ep->receiver->enabled && weft_receive_cancel(ep->receiver, context)) &&
	    !(ep->sender->enabled && weft_send_cancel(ep->sender, context)))
		weft_deferred_cancel_context(&ep->domain->engine, ep->sender, ep->receiver,
					     context);
	weft_domain_leave(ep->domain);
	return 0;
}

int weft_get_size_option(size_t option, void *value, size_t *size)
{
	bool fits = value && *size >= sizeof(option);

	*size = sizeof(option);
	if (!fits)
		return weft_refuse(FI_ETOOSMALL, EP_CTRL, "the option is a size_t");
	memcpy(value, &option, sizeof(option));
	return 0;
}

static bool is_multi_receive_option(const struct weft_ep *ep, int level, int name)
{
	return level == FI_OPT_ENDPOINT && name == FI_OPT_MIN_MULTI_RECV && ep->receiver->matcher;
}

static int ep_getopt(struct fid *fid, int level, int name, void *value, size_t *size)
{
	struct weft_ep *ep = weft_ep_of(fid);

	if (is_multi_receive_option(ep, level, name))
		return weft_get_size_option(ep->receiver->matcher->least_multi_receive, value,
					    size);
	return weft_get_cm_option(fid, level, name, value, size);
}

static int ep_setopt(struct fid *fid, int level, int name, const void *value, size_t size)
{
	struct weft_ep *ep = weft_ep_of(fid);

	if (!is_multi_receive_option(ep, level, name))
		return weft_no_setopt(fid, level, name, value, size);
	if (!value || size != sizeof(size_t))
		return weft_refuse(FI_EINVAL, EP_CTRL, "FI_OPT_MIN_MULTI_RECV is a size_t");
	weft_lock(&ep->domain->lock);
	memcpy(&ep->receiver->matcher->least_multi_receive, value, size);
	weft_unlock(&ep->domain->lock);
	return 0;
}

static struct fi_ops ep_fid_ops = WEFT_FID_OPS(ep_close, weft_ep_bind, ep_control);

static struct fi_ops_ep ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = ep_cancel,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = weft_tx_context_open,
	.rx_ctx = weft_rx_context_open,
	.rx_size_left = weft_no_size_left,
	.tx_size_left = weft_no_size_left,
};

struct weft_ep *weft_ep_create(struct weft_domain *domain, size_t class, void *context)
{
	struct weft_ep *ep = malloc(sizeof(*ep));

	if (!ep) {
		weft_info(EP_CTRL, "no memory for an endpoint");
		return NULL;
	}
	*ep = (struct weft_ep){.fid = {.fid = {class, context, &ep_fid_ops},
				       .ops = &ep_ops,
				       .cm = &weft_cm_ops,
				       .msg = &weft_msg_ops,
				       .rma = &weft_rma_ops,
				       .tagged = &weft_tagged_ops,
				       .atomic = &weft_atomic_ops,
				       .collective = &weft_no_collective_ops},
			       .domain = domain,
			       .sender = &no_sender,
			       .receiver = &no_receiver,
			       .epoch = weft_service_epoch()};
	domain->users++;
	return ep;
}

static void configure(struct weft_ep *ep, const struct weft_attrs *attrs)
{
	struct weft_station *station = ep->station;
	uint64_t caps = attrs->info.caps | attrs->rx_attr.caps;

	station->user = &ep->fid.fid;
	ep->tx_flags = attrs->tx_attr.op_flags & WEFT_TX_DEFAULTS;
	ep->rx_flags = attrs->rx_attr.op_flags & WEFT_RX_DEFAULTS;
	if (attrs->ep_attr.type == FI_EP_MSG)
		weft_connection_init(ep, &attrs->info);
	for (size_t i = 0; i < station->sender_count; i++)
		station->senders[i].backlog_limit =
			weft_max(attrs->tx_attr.size, WEFT_QUEUE_DEFAULT);
	for (size_t i = 0; i < station->receiver_count; i++) {
		station->receivers[i].directed = caps & FI_DIRECTED_RECV && !station->connected;
		station->receivers[i].names_source = caps & FI_SOURCE && !station->connected;
	}
}

static size_t context_count(size_t class, size_t asked)
{
	return class == FI_CLASS_SEP && asked && asked != FI_SHARED_CONTEXT ? asked : 1;
}

static int open_endpoint(struct fid_domain *fid, const struct fi_info *info, size_t class,
			 struct fid_ep **opened, void *context)
{
	struct weft_domain *domain = weft_domain_of(&fid->fid);
	struct weft_settings settings = domain->settings;
	struct weft_listen_request place;
	struct weft_attrs attrs;
	int ret = weft_info_check(info);

	if (!ret)
		ret = weft_place_of(&place, &settings, info);
	if (ret)
		return ret;
	weft_attrs_init(&attrs, info);
	if (attrs.ep_attr.type == FI_EP_MSG && class == FI_CLASS_SEP)
		return weft_refuse(FI_EINVAL, EP_CTRL, "a scalable endpoint is connectionless");
	if (info->handle && info->handle->fclass == FI_CLASS_PEP)
		place.source = *weft_pep_address(info->handle);
	place.hello_kind = attrs.ep_attr.type == FI_EP_MSG ? 0 : WEFT_HELLO;

	struct weft_ep *ep = weft_ep_create(domain, class, context);
	if (!ep)
		return -FI_ENOMEM;
	weft_lock(&domain->lock);
	ret = weft_station_open(&domain->engine, &place,
				context_count(class, attrs.ep_attr.tx_ctx_cnt),
				context_count(class, attrs.ep_attr.rx_ctx_cnt), &ep->station);
	if (!ret)
		configure(ep, &attrs);
	weft_unlock(&domain->lock);
	if (ret) {
		domain->users--;
		free(ep);
		return ret;
	}
	if (class == FI_CLASS_EP) {
		ep->sender = ep->station->senders;
		ep->receiver = ep->station->receivers;
	}
	ep->address_format = info->addr_format;
	*opened = &ep->fid;
	return 0;
}

int weft_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
	return open_endpoint(domain, info, FI_CLASS_EP, ep, context);
}

int weft_sep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **sep,
		  void *context)
{
	return open_endpoint(domain, info, FI_CLASS_SEP, sep, context);
}
