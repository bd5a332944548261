/* Polling a station. A short message goes from the link to the reader's array in this one body. */
#include "proto/arrival.h"
#include "proto/driver.h"
#include "proto/output.h"

/* Bounds one call, so that other conns and threads get their turn. */
#define STEPS_PER_CALL 256
#define BYTES_PER_STEP (8 * WEFT_KIB)

WEFT_INLINE bool is_sated(const struct weft_cq *reader)
{
	return reader && !reader->room;
}

WEFT_NOINLINE static void run_dry(struct weft_conn *conn, bool malformed)
{
	if (malformed || weft_link_is_corrupt(&conn->link))
		weft_conn_break(conn, FI_EIO, "it sent a malformed frame");
	if (conn->link.ended) {
		struct weft_fault fault = weft_conn_fault(conn);

		weft_output_collect_loan(conn);
		weft_conn_close(conn, &fault);
	}
}

/* True if it found work. The conn may be gone afterwards. */
WEFT_INLINE bool take_input(struct weft_conn *conn, const struct weft_cq *reader)
{
	enum weft_verdict verdict = WEFT_TAKEN;
	struct weft_link *link = &conn->link;
	size_t steps = 0;
	bool dry = false;

	conn->batching = true;
	do {
		struct weft_frame frame;
		const uint8_t *bytes;

		if (weft_unlikely(conn->broken)) {
			dry = true;
		} else if (weft_unlikely(conn->inflow.left)) {
			size_t size = weft_inflow_progress(conn);

			dry = !size;
			steps += (size + BYTES_PER_STEP - 1) / BYTES_PER_STEP;
		} else if ((bytes = weft_link_peek(link, &frame))) {
			if (weft_likely(frame.kind == WEFT_SHORT))
				verdict = weft_take_short(
					conn, (struct weft_body){bytes, frame.size, frame.flags});
			else
				verdict = weft_input_take(
					conn, frame.kind,
					&(struct weft_body){bytes, frame.size, frame.flags});
			if (weft_unlikely(verdict != WEFT_TAKEN))
				break;
			weft_link_pop(link, frame);
			steps++;
		} else {
			dry = true;
		}
	} while (!dry && steps < STEPS_PER_CALL && !is_sated(reader));

	if (conn->acks_owed)
		weft_output_acks(conn);
	if (conn->unflushed)
		weft_link_flush(link);
	conn->batching = conn->unflushed = false;

	bool over =
		verdict == WEFT_MALFORMED || (dry && (link->ended || weft_link_is_corrupt(link)));
	if (weft_unlikely(over))
		run_dry(conn, verdict == WEFT_MALFORMED);
	return steps || over;
}

void weft_station_take_news(struct weft_station *station)
{
	struct weft_link *link;
	unsigned news;

	while ((link = weft_port_take_news(&station->port, &news))) {
		struct weft_conn *conn = weft_conn_of(link);

		if (conn->peer || weft_conn_attach(station, link))
			weft_conn_take_news(conn, news);
	}
	if (weft_port_take_alarm(&station->port))
		weft_peers_take_alarm(station);
	/* The news is gone from the descriptor, and what it left to do is not. */
	weft_port_disarm(&station->port);
}

WEFT_NOINLINE static bool serve_busy(struct weft_station *station)
{
	struct weft_conn *conn, *next;
	bool worked = false;

	DL_FOREACH_SAFE2(station->busy, conn, next, busy_next)
		worked |= weft_output_progress(conn);
	return worked;
}

/* The links after it go first next time, so that a busy peer starves none. */
WEFT_NOINLINE static void start_from(struct weft_port *port, struct weft_link *link)
{
	while (port->active != link) {
		struct weft_link *first = port->active;

		weft_port_deactivate(first);
		weft_port_activate(first);
	}
}

static bool progress(struct weft_source *source, const struct weft_cq *reader)
{
	struct weft_station *station = container_of(source, struct weft_station, source);
	struct weft_port *port = &station->port;
	struct weft_link *link, *next;
	bool worked = atomic_load_explicit(&port->has_news, memory_order_relaxed);

	station->attended = true;
	if (weft_unlikely(worked))
		weft_station_take_news(station);
	weft_port_poll(port, station->quiet);
	DL_FOREACH_SAFE2(port->active, link, next, active_next) {
		if (!weft_link_may_have_input(link) && weft_likely(!link->ended))
			continue;
		worked |= take_input(weft_conn_of(link), reader);
		if (is_sated(reader)) {
			if (next)
				start_from(port, next);
			break;
		}
	}
	if (station->busy)
		worked |= serve_busy(station);
	worked |= weft_agenda_settle(&station->engine->agenda);
	station->quiet = !worked;
	/* We may have taken the wake-up that sleepers need for what we leave undone. */
	if (weft_unlikely(port->armed) && worked)
		weft_port_disarm(port);
	return worked;
}

bool weft_station_progress(struct weft_station *station)
{
	return progress(&station->source, NULL);
}

static bool arm(struct weft_source *source)
{
	struct weft_station *station = container_of(source, struct weft_station, source);

	weft_port_arm(&station->port);
	station->quiet = true;
	return !progress(source, NULL) && station->port.armed;
}

void weft_station_rouse(struct weft_port *port)
{
	struct weft_station *station = weft_station_of(port);
	struct weft_feed *feed;

	DL_FOREACH(station->feeds, feed)
		weft_wait_wake(feed->wait);
	if (station->driven)
		weft_driver_wake(station->engine->driver);
}

void weft_station_init_source(struct weft_station *station)
{
	station->source = (struct weft_source){progress, arm, station->port.epoll_fd};
}
