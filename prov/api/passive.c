/* Passive endpoints, and the connection requests that they raise. */
#include "api/connection.h"
#include "api/hints.h"
#include "api/place.h"
#include "api/unsupported.h"
#include "base/log.h"
#include "queue/eq.h"

#include <stdlib.h>
#include <utlist.h>

/* Beyond this many unanswered requests, callers wait in the listener. */
#define REQUEST_LIMIT 4096

struct pep {
	struct fid_pep fid;
	struct weft_fabric *fabric;
	struct fi_info *info;
	struct fid_eq *eq;
	struct weft_settings settings;
	struct weft_listener listener;
	bool listening;
};

static struct pep *pep_of(struct fid *fid)
{
	return container_of(fid, struct pep, fid.fid);
}

const struct weft_address *weft_pep_address(struct fid *fid)
{
	return &pep_of(fid)->listener.address;
}

static void end_request(struct fid *fid, const struct weft_greeting_data *data)
{
	struct weft_connection_request *request =
		container_of(fid, struct weft_connection_request, fid);

	weft_service_lock();
	if (request->caller)
		weft_caller_reject(request->caller, data);
	if (request->taker)
		*request->taker = NULL;
	DL_DELETE(request->fabric->requests, request);
	request->fabric->request_count--;
	weft_service_unlock();
	free(request);
}

static int request_close(struct fid *fid)
{
	end_request(fid, &(struct weft_greeting_data){0});
	return 0;
}

void weft_connection_requests_close(struct weft_fabric *fabric)
{
	while (fabric->requests)
		fi_close(&fabric->requests->fid);
}

static struct fi_ops request_ops = WEFT_CLOSE_ONLY_OPS(request_close);

static struct fi_info *describe(const struct pep *pep, const struct weft_caller *caller,
				struct fid *handle)
{
	struct weft_address ours = pep->listener.address;
	struct weft_address theirs = {.socket = caller->hello.greeting.identity.socket};
	struct fi_info info = *pep->info;

	if (info.addr_format == FI_SOCKADDR)
		info.addr_format =
			ours.socket.any.sa_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
	info.src_addr = &ours;
	info.dest_addr = &theirs;
	info.src_addrlen = info.dest_addrlen = weft_address_size(info.addr_format);

	struct fi_info *copy = fi_dupinfo(&info);
	if (copy)
		copy->handle = handle;
	return copy;
}

static int take_call(struct weft_listener *listener, struct weft_caller *caller)
{
	struct pep *pep = container_of(listener, struct pep, listener);
	const struct weft_greeting_data *data = &caller->hello.greeting.data;

	if (pep->fabric->request_count == REQUEST_LIMIT)
		return -FI_EAGAIN;
	if (data->size > sizeof(data->bytes))
		return -EPROTO;

	struct weft_connection_request *request = malloc(sizeof(*request));
	struct fi_eq_cm_entry entry = {&pep->fid.fid,
				       request ? describe(pep, caller, &request->fid) : NULL};
	if (entry.info)
		*request = (struct weft_connection_request){
			.fid = {FI_CLASS_CONNREQ, NULL, &request_ops},
			.fabric = pep->fabric,
			.caller = caller};
	if (!entry.info ||
	    weft_eq_post_cm(weft_eq_queue(pep->eq), FI_CONNREQ, &entry, data->bytes, data->size)) {
		fi_freeinfo(entry.info);
		free(request);
		return -FI_ENOMEM;
	}
	DL_APPEND(pep->fabric->requests, request);
	pep->fabric->request_count++;
	weft_caller_detach(caller);
	return 0;
}

static int pep_listen(struct fid_pep *fid)
{
	struct pep *pep = pep_of(&fid->fid);

	if (!pep->eq)
		return weft_refuse(FI_ENOEQ, EP_CTRL, "the passive endpoint has no EQ");
	pep->listening = true;
	return weft_listener_start(&pep->listener, take_call);
}

