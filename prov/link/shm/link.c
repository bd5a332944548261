/* Opening and closing the two lanes of a link. */
#include "link/shm/link.h"

#include "base/log.h"
#include "link/port.h"
#include "link/shm/heaps.h"
#include "link/shm/visit.h"

#include <stdlib.h>
#include <utlist.h>

static uint32_t lane_offset(const struct weft_shm_writer *out)
{
	return (uint8_t *)out->lane - (uint8_t *)out->pool->header;
}

static int shm_init(struct weft_link *link, struct weft_greeting *ours)
{
	struct weft_shm_port *port = &link->port->shm;
	uint32_t offset = weft_shm_pool_get(&port->pool, WEFT_SHM_PAGE);

	if (!offset)
		return weft_refuse(FI_ENOSPC, EP_CTRL, "no room for another local peer");

	uint8_t *page = memset((uint8_t *)port->pool.header + offset, 0, WEFT_SHM_PAGE);
	link->shm.out = weft_shm_writer_of(&port->pool, (struct weft_shm_lane *)page);
	link->shm.out.always_ring = true;
	link->shm.our_bit = port->next_bit++ % WEFT_SHM_BELLS;
	port->pool.lanes++;
	ours->lane = offset;
	ours->bell_bit = link->shm.our_bit;
	ours->barriers = port->pool.barriers;
	return 0;
}

static int shm_meet(struct weft_link *link, const struct weft_greeting *theirs, int fd)
{
	struct weft_shm_link *shm = &link->shm;

	if (fd < 0 || !theirs->lane || theirs->lane % WEFT_SHM_PAGE ||
	    theirs->lane >= WEFT_SHM_POOL_SIZE)
		return -EPROTO;

	int ret = weft_shm_pool_map(fd, &shm->their_pool);
	if (ret)
		return ret;
	shm->their_lane = (struct weft_shm_lane *)((uint8_t *)shm->their_pool + theirs->lane);
	shm->their_bit = theirs->bell_bit % WEFT_SHM_BELLS;
	shm->their_barriers = theirs->barriers;
	shm->pid = weft_local_peer(link->socket.fd);
	return 0;
}

static void shm_adopt(struct weft_link *link)
{
	struct weft_shm_link *shm = &link->shm;

	shm->in = weft_shm_reader_of(shm->their_pool, shm->their_lane);
	weft_shm_drop_fences(shm);
	DL_APPEND2(link->port->shm.bells[shm->our_bit], shm, bell_prev, bell_next);
	/* Sleepers have not asked this link for attention. */
	weft_port_disarm(link->port);
	if (link->dialed)
		weft_shm_ring(shm);
}

static void release_lane(struct weft_shm_writer *out)
{
	for (uint32_t i = out->reclaimed; i != out->opened; i++) {
		struct weft_shm_segment *segment = &out->segments[i % WEFT_SHM_SEGMENTS];

		if (segment->size)
			weft_shm_pool_put(out->pool, segment->offset, segment->size);
	}
	weft_shm_pool_put(out->pool, lane_offset(out), WEFT_SHM_PAGE);
}

/* The lane of a closed link, which its peer may use until it hangs up too. */
struct weft_shm_remnant {
	struct weft_watch socket;
	struct weft_shm_port *port;
	struct weft_shm_remnant *prev, *next;
	struct weft_shm_writer out;
};

static void remnant_close(struct weft_shm_remnant *remnant)
{
	weft_watch_close(&remnant->socket);
	DL_DELETE(remnant->port->remnants, remnant);
	free(remnant);
}

static void remnant_ready(struct weft_watch *watch, uint32_t events)
{
	struct weft_shm_remnant *remnant = container_of(watch, struct weft_shm_remnant, socket);

	(void)events;
	if (!weft_has_hung_up(watch->fd))
		return;
	release_lane(&remnant->out);
	remnant_close(remnant);
}

/* Without memory for this, the lane is never reused. */
static void release_lane_later(struct weft_link *link)
{
	struct weft_shm_remnant *remnant = malloc(sizeof(*remnant));

	if (!remnant)
		return;
	*remnant = (struct weft_shm_remnant){.port = &link->port->shm, .out = link->shm.out};
	shutdown(link->socket.fd, SHUT_WR);
	weft_service_lock();
	DL_APPEND(remnant->port->remnants, remnant);
	weft_watch_move(&remnant->socket, &link->socket, remnant_ready);
	if (weft_watch_change(&remnant->socket, EPOLLRDHUP))
		remnant_close(remnant);
	weft_service_unlock();
}

void weft_shm_close_remnants(struct weft_shm_port *port)
{
	struct weft_shm_remnant *remnant, *next;

	weft_service_lock();
	DL_FOREACH_SAFE(port->remnants, remnant, next)
		remnant_close(remnant);
	weft_service_unlock();
}

static void shm_fini(struct weft_link *link)
{
	struct weft_shm_link *shm = &link->shm;

	if (link->open)
		DL_DELETE2(link->port->shm.bells[shm->our_bit], shm, bell_prev, bell_next);
	weft_shm_shut_out(link);
	weft_shm_unmap_heaps(link);
	if (shm->their_pool)
		weft_shm_pool_unmap(shm->their_pool);
	if (!link->spoken || weft_link_has_hung_up(link))
		release_lane(&shm->out);
	else
		release_lane_later(link);
	shm->out.pool->lanes--;
}

static void shm_ready(struct weft_link *link)
{
	char byte;

	if (!link->open)
		return;
	for (int i = 0; i < 64 && recv(link->socket.fd, &byte, 1, MSG_DONTWAIT) > 0; i++)
		continue;
	/* Whoever sent the byte cleared the flag, and other threads may sleep on. */
	if (link->port->armed)
		weft_shm_declare_sleep(&link->port->shm);
	weft_port_activate(link);
}

/* Once the hello is sent, the peer can read our pool whether or not we are there. */
static size_t shm_undelivered(struct weft_link *link)
{
	const struct weft_shm_writer *out = &link->shm.out;

	return !link->spoken && out->cursor != (const uint8_t *)(out->lane + 1);
}

static size_t shm_write(struct weft_link *link, const struct iovec *parts, size_t count)
{
	return weft_shm_write(&link->shm, parts, count);
}

static size_t shm_read(struct weft_link *link, const struct iovec *parts, size_t count)
{
	return weft_shm_read(&link->shm, parts, count);
}

/* link.h calls the ring directly for frames. */
const struct weft_link_ops weft_shm_ops = {
	.init = shm_init,
	.meet = shm_meet,
	.adopt = shm_adopt,
	.fini = shm_fini,
	.ready = shm_ready,
	.undelivered = shm_undelivered,
	.write = shm_write,
	.read = shm_read,
};
