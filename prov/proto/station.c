/* Opening and closing a station. */
#include "proto/station.h"

#include "base/log.h"
#include "proto/credit.h"
#include "proto/describe.h"
#include "proto/receive.h"

#include <inttypes.h>
#include <unistd.h>

static const struct weft_port_user port_user = {.link_size = sizeof(struct weft_conn),
						.allowance = weft_credit_allowance,
						.rouse = weft_station_rouse};

static void release(struct weft_station *station)
{
	free(station->senders);
	free(station->receivers);
	free(station);
}

static struct weft_station *allocate(struct weft_engine *engine, size_t sender_count,
				     size_t receiver_count)
{
	struct weft_station *station = malloc(sizeof(*station));

	if (!station)
		return NULL;
	*station = (struct weft_station){
		.ops = &engine->ops,
		.engine = engine,
		.address_mask = UINT64_MAX,
		.senders = calloc(sender_count, sizeof(struct weft_sender)),
		.sender_count = sender_count,
		.receivers = calloc(receiver_count, sizeof(struct weft_receiver)),
		.receiver_count = receiver_count};
	if (!station->senders || !station->receivers) {
		release(station);
		return NULL;
	}
	for (size_t i = 0; i < sender_count; i++)
		station->senders[i] = (struct weft_sender){.station = station,
							   .backlog_limit = WEFT_QUEUE_DEFAULT};
	for (size_t i = 0; i < receiver_count; i++)
		weft_receiver_init(&station->receivers[i], engine, station);
	return station;
}

int weft_station_open(struct weft_engine *engine, const struct weft_listen_request *request,
		      size_t sender_count, size_t receiver_count, struct weft_station **opened)
{
	struct weft_station *station = allocate(engine, sender_count, receiver_count);
	struct weft_listen_request own = *request;

	if (!station)
		return weft_refuse(FI_ENOMEM, EP_CTRL, "no memory for an endpoint");
	station->settings = *request->settings;
	own.settings = &station->settings;

	int ret = weft_port_init(&station->port, &own, &port_user);
	if (ret)
		goto release;
	if (station->port.shm.pool.header)
		station->port.shm.pool.header->unattended = !!engine->driver;
	station->port.last_context = receiver_count - 1;
	weft_station_init_source(station);
	ret = weft_engine_add_station(engine, station);
	if (!ret) {
		weft_exhibit_show(&station->exhibit, weft_station_describe, engine->lock);
		*opened = station;
		return 0;
	}

	weft_port_fini(&station->port);
release:
	release(station);
	return ret;
}

void weft_traffic_add(struct weft_traffic *total, const struct weft_traffic *part)
{
	total->sent_messages += part->sent_messages;
	total->sent_bytes += part->sent_bytes;
	total->received_messages += part->received_messages;
	total->received_bytes += part->received_bytes;
	total->direct_bytes += part->direct_bytes;
}

static void print_report(const struct weft_station *station)
{
	for (size_t kind = 0; kind < WEFT_LINK_KINDS; kind++) {
		const struct weft_traffic *traffic = &station->past_traffic[kind];

		if (station->peers_met[kind])
			weft_print("report pid=%d link=%s peers=%" PRIu64 " sent_messages=%" PRIu64
				   " sent_bytes=%" PRIu64 " received_messages=%" PRIu64
				   " received_bytes=%" PRIu64 " direct_bytes=%" PRIu64,
				   getpid(), weft_link_names[kind], station->peers_met[kind],
				   traffic->sent_messages, traffic->sent_bytes,
				   traffic->received_messages, traffic->received_bytes,
				   traffic->direct_bytes);
	}
}

/* Nothing is reported from here on, and a shared receive context is left alone. */
static void silence(struct weft_station *station)
{
	for (size_t i = 0; i < station->sender_count; i++)
		station->senders[i].outlet = (struct weft_outlet){0};
	for (size_t i = 0; i < station->receiver_count; i++)
		weft_receiver_silence(&station->receivers[i]);
}

static size_t count_debts(const struct weft_station *station, const struct weft_conn **creditor)
{
	const struct weft_conn *conn;
	size_t total = 0;

	DL_FOREACH(station->conns, conn) {
		size_t debts = weft_conn_debts(conn);

		if (debts)
			*creditor = conn;
		total += debts;
	}
	return total;
}

static void pay_debts(struct weft_station *station)
{
	const struct weft_conn *creditor = NULL;
	uint64_t deadline = 0;

	for (size_t least = SIZE_MAX, left; (left = count_debts(station, &creditor));) {
		if (left < least) {
			least = left;
			deadline = weft_now() + station->settings.peer_timeout;
		} else if (weft_now() > deadline) {
			weft_print("closing with %zu frames undelivered: %s took nothing for "
				   "FI_WEFT_PEER_TIMEOUT",
				   left, weft_socket_text(&creditor->link.identity.socket).text);
			return;
		}
		if (!weft_station_progress(station))
			weft_engine_pause(station->engine);
	}
}

void weft_station_disconnect(struct weft_station *station)
{
	static const struct weft_fault closing = {FI_ECANCELED, "the endpoint was shut down", NULL,
						  0};
	struct weft_conn *conn;

	weft_station_take_news(station);
	pay_debts(station);
	/* Draining discards input, so other threads must not parse what follows it. */
	DL_FOREACH(station->conns, conn)
		weft_conn_abandon(conn);
	weft_unlock(station->engine->lock);
	weft_port_drain(&station->port);
	weft_lock(station->engine->lock);
	while (station->conns) {
		/* A claimed message outlives its conn, and fails with the link's error. */
		weft_conn_break(station->conns, closing.error, closing.cause);
		weft_conn_close(station->conns, &closing);
	}
	weft_receives_fail(station, NULL, &closing);
}

void weft_station_close(struct weft_station *station)
{
	struct weft_engine *engine = station->engine;

	weft_engine_retire_station(station);
	silence(station);
	weft_station_disconnect(station);
	weft_exhibit_withdraw(&station->exhibit);
	for (size_t i = 0; i < station->receiver_count; i++)
		weft_receiver_fini(&station->receivers[i]);
	weft_peers_fini(station);
	weft_port_fini(&station->port);
	DL_DELETE(engine->stations, station);
	if (station->settings.report)
		print_report(station);
	release(station);
}
