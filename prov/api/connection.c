/* An endpoint's name, and an FI_EP_MSG one's connection, whose events the service thread posts. */
#include "api/connection.h"

#include "api/endpoint.h"
#include "api/place.h"
#include "api/unsupported.h"
#include "proto/conn.h"
#include "queue/eq.h"

struct weft_greeting_data weft_connection_data(const uint8_t *bytes, size_t size)
{
	struct weft_greeting_data data = {.size = bytes ? weft_min(size, sizeof(data.bytes)) : 0};

	if (data.size)
		memcpy(data.bytes, bytes, data.size);
	return data;
}

int weft_get_cm_option(struct fid *fid, int level, int name, void *value, size_t *size)
{
	if (level == FI_OPT_ENDPOINT && name == FI_OPT_CM_DATA_SIZE)
		return weft_get_size_option(WEFT_GREETING_DATA_LIMIT, value, size);
	return weft_no_getopt(fid, level, name, value, size);
}

/* Under the service lock. */
static void post_state(struct weft_ep *ep, bool is_up, const uint8_t *data, size_t size)
{
	ep->is_up = is_up;
	weft_eq_post_cm(weft_eq_queue(ep->eq), is_up ? FI_CONNECTED : FI_SHUTDOWN,
			&(struct fi_eq_cm_entry){.fid = &ep->fid.fid}, data, size);
}

static void observe(struct weft_port *port, struct weft_link *link, enum weft_link_news news,
		    const struct weft_greeting_data *data)
{
	struct weft_ep *ep = weft_ep_of(weft_station_of(port)->user);
	struct weft_eq *eq = weft_eq_queue(ep->eq);
	size_t size = data ? weft_min(data->size, sizeof(data->bytes)) : 0;

	if (link->greeted) {
		post_state(ep, news == WEFT_LINK_OPENED, size ? data->bytes : NULL, size);
		return;
	}
	weft_eq_post_error(
		eq, &(struct fi_eq_err_entry){.fid = &ep->fid.fid,
					      .context = ep->fid.fid.context,
					      .err = link->error,
					      .prov_errno = link->error,
					      .err_data = size ? (uint8_t *)data->bytes : NULL,
					      .err_data_size = size});
}

void weft_connection_init(struct weft_ep *ep, const struct fi_info *info)
{
	ep->station->connected = true;
	ep->station->address_mask = 0;
	if (info->dest_addr)
		weft_address_import(&ep->peer_address, info->addr_format, info->dest_addr,
				    info->dest_addrlen);

	weft_service_lock();
	ep->station->port.observe = observe;
	if (info->handle && info->handle->fclass == FI_CLASS_CONNREQ) {
		ep->request = container_of(info->handle, struct weft_connection_request, fid);
		if (ep->request->taker)
			*ep->request->taker = NULL;
		ep->request->taker = &ep->request;
	}
	weft_service_unlock();
}

/* The request itself stays, since its user may yet pass it to fi_reject. */
void weft_connection_fini(struct weft_ep *ep)
{
	weft_service_lock();
	ep->station->port.observe = NULL;
	if (ep->request) {
		if (ep->request->caller)
			weft_caller_reject(ep->request->caller, &(struct weft_greeting_data){0});
		ep->request->caller = NULL;
		ep->request->taker = NULL;
		ep->request = NULL;
	}
	weft_service_unlock();
}

static int ep_getname(struct fid *fid, void *address, size_t *size)
{
	struct weft_ep *ep = weft_ep_of(fid);

	if (!ep->station)
		return weft_refuse(FI_ENOSYS, EP_CTRL, "a shared context has no address");
	return weft_address_export(&ep->station->port.listener.address, ep->address_format, address,
				   size);
}

static int ep_setname(struct fid *fid, void *address, size_t size)
{
	struct weft_ep *ep = weft_ep_of(fid);

	weft_lock(&ep->domain->lock);
	int ret = !ep->station || ep->owner || ep->started
			  ? weft_refuse(FI_EOPBADSTATE, EP_CTRL,
					"fi_setname is for an endpoint that is not yet enabled")
			  : weft_place_change(&ep->station->port.listener, ep->address_format,
					      address, size);
	weft_unlock(&ep->domain->lock);
	return ret;
}

