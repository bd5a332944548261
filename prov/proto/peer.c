/* The table of peers, and failing the receives that wait for a lost one. */
#include "proto/peer.h"

#include "base/log.h"
#include "proto/directory.h"
#include "proto/receive.h"

/* A peer's last words may be on a link that has yet to open. This is at least one whole tick. */
#define GRACE_ALARMS 2

struct weft_peer *weft_peer_get(struct weft_station *station, const struct weft_identity *identity)
{
	struct weft_peer *peer;

	HASH_FIND(hh, station->known_peers, identity, sizeof(*identity), peer);
	if (!peer) {
		peer = calloc(1, sizeof(*peer));
		if (!peer)
			return NULL;
		peer->identity = *identity;
		peer->index = FI_ADDR_NOTAVAIL;
		HASH_ADD(hh, station->known_peers, identity, sizeof(*identity), peer);
		if (!peer->hh.tbl) {
			free(peer);
			return NULL;
		}
	}
	peer->references++;
	return peer;
}

/* One that is awaited has a conn or is watched, and so has a reference. */
void weft_peer_put(struct weft_station *station, struct weft_peer *peer)
{
	if (--peer->references)
		return;
	HASH_DEL(station->known_peers, peer);
	free(peer);
}

void weft_peers_fini(struct weft_station *station)
{
	struct weft_peer *peer = station->known_peers;

	HASH_CLEAR(hh, station->known_peers);
	while (peer) {
		struct weft_peer *next = peer->hh.next;

		free(peer);
		peer = next;
	}
	free(station->peers);
}

int weft_peers_reserve(struct weft_station *station, fi_addr_t index)
{
	if (index < station->peer_capacity)
		return 0;

	size_t capacity = 2 * index + 1;
	struct weft_peer **peers =
		reallocarray(station->peers, capacity, sizeof(struct weft_peer *));
	if (!peers)
		return weft_refuse(FI_ENOMEM, EP_DATA, "no memory for %zu peers", capacity);
	while (station->peer_capacity < capacity)
		peers[station->peer_capacity++] = NULL;
	station->peers = peers;
	return 0;
}

void weft_peer_place(struct weft_station *station, struct weft_peer *peer, fi_addr_t index)
{
	if (!station->peers[index])
		peer->references++;
	station->peers[index] = peer;
	if (peer->index == FI_ADDR_NOTAVAIL)
		peer->index = index;
}

int weft_peer_find(struct weft_station *station, fi_addr_t address, struct weft_peer **found)
{
	fi_addr_t index = address & station->address_mask;

	*found = weft_peer_at(station, index);
	if (*found)
		return 0;
	if (station->connected)
		return weft_refuse(FI_ENOTCONN, EP_DATA, "the endpoint is not connected");

	const struct weft_address *entry =
		station->directory ? weft_directory_at(station->directory, index) : NULL;
	if (!entry)
		return weft_refuse(FI_EINVAL, EP_DATA, "fi_addr %zu is not in the AV",
				   (size_t)index);

	int ret = weft_peers_reserve(station, index);
	if (ret)
		return ret;

	struct weft_identity identity = weft_address_identity(entry);
	struct weft_peer *peer = weft_peer_get(station, &identity);
	if (!peer)
		return weft_refuse(FI_ENOMEM, EP_DATA, "no memory for a peer");
	peer->address = *entry;
	weft_peer_place(station, peer, index);
	*found = peer;
	weft_peer_put(station, peer);
	return 0;
}

void weft_peer_forget(struct weft_station *station, fi_addr_t index)
{
	struct weft_peer *peer = weft_peer_at(station, index);

	if (!peer)
		return;
	station->peers[index] = NULL;
	if (peer->index == index)
		peer->index = FI_ADDR_NOTAVAIL;
	weft_peer_put(station, peer);
}

fi_addr_t weft_peer_find_index(struct weft_station *station, struct weft_peer *peer)
{
	fi_addr_t index = station->directory
				  ? weft_directory_find(station->directory, &peer->identity)
				  : FI_ADDR_NOTAVAIL;

	if (index != FI_ADDR_NOTAVAIL && !weft_peers_reserve(station, index)) {
		peer->address = *weft_directory_at(station->directory, index);
		weft_peer_place(station, peer, index);
	}
	return index;
}

void weft_peer_watch(struct weft_station *station, struct weft_peer *peer)
{
	if (peer->watched_prev)
		return;
	if (!station->watched_peers)
		weft_port_set_alarm(&station->port);
	peer->references++;
	DL_APPEND2(station->watched_peers, peer, watched_prev, watched_next);
}

/* Whoever has a public address may simply not have started yet. */
static bool should_exist(const struct weft_peer *peer)
{
	return peer->links_met || !weft_address_is_public(&peer->address);
}

void weft_peer_lose(struct weft_station *station, struct weft_peer *peer,
		    const struct weft_fault *fault)
{
	if (station->connected && peer == weft_peer_at(station, 0))
		station->receivers->bereft = true;
	else if (!peer->awaited)
		return;
	peer->loss = *fault;
	peer->grace = should_exist(peer) ? GRACE_ALARMS : 0;
	weft_peer_watch(station, peer);
}

/* False if there is no more reason to watch it. */
static bool look_after(struct weft_station *station, struct weft_peer *peer)
{
	if (station->connected) {
		/* As on other providers, the end of a connection flushes its receives. */
		peer->loss.error = FI_ECANCELED;
		weft_receives_fail(station, NULL, &peer->loss);
	}
	if (peer->conns || !peer->awaited)
		return false;
	if (peer->grace) {
		if (!--peer->grace)
			weft_receives_fail(station, peer, &peer->loss);
		return peer->grace;
	}

	int ret = should_exist(peer) ? weft_conn_dial(station, peer) : 0;
	if (ret && ret != -FI_EAGAIN)
		weft_peer_lose(station, peer,
			       &(struct weft_fault){-ret, fi_strerror(-ret), peer, 0});
	return !peer->conns;
}

void weft_peers_take_alarm(struct weft_station *station)
{
	struct weft_peer *peer, *next;

	DL_FOREACH_SAFE2(station->watched_peers, peer, next, watched_next) {
		if (look_after(station, peer))
			continue;
		DL_DELETE2(station->watched_peers, peer, watched_prev, watched_next);
		peer->watched_prev = NULL;
		peer->grace = 0;
		weft_peer_put(station, peer);
	}
	if (station->watched_peers)
		weft_port_set_alarm(&station->port);
}
