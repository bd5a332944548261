/* Sharing the limit on unexpected messages among a station's peers. */
#include "proto/credit.h"

#include "proto/output.h"

/* More than a ring or a socket holds, so that credit never paces a receiver that keeps up. */
#define LARGEST_WINDOW (4 * WEFT_MIB)
/* These links start with a share of a quarter of the limit, and later ones with the reserve. */
#define EARLY_LINKS 128
/* Anything dearer can be sent as an envelope. */
#define DEAREST_MESSAGE (WEFT_MESSAGE_COST + WEFT_SHORT_LIMIT)

uint32_t weft_credit_allowance(const struct weft_port *port, size_t number)
{
	size_t share =
		number < EARLY_LINKS ? port->settings->unexpected_limit / 4 / EARLY_LINKS : 0;

	return weft_max(weft_min(share, LARGEST_WINDOW), WEFT_CREDIT_RESERVE);
}

static void promise(struct weft_conn *conn, size_t promised)
{
	conn->station->promised += promised - conn->granted;
	conn->promised = conn->granted = promised;
	conn->renew_at = promised / 2;
}

void weft_credit_open(struct weft_conn *conn)
{
	conn->credit +=
		weft_max(conn->link.allowance_taken, WEFT_CREDIT_RESERVE) - WEFT_CREDIT_RESERVE;
	promise(conn, conn->link.allowance_given);
}

/* A restricted peer may send nothing that prompts a renewal, so freed memory must prompt one. */
static void restrict_peer(struct weft_conn *conn, bool restricted)
{
	struct weft_station *station = conn->station;

	if (conn->restricted_prev)
		DL_DELETE2(station->restricted, conn, restricted_prev, restricted_next);
	conn->restricted_prev = NULL;
	if (restricted)
		DL_APPEND2(station->restricted, conn, restricted_prev, restricted_next);
}

void weft_credit_close(struct weft_conn *conn)
{
	promise(conn, 0);
	restrict_peer(conn, false);
}

static size_t window_for(const struct weft_conn *conn)
{
	const struct weft_station *station = conn->station;
	/* The last eighth is for reserves. */
	size_t shared = station->settings.unexpected_limit / 8 * 7;
	size_t taken = station->held + station->promised - conn->granted;
	size_t window = weft_min((shared - weft_min(shared, taken)) / 8, LARGEST_WINDOW);

	return weft_max(window, WEFT_CREDIT_RESERVE - weft_min(conn->held, WEFT_CREDIT_RESERVE));
}

void weft_credit_renew(struct weft_conn *conn)
{
	bool envelopes_only = conn->station->held > conn->station->settings.unexpected_limit / 4;
	size_t window = window_for(conn);
	/* Crumbs are not worth a frame, unless the peer may be stuck for want of them. */
	size_t worthwhile = conn->promised < DEAREST_MESSAGE ? DEAREST_MESSAGE - conn->promised
							     : conn->promised / 2;
	uint32_t grant = window >= conn->promised + worthwhile ? window - conn->promised : 0;

	if (grant || envelopes_only != conn->asked_for_envelopes)
		weft_tell(conn, WEFT_CREDIT, envelopes_only ? WEFT_ENVELOPES_ONLY : 0, &grant);
	conn->asked_for_envelopes = envelopes_only;
	promise(conn, conn->promised + grant);
	conn->renew_at = weft_max(conn->renew_at, DEAREST_MESSAGE);
	restrict_peer(conn, envelopes_only || conn->promised < DEAREST_MESSAGE);
}

void weft_credit_hold(struct weft_conn *conn, size_t cost)
{
	conn->held += cost;
	conn->station->held += cost;
}

void weft_credit_release(struct weft_conn *conn, size_t cost)
{
	struct weft_station *station = conn->station;

	conn->held -= cost;
	station->held -= cost;
	/* The others take turns, since each renewal moves its conn to the end. */
	if (station->restricted)
		weft_credit_renew(station->restricted);
	if (conn->restricted_prev)
		weft_credit_renew(conn);
}
