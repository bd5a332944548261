/* Another endpoint, as a station knows it: from its address vector, from its calls, or both. */
#pragma once

#include "proto/station.h"

#include <uthash.h>

struct weft_peer {
	struct weft_conn *conn; /* The one that we send on, or NULL. */
	struct weft_conn *conns;
	fi_addr_t index; /* Or FI_ADDR_NOTAVAIL. */
	size_t awaited;	 /* By directed receives. */

	size_t references;
	struct weft_identity identity;
	struct weft_address address; /* Known once it has had an index. */
	unsigned links_met;	     /* A bit for each kind that it has been reached by. */
	bool hung_up;		     /* That is how its last link ended. */
	UT_hash_handle hh;

	/* While it is awaited with no conn. */
	struct weft_peer *watched_prev, *watched_next;
	unsigned grace; /* The alarms to go before its receives fail, or 0. */
	struct weft_fault loss;
};

/* NULL without memory. */
struct weft_peer *weft_peer_get(struct weft_station *station, const struct weft_identity *identity);
void weft_peer_put(struct weft_station *station, struct weft_peer *peer);
void weft_peers_fini(struct weft_station *station);

/* The peer in use under this address, or NULL. */
WEFT_INLINE struct weft_peer *weft_peer_at(const struct weft_station *station, fi_addr_t address)
{
	return weft_likely(address < station->peer_capacity) ? station->peers[address] : NULL;
}

/* The peer at an address, whether or not it is in use yet. */
int weft_peer_find(struct weft_station *station, fi_addr_t address, struct weft_peer **peer);
int weft_peers_reserve(struct weft_station *station, fi_addr_t index);
/* At an index that is reserved. */
void weft_peer_place(struct weft_station *station, struct weft_peer *peer, fi_addr_t index);
/* The index has left the address vector. */
void weft_peer_forget(struct weft_station *station, fi_addr_t index);

fi_addr_t weft_peer_find_index(struct weft_station *station, struct weft_peer *peer);

WEFT_INLINE fi_addr_t weft_peer_source(const struct weft_receiver *receiver, struct weft_peer *peer)
{
	if (!receiver->names_source)
		return FI_ADDR_NOTAVAIL;
	return weft_likely(peer->index != FI_ADDR_NOTAVAIL)
		       ? peer->index
		       : weft_peer_find_index(receiver->station, peer);
}

/* Only a conn can tell that a peer has died, so one that is awaited gets dialed. */
void weft_peer_watch(struct weft_station *station, struct weft_peer *peer);
/* Its last conn has closed. */
void weft_peer_lose(struct weft_station *station, struct weft_peer *peer,
		    const struct weft_fault *fault);
void weft_peers_take_alarm(struct weft_station *station);

WEFT_INLINE void weft_peer_await(struct weft_station *station, struct weft_peer *peer)
{
	peer->awaited++;
	if (weft_unlikely(!peer->conns))
		weft_peer_watch(station, peer);
}
