/* Polling a station. A short message goes from the link to the reader's array in this one body. */
#include "proto/arrival.h"
#include "proto/driver.h"
#include "proto/output.h"

WEFT_INLINE bool is_sated(const struct weft_station *station, const struct weft_cq *reader)
{
	return station->outrun || (reader && !reader->room);
}

/* Takes the next frame, or some of a stream. Returns the share of a call's work that it did. */
WEFT_INLINE size_t step(struct weft_conn *conn, enum weft_verdict *verdict)
{
	struct weft_frame frame;

	if (conn->inflow.left)
		return weft_steps_for(weft_inflow_progress(conn));

	const uint8_t *bytes = weft_link_peek(&conn->link, &frame);
	if (!bytes)
		return 0;
	if (frame.kind == WEFT_SHORT)
		*verdict =
			weft_take_short(conn, (struct weft_body){bytes, frame.size, frame.flags});
	else
		*verdict = weft_input_take(conn, frame.kind,
					   &(struct weft_body){bytes, frame.size, frame.flags});
	if (*verdict != WEFT_TAKEN)
		return 0;
	weft_link_pop(&conn->link, frame);
	return 1 + frame.size / WEFT_BYTES_PER_STEP;
}

/* True if it found work. The conn may be gone afterwards. */
WEFT_NOINLINE static bool take_any_input(struct weft_conn *conn, const struct weft_cq *reader)
{
	enum weft_verdict verdict = WEFT_TAKEN;
	struct weft_link *link = &conn->link;
	size_t steps = 0, more;

	conn->batching = true;
	do
		steps += more = conn->deaf ? 0 : step(conn, &verdict);
	while (more && steps < WEFT_STEPS_PER_CALL && !is_sated(conn->station, reader));
	if (conn->acks_owed)
		weft_output_acks(conn);
	if (conn->unflushed)
		weft_link_flush(link);
	conn->batching = conn->unflushed = false;

	if (verdict == WEFT_MALFORMED || weft_link_is_corrupt(link))
		weft_conn_break(conn, FI_EIO, "it sent a malformed frame");
	/* Nothing else would wake a sleeper for another try. */
	if (verdict == WEFT_LATER)
		weft_port_set_alarm(link->port);
	if (more || verdict == WEFT_LATER || !link->ended || weft_conn_awaits_turn(conn))
		return steps || verdict == WEFT_MALFORMED;

	struct weft_fault fault = weft_conn_fault(conn);
	weft_output_collect_loan(conn);
	weft_conn_close(conn, &fault);
	return true;
}

/* The same, with the usual case apart: short messages from a local peer. */
WEFT_INLINE bool take_input(struct weft_conn *conn, const struct weft_cq *reader)
{
	struct weft_shm_link *shm = &conn->link.shm;
	struct weft_frame frame;
	size_t steps = 0;

	if (weft_unlikely(!weft_link_is_local(&conn->link) || conn->inflow.left || conn->deaf ||
			  conn->link.ended))
		return take_any_input(conn, reader);
	while (weft_shm_load(&shm->in, &frame)) {
		const struct weft_body body = {shm->in.cursor + WEFT_SHM_WORD, frame.size,
					       frame.flags};

		weft_shm_hear(shm, frame);
		if (weft_unlikely(frame.kind != WEFT_SHORT || frame.flags & WEFT_WANTS_ACK ||
				  !weft_shm_fits(&shm->in, frame) ||
				  weft_take_short(conn, body) != WEFT_TAKEN))
			return take_any_input(conn, reader) || steps;
		weft_shm_pop(shm, frame);
		if (++steps == WEFT_STEPS_PER_CALL || is_sated(conn->station, reader))
			break;
	}
	return steps;
}

void weft_station_take_news(struct weft_station *station)
{
	struct weft_link *link;
	unsigned news;

	/* A caller's link may hold sends that it took for done, so it waits for memory. */
	while ((link = weft_port_take_news(&station->port, weft_conn_meet, &news)))
		weft_conn_take_news(weft_conn_of(link), news);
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
	station->outrun = false;
	if (weft_unlikely(worked))
		weft_station_take_news(station);
	weft_port_poll(port, station->quiet);
	DL_FOREACH_SAFE2(port->active, link, next, active_next) {
		if (!weft_link_may_have_input(link) && weft_likely(!link->ended))
			continue;
		worked |= take_input(weft_conn_of(link), reader);
		if (is_sated(station, reader)) {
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
