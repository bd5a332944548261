/* Cross-process copies, and the marks that let a process know when its memory is its own again. */
#include "link/shm/visit.h"

#include "base/barrier.h"
#include "base/log.h"
#include "link/port.h"
#include "link/shm/heaps.h"

#include <unistd.h>

#define SURELY_FITS (64 * WEFT_KIB)

static uint32_t time_call(pid_t pid, const struct iovec *ours, const struct iovec *theirs)
{
	uint64_t least = UINT32_MAX;

	for (int i = 0; i < 3; i++) {
		uint64_t start = weft_now();

		process_vm_readv(pid, ours, 1, theirs, 1, 0);
		least = weft_min(least, weft_now() - start);
	}
	return least;
}

bool weft_shm_probe(struct weft_link *link)
{
	struct weft_shm_link *shm = &link->shm;
	uint64_t cookie = 0;
	struct iovec ours = {&cookie, sizeof(cookie)};
	struct iovec theirs = {(uint8_t *)(uintptr_t)shm->in.pool->cookie_address, sizeof(cookie)};
	const char *obstacle = NULL;

	if (!link->port->settings->direct_copy || !theirs.iov_base)
		obstacle = "FI_WEFT_DIRECT_COPY is off";
	else if (shm->pid <= 0)
		obstacle = "it is in another PID namespace";
	else if (process_vm_readv(shm->pid, &ours, 1, &theirs, 1, 0) < 0)
		obstacle = strerrordesc_np(errno);
	else if (cookie != shm->in.pool->cookie)
		obstacle = "its pid names another process";
	if (obstacle)
		weft_info(EP_DATA, "large transfers with %s go through the ring: %s",
			  weft_socket_text(&link->identity.socket).text, obstacle);
	else
		shm->pace.call = time_call(shm->pid, &ours, &theirs);
	shm->access = obstacle ? WEFT_SHM_DENIED : WEFT_SHM_ALLOWED;
	return !obstacle;
}

bool weft_link_prefers_ring(struct weft_link *link, size_t size)
{
	struct weft_shm_link *shm = &link->shm;

	if (size <= WEFT_PACE_RING_SIZES || (link->open && !weft_link_can_copy(link)))
		return true;
	if (size > WEFT_PACE_EITHER_SIZES)
		return false;
	/* What the ring cannot take at once would wait for our next call. */
	if (size > SURELY_FITS && (!link->open || weft_shm_reader_lags(shm)))
		return false;
	return weft_pace_prefers_ring(&shm->pace, size);
}

static bool is_mapped(struct weft_link *link, const struct iovec *theirs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!weft_link_map(link, (uintptr_t)theirs[i].iov_base, theirs[i].iov_len))
			return false;
	}
	return true;
}

bool weft_link_can_reach(struct weft_link *link, const struct iovec *theirs, size_t count)
{
	return weft_link_is_local(link) &&
	       (is_mapped(link, theirs, count) || weft_link_can_copy(link));
}

static bool copy_mapped(struct weft_link *link, const struct weft_iov *ours,
			const struct weft_iov *theirs, enum weft_direction direction)
{
	size_t done = 0;

	for (size_t i = 0; i < theirs->count; i++) {
		size_t size = theirs->parts[i].iov_len;
		uint8_t *mapped = weft_link_map(link, (uintptr_t)theirs->parts[i].iov_base, size);

		if (!mapped)
			return false;
		done += direction == WEFT_PULL
				? weft_iov_scatter(ours->parts, ours->count, done, mapped, size)
				: weft_iov_gather(mapped, ours->parts, ours->count, done, size);
	}
	return true;
}

/* No process dies, is reaped and has its pid given to another within this time. */
#define PRESENCE_LASTS (50 * WEFT_MICROSECOND)

static bool is_present(struct weft_link *link)
{
	uint64_t now = weft_now();

	if (now - link->shm.seen_at < PRESENCE_LASTS)
		return true;
	if (weft_link_has_hung_up(link))
		return false;
	link->shm.seen_at = now;
	return true;
}

