/* Listening, dialing, and reading the events that follow. */
#include "connection.h"

#include "remote.h"
#include "sync.h"

#include <string.h>

union event {
	struct fi_eq_cm_entry entry;
	uint8_t bytes[sizeof(struct fi_eq_cm_entry) + CM_DATA_ROOM];
};

struct cm_data cm_data(size_t size, uint64_t seed)
{
	struct cm_data data = {.size = size};

	pattern_fill(data.bytes, size, seed, 0);
	return data;
}

void want_connections(struct rank *self)
{
	want_rma(self);
	self->hints->ep_attr->type = FI_EP_MSG;
	self->hints->caps &= ~(FI_DIRECTED_RECV | FI_SOURCE);
}

struct fid_pep *start_server(struct rank *self)
{
	struct address *address = &self->board->ranks[SERVER].address;
	struct fid_pep *pep = NULL;

	rank_open_domain(self);
	if (self->id == SERVER) {
		expect_ok(fi_passive_ep(self->fabric, self->info, &pep, NULL));
		expect_ok(fi_pep_bind(pep, &self->eq->fid, 0));
		expect_ok(fi_listen(pep));
		address->size = sizeof(address->bytes);
		expect_ok(fi_getname(&pep->fid, address->bytes, &address->size));
	}
	barrier_idle(self);
	return pep;
}

void stop_server(struct fid_pep *pep)
{
	if (pep)
		expect_ok(fi_close(&pep->fid));
}

struct fid_ep *dial_server(struct rank *self, struct cm_data data)
{
	struct fid_ep *ep = rank_enabled_endpoint(self);

	expect_ok(fi_connect(ep, published_address(self, SERVER)->bytes, data.bytes, data.size));
	return ep;
}

static ssize_t read_event(struct rank *self, uint32_t *type, union event *event)
{
	return fi_eq_sread(self->eq, type, event, sizeof(*event), (int)self->patience * 1000, 0);
}

static struct fi_info *take_event(struct rank *self, uint32_t wanted, const struct fid *subject,
				  const struct cm_data *data)
{
	union event event;
	uint32_t type;

	expect_equal(read_event(self, &type, &event), sizeof(event.entry) + data->size);
	expect_equal(type, wanted);
	expect(event.entry.fid == subject);
	expect(memcmp(event.entry.data, data->bytes, data->size) == 0);
	return event.entry.info;
}

struct fi_info *await_request(struct rank *self, struct fid_pep *pep, struct cm_data data)
{
	struct fi_info *request = take_event(self, FI_CONNREQ, &pep->fid, &data);

	expect(request && request->handle);
	return request;
}

void await_event(struct rank *self, uint32_t type, struct fid_ep *ep, struct cm_data data)
{
	take_event(self, type, &ep->fid, &data);
}

void await_failure(struct rank *self, struct fid_ep *ep, int error, struct cm_data data)
{
	struct fi_eq_err_entry failure = {0};
	union event event;
	uint32_t type;

	expect_equal(read_event(self, &type, &event), -FI_EAVAIL);
	expect_equal(fi_eq_readerr(self->eq, &failure, 0), sizeof(failure));
	expect(failure.fid == &ep->fid);
	expect_equal(failure.err, error);
	expect_equal(failure.err_data_size, data.size);
	expect(!data.size || memcmp(failure.err_data, data.bytes, data.size) == 0);
}

void expect_no_event(struct rank *self)
{
	union event event;
	uint32_t type;

	expect_equal(fi_eq_read(self->eq, &type, &event, sizeof(event), 0), -FI_EAGAIN);
}

struct fid_ep *endpoint_for(struct rank *self, struct fi_info *request)
{
	struct fi_info *own = self->info;

	self->info = request;

	struct fid_ep *ep = rank_enabled_endpoint(self);

	self->info = own;
	return ep;
}

struct fid_ep *accept_next(struct rank *self, struct fid_pep *pep)
{
	struct fi_info *request = await_request(self, pep, NO_CM_DATA);
	struct fid_ep *ep = endpoint_for(self, request);

	expect_ok(fi_accept(ep, NULL, 0));
	fi_freeinfo(request);
	await_event(self, FI_CONNECTED, ep, NO_CM_DATA);
	return ep;
}

void connect_pair(struct rank *self)
{
	struct fid_pep *pep = start_server(self);

	if (self->id == SERVER) {
		self->ep = accept_next(self, pep);
		stop_server(pep);
	} else {
		self->ep = dial_server(self, NO_CM_DATA);
		await_event(self, FI_CONNECTED, self->ep, NO_CM_DATA);
	}
}
