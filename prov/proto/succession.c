/* A peer's conns are listed in the order of their turns. */
#include "proto/succession.h"

#include "link/shm/visit.h"

static bool follows_lost_conn(const struct weft_conn *conn)
{
	for (const struct weft_conn *other = conn->peer->conns; other != conn;
	     other = other->peer_next) {
		if (weft_link_is_lost(&other->link))
			return true;
	}
	return false;
}

void weft_succession_review(struct weft_peer *peer)
{
	struct weft_conn *conn;

	DL_FOREACH2(peer->conns, conn, peer_next) {
		if (!weft_conn_awaits_turn(conn) || follows_lost_conn(conn))
			continue;
		conn->deaf = false;
		weft_link_let_in(&conn->link);
	}
}

static void supersede(struct weft_conn *conn)
{
	struct weft_peer *peer = conn->peer;
	struct weft_conn *other;

	DL_DELETE2(peer->conns, conn, peer_prev, peer_next);
	DL_FOREACH2(peer->conns, other, peer_next) {
		if (other->link.open && other->link.incarnation != conn->link.incarnation) {
			weft_link_end(&other->link, FI_ECONNRESET, "it has restarted");
			weft_conn_stop_sending(other);
		}
	}
	DL_APPEND2(peer->conns, conn, peer_prev, peer_next);
}

void weft_succession_begin(struct weft_conn *conn)
{
	bool alone = conn->peer_prev == conn;

	/* One that has hung up may be the predecessor's, whose greeting came in late. */
	if (!alone && !weft_link_has_hung_up(&conn->link))
		supersede(conn);
	conn->deaf = true;
	weft_succession_review(conn->peer);
}
