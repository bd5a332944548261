/* A conn's life. Each side sends on one conn to a peer until that conn ends, which keeps order. */
#include "proto/conn.h"

#include "base/log.h"
#include "proto/credit.h"
#include "proto/output.h"
#include "proto/succession.h"
#include "proto/unexpected.h"

bool weft_conn_meet(struct weft_link *link)
{
	struct weft_station *station = weft_station_of(link->port);
	struct weft_conn *conn = weft_conn_of(link);

	if (conn->peer)
		return true;
	conn->peer = weft_peer_get(station, &link->identity);
	if (!conn->peer)
		return false;
	conn->station = station;
	conn->credit = WEFT_CREDIT_RESERVE;
	DL_APPEND(station->conns, conn);
	DL_APPEND2(conn->peer->conns, conn, peer_prev, peer_next);
	return true;
}

struct weft_conn *weft_conn_attach(struct weft_link *link)
{
	if (weft_conn_meet(link))
		return weft_conn_of(link);
	weft_warn(EP_CTRL, "no memory for the peer %s",
		  weft_socket_text(&link->identity.socket).text);
	weft_link_close(link);
	free(weft_conn_of(link));
	return NULL;
}

int weft_conn_dial(struct weft_station *station, struct weft_peer *peer)
{
	struct weft_link *link;
	int ret = weft_port_dial(&station->port, &peer->address, WEFT_HELLO, NULL, &link);

	if (ret)
		return ret;
	/* Its port may have gone to any program, which would pass for a stopped peer. */
	if (peer->hung_up)
		weft_link_expect_answer(link);
	peer->conn = weft_conn_attach(link);
	return peer->conn ? 0 : -FI_ENOMEM;
}

static void take_any_news(struct weft_station *station)
{
	if (station->port.has_news)
		weft_station_take_news(station);
}

int weft_conn_reach(struct weft_station *station, fi_addr_t address, struct weft_conn **reached)
{
	struct weft_peer *peer;
	struct weft_conn *conn;

	take_any_news(station);

	int ret = weft_peer_find(station, address, &peer);
	if (ret)
		return ret;
	/* The peer may have called already. A second link would double what the pair costs. */
	if (!peer->conns) {
		weft_listener_take_local_calls(&station->port.listener);
		take_any_news(station);
	}
	DL_FOREACH2(peer->conns, conn, peer_next) {
		if (!peer->conn && weft_conn_is_alive(conn) &&
		    (station->connected || !weft_link_is_lost(&conn->link)))
			peer->conn = conn;
	}
	if (!peer->conn)
		ret = station->connected
			      ? weft_refuse(FI_ENOTCONN, EP_DATA, "the connection has ended")
			      : weft_conn_dial(station, peer);
	*reached = peer->conn;
	return ret;
}

void weft_conn_stop_sending(struct weft_conn *conn)
{
	conn->clear = false;
	if (conn->peer->conn == conn)
		conn->peer->conn = NULL;
}

static void open_conn(struct weft_conn *conn)
{
	struct weft_peer *peer = conn->peer;
	unsigned kind_bit = 1U << conn->link.kind;

	weft_succession_begin(conn);
	conn->station->peers_met[conn->link.kind] += !(peer->links_met & kind_bit);
	peer->links_met |= kind_bit;
	if (conn->station->connected)
		weft_peer_place(conn->station, peer, 0);
	weft_credit_open(conn);
	while (conn->ops[WEFT_UNCONFIRMED])
		weft_op_end(conn->ops[WEFT_UNCONFIRMED], NULL);
	weft_output_review(conn);
}

/* MPI libraries drop the text of an error entry, which leaves no trace of a firewall or a wrong
 * interface. One line is enough for that, however many peers are affected. */
static void announce_unreachable(const struct weft_conn *conn)
{
	static atomic_bool announced;

	if (!conn->station->connected && !atomic_exchange(&announced, true))
		weft_print("cannot reach %s: %s",
			   weft_socket_text(&conn->peer->identity.socket).text, conn->link.cause);
}

void weft_conn_take_news(struct weft_conn *conn, unsigned news)
{
	if (news & WEFT_LINK_OPENED)
		open_conn(conn);
	if (!(news & WEFT_LINK_ENDED))
		return;
	weft_conn_stop_sending(conn);
	/* An open one closes once its input has been taken. */
	if (!conn->link.open) {
		struct weft_fault fault = weft_conn_fault(conn);

		announce_unreachable(conn);
		weft_conn_close(conn, &fault);
	}
}

void weft_conn_abandon(struct weft_conn *conn)
{
	conn->broken = conn->deaf = true;
	weft_conn_stop_sending(conn);
}

void weft_conn_break(struct weft_conn *conn, int error, const char *cause)
{
	weft_conn_abandon(conn);
	weft_link_end(&conn->link, error, cause);
}

struct weft_fault weft_conn_fault(const struct weft_conn *conn)
{
	return (struct weft_fault){conn->link.error, conn->link.cause, conn->peer, 0};
}

void weft_conn_add_traffic(const struct weft_conn *conn, struct weft_traffic *total)
{
	weft_traffic_add(total, &conn->traffic);
	total->direct_bytes += conn->link.direct_bytes;
}

void weft_conn_free_if_unused(struct weft_conn *conn)
{
	if (!conn->closed || conn->held)
		return;
	weft_peer_put(conn->station, conn->peer);
	free(conn);
}

void weft_conn_close(struct weft_conn *conn, const struct weft_fault *fault)
{
	/* Those that were started fail first. */
	static const enum weft_stage order[] = {
		WEFT_UNCONFIRMED, WEFT_UNACKED, WEFT_COPYING, WEFT_RELAYING, WEFT_AWAITING,
		WEFT_BULK,	  WEFT_READING, WEFT_WRITING, WEFT_PARKED,   WEFT_BACKLOG};
	static_assert(count_of(order) == WEFT_STAGES, "none is left out");
	struct weft_station *station = conn->station;
	struct weft_peer *peer = conn->peer;

	/* This keeps the peer out of our buffers, so it precedes handing them back. */
	weft_link_close(&conn->link);
	weft_conn_abandon(conn);
	weft_output_close(conn);
	weft_credit_close(conn);
	for (size_t i = 0; i < WEFT_STAGES; i++) {
		while (conn->ops[order[i]])
			weft_op_end(conn->ops[order[i]], fault);
	}
	weft_unexpected_drop_unfinished(conn);

	weft_conn_add_traffic(conn, &station->past_traffic[conn->link.kind]);
	DL_DELETE(station->conns, conn);
	DL_DELETE2(peer->conns, conn, peer_prev, peer_next);
	weft_succession_review(peer);
	if (conn->link.open)
		peer->hung_up = fault->error == FI_ECONNRESET;
	if (!peer->conns)
		weft_peer_lose(station, peer, fault);
	conn->closed = true;
	weft_conn_free_if_unused(conn);
}

size_t weft_conn_debts(const struct weft_conn *conn)
{
	size_t debts = conn->note_count;
	const struct weft_op *op;

	DL_FOREACH(conn->ops[WEFT_BACKLOG], op)
		debts += weft_is_fire_and_forget(op->flags);
	op = conn->ops[WEFT_WRITING];
	debts += op && op->role == WEFT_SENDING && weft_is_fire_and_forget(op->flags);
	return weft_conn_is_alive(conn) ? debts : 0;
}