static int ep_getpeer(struct fid_ep *fid, void *address, size_t *size)
{
	struct weft_ep *ep = weft_ep_of(&fid->fid);

	if (!ep->has_connected)
		return weft_refuse(FI_ENOTCONN, EP_CTRL, "the endpoint is not connected");
	return weft_address_export(&ep->peer_address, ep->address_format, address, size);
}

static bool takes_connections(const struct weft_ep *ep)
{
	return ep->station && ep->station->connected && !ep->owner;
}

static int prepare(struct weft_ep *ep)
{
	if (!takes_connections(ep))
		return weft_refuse(FI_ENOSYS, EP_CTRL, "only an FI_EP_MSG endpoint connects");
	if (ep->has_connected)
		return weft_refuse(FI_EISCONN, EP_CTRL, "an endpoint connects once");
	if (!ep->eq && (!ep->domain->eq || weft_eq_get(&ep->domain->eq->fid, &ep->eq)))
		return weft_refuse(FI_ENOEQ, EP_CTRL, "the endpoint has no EQ");
	/* FI_CONNECTED is posted before the peer is placed, so that must not fail. */
	return weft_peers_reserve(ep->station, 0) ?: weft_ep_enable(ep);
}

static int dial(struct weft_ep *ep, const uint8_t *address, const struct weft_greeting_data *data)
{
	struct weft_link *link;

	if (address ? weft_address_import(&ep->peer_address, ep->address_format, address,
					  sizeof(struct weft_address)) < 0
		    : !ep->peer_address.socket.any.sa_family)
		return weft_refuse(FI_EINVAL, EP_CTRL,
				   "the address to connect to is not in the endpoint's format");

	int ret = weft_port_dial(&ep->station->port, &ep->peer_address, WEFT_HELLO_CONNECTION, data,
				 &link);
	return ret || weft_conn_attach(link) ? ret : -FI_ENOMEM;
}

static int admit(struct weft_ep *ep, const struct weft_greeting_data *data)
{
	int ret;

	weft_service_lock();
	if (!ep->request || !ep->request->caller) {
		ret = weft_refuse(FI_EINVAL, EP_CTRL,
				  "the endpoint has no connection request to accept");
	} else if (!(ret = weft_port_admit(&ep->station->port, ep->request->caller, data))) {
		ep->request->caller = NULL;
		fi_close(&ep->request->fid);
	}
	weft_service_unlock();
	return ret;
}

static int establish(struct fid_ep *fid, bool accepts, const uint8_t *address, const uint8_t *bytes,
		     size_t size)
{
	struct weft_ep *ep = weft_ep_of(&fid->fid);
	struct weft_greeting_data data = weft_connection_data(bytes, size);

	weft_lock(&ep->domain->lock);
	int ret = prepare(ep) ?: accepts ? admit(ep, &data) : dial(ep, address, &data);
	if (!ret)
		ep->has_connected = true;
	weft_unlock(&ep->domain->lock);
	return ret;
}

static int ep_connect(struct fid_ep *fid, const void *address, const void *data, size_t size)
{
	return establish(fid, false, address, data, size);
}

static int ep_accept(struct fid_ep *fid, const void *data, size_t size)
{
	return establish(fid, true, NULL, data, size);
}

static int ep_shutdown(struct fid_ep *fid, uint64_t flags)
{
	struct weft_ep *ep = weft_ep_of(&fid->fid);

	(void)flags;
	if (!takes_connections(ep))
		return weft_refuse(FI_ENOSYS, EP_CTRL, "only an FI_EP_MSG endpoint shuts down");
	weft_lock(&ep->domain->lock);
	weft_connection_fini(ep);
	ep->has_connected = true;
	weft_station_disconnect(ep->station);
	weft_domain_leave(ep->domain);

	/* If both sides shut down at once, each still waits for the event. */
	weft_service_lock();
	if (ep->is_up)
		post_state(ep, false, NULL, 0);
	weft_service_unlock();
	return 0;
}

struct fi_ops_cm weft_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = ep_setname,
	.getname = ep_getname,
	.getpeer = ep_getpeer,
	.connect = ep_connect,
	.listen = weft_no_listen,
	.accept = ep_accept,
	.reject = weft_no_reject,
	.shutdown = ep_shutdown,
	.join = weft_no_join,
};