/* A pid is the peer's only while its socket is up: so look before writing, and after reading. */
static bool copy_by_kernel(struct weft_link *link, const struct weft_iov *ours,
			   const struct weft_iov *theirs, enum weft_direction direction)
{
	pid_t pid = link->shm.pid;
	ssize_t copied;

	if (!weft_link_can_copy(link) || (direction == WEFT_PUSH && !is_present(link)))
		return false;
	if (direction == WEFT_PUSH)
		copied = process_vm_writev(pid, ours->parts, ours->count, theirs->parts,
					   theirs->count, 0);
	else
		copied = process_vm_readv(pid, ours->parts, ours->count, theirs->parts,
					  theirs->count, 0);
	if (copied < 0 && (errno == EPERM || errno == ENOSYS || errno == EACCES))
		link->shm.access = WEFT_SHM_DENIED;
	return (size_t)copied == weft_iov_size(ours->parts, ours->count) &&
	       (direction == WEFT_PUSH || is_present(link));
}

bool weft_link_copy(struct weft_link *link, const struct weft_iov *ours,
		    const struct weft_iov *theirs, enum weft_direction direction)
{
	weft_order_accesses();

	uint64_t start = weft_now();
	bool mapped = is_mapped(link, theirs->parts, theirs->count);
	bool copied = mapped ? copy_mapped(link, ours, theirs, direction)
			     : copy_by_kernel(link, ours, theirs, direction);

	if (copied)
		weft_pace_note_copy(&link->shm.pace, weft_iov_size(ours->parts, ours->count),
				    weft_now() - start, !mapped);
	/* What was read counts only if the peer had not yet taken its buffers back. */
	atomic_thread_fence(memory_order_acquire);
	return copied && (direction == WEFT_PUSH || !atomic_load(&link->shm.in.lane->closed));
}

static bool may_hold_accesses(const struct weft_link *link)
{
	return !weft_link_is_local(link) || !link->shm.their_lane ||
	       link->shm.their_lane->entrusted;
}

void weft_link_bar_successor(struct weft_link *link)
{
	if (!weft_link_is_local(link))
		return;
	for (struct weft_link *other = NULL; (other = weft_namesake_after(link, other));) {
		bool superseded =
			!link->dialed && other->greeted && other->incarnation != link->incarnation;
		if ((superseded || weft_link_is_lost(other)) && may_hold_accesses(other))
			link->shm.out.lane->closed = 1;
	}
}

void weft_link_let_in(struct weft_link *link)
{
	if (weft_link_is_local(link))
		link->shm.out.lane->closed = 0;
}

void weft_port_meet_visitors(const struct weft_port *port)
{
	const struct weft_shm_pool *pool = &port->shm.pool;

	if (pool->lanes && pool->barriers && pool->header->heap_count)
		weft_barrier_everywhere();
}

bool weft_shm_is_visiting(const struct weft_link *link, uint64_t mark)
{
	uint64_t visiting = atomic_load(&link->shm.out.lane->visiting);

	return visiting && (!mark || visiting == mark) && !weft_link_has_hung_up(link);
}

void weft_shm_shut_out(struct weft_link *link)
{
	uint64_t deadline = weft_now() + link->port->settings->peer_timeout;

	atomic_store(&link->shm.out.lane->closed, 1);
	/* A peer that reads what we put in our buffers from now on also sees that it is barred. */
	atomic_thread_fence(memory_order_release);
	weft_port_meet_visitors(link->port);
	while (link->spoken && weft_shm_is_visiting(link, 0)) {
		if (weft_now() > deadline) {
			weft_print("%s has been stopped inside a copy for FI_WEFT_PEER_TIMEOUT, "
				   "and may "
				   "yet finish it",
				   weft_socket_text(&link->identity.socket).text);
			return;
		}
		usleep(50);
	}
}