static int pep_reject(struct fid_pep *fid, fid_t handle, const void *bytes, size_t size)
{
	struct weft_greeting_data data = weft_connection_data(bytes, size);

	(void)fid;
	if (!handle || handle->fclass != FI_CLASS_CONNREQ)
		return weft_refuse(FI_EINVAL, EP_CTRL,
				   "fi_reject needs the handle of a connection request");
	end_request(handle, &data);
	return 0;
}

static int pep_getname(struct fid *fid, void *address, size_t *size)
{
	return weft_address_export(weft_pep_address(fid), pep_of(fid)->info->addr_format, address,
				   size);
}

static int pep_setname(struct fid *fid, void *address, size_t size)
{
	struct pep *pep = pep_of(fid);

	if (pep->listening)
		return weft_refuse(FI_EOPBADSTATE, EP_CTRL, "fi_setname must precede fi_listen");
	return weft_place_change(&pep->listener, pep->info->addr_format, address, size);
}

static int pep_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct pep *pep = pep_of(fid);

	(void)flags;
	return pep->eq ? weft_refuse(FI_EINVAL, EP_CTRL, "the passive endpoint already has an EQ")
		       : weft_eq_get(eq, &pep->eq);
}

static int pep_close(struct fid *fid)
{
	struct pep *pep = pep_of(fid);

	weft_listener_fini(&pep->listener);
	if (pep->eq) {
		weft_eq_forget(weft_eq_queue(pep->eq), fid);
		weft_eq_put(pep->eq);
	}
	fi_freeinfo(pep->info);
	pep->fabric->users--;
	free(pep);
	return 0;
}

static struct fi_ops pep_fid_ops = WEFT_FID_OPS(pep_close, pep_bind, weft_no_control);

static struct fi_ops_ep pep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = weft_no_cancel,
	.getopt = weft_get_cm_option,
	.setopt = weft_no_setopt,
	.tx_ctx = weft_no_tx_ctx,
	.rx_ctx = weft_no_rx_ctx,
	.rx_size_left = weft_no_size_left,
	.tx_size_left = weft_no_size_left,
};

static struct fi_ops_cm pep_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = pep_setname,
	.getname = pep_getname,
	.getpeer = weft_no_getpeer,
	.connect = weft_no_connect,
	.listen = pep_listen,
	.accept = weft_no_accept,
	.reject = pep_reject,
	.shutdown = weft_no_shutdown,
	.join = weft_no_join,
};

/* Requests outlive their passive endpoint, so the fabric keeps the service going for them. */
static int hold_service(struct weft_fabric *fabric)
{
	int ret = weft_service_get();

	if (!ret && atomic_exchange(&fabric->holds_service, true))
		weft_service_put();
	return ret;
}

static int start(struct pep *pep, const struct fi_info *info)
{
	struct weft_listen_request place;
	int ret = weft_settings_read(&pep->settings);

	if (ret)
		return ret;
	weft_apply_domain_key(&pep->settings, info);
	ret = weft_place_of(&place, &pep->settings, info) ?: hold_service(pep->fabric);
	if (ret)
		return ret;
	place.hello_kind = WEFT_HELLO_CONNECTION;
	pep->info = fi_dupinfo(info);
	return pep->info ? weft_listener_init(&pep->listener, &place) : -FI_ENOMEM;
}

int weft_pep_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **fid,
		  void *context)
{
	int ret = weft_info_check(info);

	if (ret)
		return ret;

	struct pep *pep = calloc(1, sizeof(*pep));
	if (!pep)
		return weft_refuse(FI_ENOMEM, EP_CTRL, "no memory for a passive endpoint");
	pep->fid = (struct fid_pep){
		.fid = {FI_CLASS_PEP, context, &pep_fid_ops}, .ops = &pep_ops, .cm = &pep_cm_ops};
	pep->fabric = container_of(fabric, struct weft_fabric, fid);
	ret = start(pep, info);
	if (ret) {
		fi_freeinfo(pep->info);
		free(pep);
		return ret;
	}
	pep->fabric->users++;
	*fid = &pep->fid;
	return 0;
}
