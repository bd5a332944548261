/* Ringing and answering the doorbell, parking quiet links, and going to sleep. */
#include "base/barrier.h"
#include "link/port.h"
#include "link/shm/link.h"

#include <rdma/fabric.h>
#include <utlist.h>

#define POLLS_PER_SWEEP 1024
/* This many links cost less to poll than a doorbell costs to ring. */
#define NEVER_PARKED 4
/* After this many answers with no sleep between, the owner is evidently polling. */
#define ANSWERS_OF_A_POLLER 16

static struct weft_port *port_of(struct weft_shm_port *shm)
{
	return container_of(shm, struct weft_port, shm);
}

int weft_shm_port_init(struct weft_shm_port *shm, const struct weft_settings *settings)
{
	*shm = (struct weft_shm_port){.doorbell = &shm->silent_doorbell,
				      .answers = ANSWERS_OF_A_POLLER};
	if (!settings->links[WEFT_LINK_SHM])
		return 0;

	int ret = weft_shm_pool_init(&shm->pool, settings->direct_copy);
	if (!ret)
		shm->doorbell = &shm->pool.header->doorbell;
	return ret;
}

void weft_shm_port_fini(struct weft_shm_port *shm)
{
	weft_shm_close_remnants(shm);
	if (shm->pool.header)
		weft_shm_pool_fini(&shm->pool);
}

static void wake(const struct weft_link *link)
{
	send(link->socket.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void weft_shm_ring(struct weft_shm_link *shm)
{
	struct weft_link *link = weft_shm_link_of(shm);
	struct weft_shm_header *peer = shm->in.pool;

	if (peer) {
		/* Sequentially consistent: the sleeper sets its flag, then reads the doorbell. */
		atomic_fetch_or(&peer->doorbell, UINT64_C(1) << shm->their_bit);
		if (atomic_load(&peer->sleeping) && atomic_exchange(&peer->sleeping, 0))
			wake(link);
		if (shm->out.always_ring)
			weft_shm_drop_fences(shm);
		return;
	}
	/* The peer may have opened its end and gone to sleep before we know of its doorbell. */
	weft_service_lock();
	if (link->spoken)
		wake(link);
	weft_service_unlock();
}

static void ask_attention(struct weft_shm_port *shm, struct weft_shm_link *link, bool wanted)
{
	if (link->attention == wanted)
		return;
	link->attention = wanted;
	atomic_store_explicit(&link->in.lane->attention, wanted, memory_order_relaxed);
	shm->unfenced |= wanted;
}

static void activate_with_input(struct weft_shm_port *shm, unsigned bit, bool polling)
{
	struct weft_shm_link *link;

	DL_FOREACH2(shm->bells[bit], link, bell_next) {
		if (!weft_shm_has_input(link))
			continue;
		weft_port_activate(weft_shm_link_of(link));
		if (polling && link->attention) {
			weft_port_disarm(port_of(shm));
			ask_attention(shm, link, false);
		}
	}
}

void weft_shm_answer_doorbell(struct weft_shm_port *shm)
{
	bool polling = shm->answers == ANSWERS_OF_A_POLLER;

	shm->answers += !polling;
	/* This acquires the frames of those who rang. */
	for (uint64_t bits = atomic_exchange(shm->doorbell, 0); bits; bits &= bits - 1)
		activate_with_input(shm, __builtin_ctzll(bits), polling);
}

static bool is_drained(const struct weft_link *link)
{
	return !link->ended && !weft_shm_has_input(&link->shm);
}

/* A quiet link is asked to ring at one sweep, and parked at the next. */
static void park_quiet_links(struct weft_shm_port *shm)
{
	struct weft_link *link, *next;
	unsigned kept = 0;

	DL_FOREACH_SAFE2(port_of(shm)->active, link, next, active_next) {
		if (!weft_link_is_local(link))
			continue;

		bool quiet = link->shm.swept_cursor == link->shm.in.cursor && is_drained(link);
		link->shm.swept_cursor = link->shm.in.cursor;
		if (!quiet || kept++ < NEVER_PARKED)
			continue;
		if (link->shm.attention)
			weft_port_deactivate(link);
		else
			ask_attention(shm, &link->shm, true);
	}
}

void weft_shm_sweep(struct weft_shm_port *shm)
{
	struct weft_shm_link *link;

	shm->polls_to_sweep = POLLS_PER_SWEEP;
	park_quiet_links(shm);
	/* However many links share a bit, it checks about one a sweep. */
	if (shm->sweeps++ % (1 + shm->pool.lanes / WEFT_SHM_BELLS))
		return;

	unsigned bit = shm->checked_bit++ % WEFT_SHM_BELLS;
	/* Parking takes no barrier, so a frame written just then may have rung no bell. */
	activate_with_input(shm, bit, false);
	DL_FOREACH2(shm->bells[bit], link, bell_next)
		weft_shm_reclaim(&link->out);
}

void weft_shm_declare_sleep(struct weft_shm_port *shm)
{
	/* Sequentially consistent: a writer rings, then reads the flag. */
	atomic_store(&shm->pool.header->sleeping, 1);
	shm->answers = 0;
	if (atomic_load(shm->doorbell))
		weft_shm_answer_doorbell(shm);
}

void weft_shm_arm(struct weft_shm_port *shm)
{
	struct weft_link *link, *next;
	unsigned kept = 0;

	if (!shm->pool.header)
		return;
	DL_FOREACH_SAFE2(port_of(shm)->active, link, next, active_next) {
		if (!weft_link_is_local(link))
			continue;
		ask_attention(shm, &link->shm, true);
		/* One that mostly sleeps polls too seldom for sweeps to park its links. */
		if (is_drained(link) && kept++ >= NEVER_PARKED)
			weft_port_deactivate(link);
	}
	weft_shm_declare_sleep(shm);
	if (!shm->unfenced)
		return;

	/* After this, each writer either sees the request for attention or has its frame seen. */
	if (shm->pool.barriers)
		weft_barrier_everywhere();
	shm->unfenced = false;
	for (unsigned bit = 0; bit < WEFT_SHM_BELLS; bit++)
		activate_with_input(shm, bit, false);
}

void weft_shm_disarm(struct weft_shm_port *shm)
{
	if (shm->pool.header)
		atomic_store_explicit(&shm->pool.header->sleeping, 0, memory_order_relaxed);
}
