/*
 * A lone message is written at once; a burst is gathered into one write. What is gathered leaves
 * when the owner idles or the buffer fills, or else by the service thread.
 */
#include "base/log.h"
#include "link/port.h"
#include "link/tcp/link.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <utlist.h>

/* Messages closer together than this, with no idle poll between them, are a burst. */
#define BURST_GAP (20 * WEFT_MICROSECOND)
#define FLUSH_DELAY (750 * WEFT_MICROSECOND)
/* Copying more than this costs as much as the system call that it saves. */
#define GATHER_LIMIT (32 * WEFT_KIB)
/* Where a long stream starts in its write: past the usual offsets of buffers in their pages. */
#define STREAM_OFFSET (4 * WEFT_CACHE_LINE)

static size_t buffered(const struct weft_tcp_link *tcp)
{
	return tcp->out.end - tcp->out.start;
}

/* Under the lock. Writes the buffer, then `parts`; returns what it wrote of those. */
static size_t send_out(struct weft_tcp_link *tcp, const struct iovec *parts, size_t count)
{
	struct weft_tcp_buffer *out = &tcp->out;
	struct iovec all[WEFT_IOV_LIMIT + 1] = {{out->bytes + out->start, buffered(tcp)}};
	ssize_t size;

	if (tcp->fd < 0 || tcp->broken || (!count && !buffered(tcp)))
		return 0;
	if (count) {
		memcpy(all + 1, parts, count * sizeof(*parts));
		size = sendmsg(tcp->fd, &(struct msghdr){.msg_iov = all, .msg_iovlen = count + 1},
			       MSG_NOSIGNAL);
	} else {
		size = send(tcp->fd, all[0].iov_base, all[0].iov_len, MSG_NOSIGNAL);
	}
	tcp->written_at = weft_now();
	tcp->last_frame = 0;
	if (size < 0) {
		/* The stream has a hole now. Shutting it down tells both sides. */
		tcp->broken = errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM;
		if (tcp->broken)
			shutdown(tcp->fd, SHUT_RDWR);
		return 0;
	}

	size_t own = weft_min(size, buffered(tcp));
	out->start += own;
	if (!buffered(tcp))
		out->start = out->end = 0;
	return size - own;
}

static size_t owner_sends(struct weft_tcp_link *tcp, const struct iovec *parts, size_t count)
{
	tcp->idle_polls = tcp->link->port->tcp.idle_polls;
	return send_out(tcp, parts, count);
}

static void forget_dirty(struct weft_tcp_link *tcp)
{
	if (tcp->dirty_prev)
		DL_DELETE2(tcp->link->port->tcp.dirty, tcp, dirty_prev, dirty_next);
	tcp->dirty_prev = NULL;
}

/* Ends the owner's turn at the lock, and sees that anything it leaves will be sent. */
static void owner_unlocks(struct weft_tcp_link *tcp)
{
	struct weft_tcp_port *port = &tcp->link->port->tcp;
	bool dirty = buffered(tcp) && !tcp->broken;

	pthread_mutex_unlock(&tcp->lock);
	if (!dirty) {
		forget_dirty(tcp);
		return;
	}
	if (!tcp->dirty_prev)
		DL_APPEND2(port->dirty, tcp, dirty_prev, dirty_next);
	/* The timer clears the flag before it takes our lock. */
	if (atomic_load(&tcp->due))
		return;

	struct weft_tcp_link *first = port->due;
	tcp->due = true;
	do
		tcp->next_due = first;
	while (!atomic_compare_exchange_weak(&port->due, &first, tcp));
	if (!first)
		weft_timer_start(&port->flush_timer, FLUSH_DELAY);
}

static bool is_in_burst(const struct weft_tcp_link *tcp)
{
	return tcp->idle_polls == tcp->link->port->tcp.idle_polls &&
	       weft_now() - tcp->written_at < BURST_GAP;
}

static bool has_room(const struct weft_tcp_link *tcp, size_t size)
{
	return size <= WEFT_TCP_BUFFER_SIZE - tcp->out.end;
}

uint8_t *weft_tcp_reserve(struct weft_link *link, size_t size)
{
	struct weft_tcp_link *tcp = link->tcp;

	pthread_mutex_lock(&tcp->lock);
	if (!has_room(tcp, WEFT_FRAME_HEADER + size))
		owner_sends(tcp, NULL, 0);
	weft_tcp_note_blocked(tcp, tcp->broken || !has_room(tcp, WEFT_FRAME_HEADER + size));
	if (!tcp->blocked)
		return tcp->out.bytes + tcp->out.end + WEFT_FRAME_HEADER;
	owner_unlocks(tcp);
	return NULL;
}

void weft_tcp_commit(struct weft_link *link, struct weft_frame frame, bool more)
{
	struct weft_tcp_link *tcp = link->tcp;

	weft_frame_store(tcp->out.bytes + tcp->out.end, frame);
	tcp->last_frame = WEFT_FRAME_HEADER + frame.size;
	tcp->out.end += tcp->last_frame;
	if (more) {
		pthread_mutex_unlock(&tcp->lock);
		return;
	}
	if (!is_in_burst(tcp))
		owner_sends(tcp, NULL, 0);
	owner_unlocks(tcp);
}

/*
 * A write to an idle socket tends to start a page of the kernel's. On Zen, the kernel's copy runs
 * at half speed if its target lies 1 to 31 bytes further into a page than its source, as a payload
 * from malloc would behind its frame.
 */
static void place_stream(struct weft_tcp_link *tcp, const struct iovec *parts)
{
	size_t frame = tcp->last_frame;
	size_t offset = STREAM_OFFSET + (uintptr_t)parts->iov_base % WEFT_CACHE_LINE;
	uint8_t *start = tcp->out.bytes + tcp->out.start;

	if (!tcp->link->open || !frame || frame != buffered(tcp) ||
	    frame + WEFT_FRAME_HEADER > offset || !has_room(tcp, offset))
		return;

	size_t padding = offset - frame;
	memmove(start + padding, start, frame);
	memset(start, 0, padding);
	weft_frame_store(start,
			 (struct weft_frame){padding - WEFT_FRAME_HEADER, WEFT_TCP_PADDING, 0});
	tcp->out.end += padding;
}

size_t weft_tcp_write(struct weft_link *link, const struct iovec *parts, size_t count)
{
	struct weft_tcp_link *tcp = link->tcp;
	size_t wanted = weft_iov_size(parts, count), size;

	pthread_mutex_lock(&tcp->lock);
	if (wanted <= GATHER_LIMIT && has_room(tcp, wanted) && !tcp->broken && is_in_burst(tcp)) {
		size = weft_iov_gather(tcp->out.bytes + tcp->out.end, parts, count, 0, wanted);
		tcp->out.end += size;
	} else {
		if (wanted >= WEFT_TCP_LONG_STREAM)
			place_stream(tcp, parts);
		size = owner_sends(tcp, parts, count);
	}
	weft_tcp_note_blocked(tcp, size < wanted);
	owner_unlocks(tcp);
	return size;
}

void weft_tcp_flush(struct weft_link *link)
{
	pthread_mutex_lock(&link->tcp->lock);
	owner_sends(link->tcp, NULL, 0);
	owner_unlocks(link->tcp);
}

void weft_tcp_flush_dirty(struct weft_port *port, bool idle)
{
	struct weft_tcp_link *tcp, *next;

	DL_FOREACH_SAFE2(port->tcp.dirty, tcp, next, dirty_next) {
		pthread_mutex_lock(&tcp->lock);
		if (idle || !is_in_burst(tcp))
			owner_sends(tcp, NULL, 0);
		owner_unlocks(tcp);
	}
}

void weft_tcp_writable(struct weft_link *link)
{
	struct weft_tcp_link *tcp = link->tcp;

	pthread_mutex_lock(&tcp->lock);
	tcp->fd = link->socket.fd;
	send_out(tcp, NULL, 0);

	bool stuck = buffered(tcp) && !tcp->broken;
	pthread_mutex_unlock(&tcp->lock);
	weft_watch_change(&link->socket, EPOLLRDHUP | (stuck ? EPOLLOUT : 0));
}

/* Under the service lock. */
static void flush_due_except(struct weft_tcp_port *port, const struct weft_tcp_link *spared)
{
	for (struct weft_tcp_link *tcp = atomic_exchange(&port->due, NULL), *next; tcp;
	     tcp = next) {
		struct weft_link *link = tcp->link;

		next = tcp->next_due;
		tcp->due = false;
		if (tcp != spared && link->kind == WEFT_LINK_TCP && link->greeted && !link->error)
			weft_tcp_writable(link);
	}
}

void weft_tcp_flush_due(struct weft_timer *timer)
{
	flush_due_except(container_of(timer, struct weft_tcp_port, flush_timer), NULL);
}

void weft_tcp_forget_output(struct weft_tcp_link *tcp)
{
	forget_dirty(tcp);
	weft_tcp_forget_stalled(tcp);
	weft_service_lock();
	if (tcp->due)
		flush_due_except(&tcp->link->port->tcp, tcp);
	weft_service_unlock();
}

/* Closing a socket with unread input resets it, which drops what the peer has not acknowledged. */
size_t weft_tcp_undelivered(struct weft_link *link)
{
	struct weft_tcp_link *tcp = link->tcp;
	int unacknowledged = 0;

	pthread_mutex_lock(&tcp->lock);
	send_out(tcp, NULL, 0);
	if (tcp->fd >= 0) {
		/* The peer may be closing too, and waiting for us to take its bytes. */
		recv(tcp->fd, NULL, 16 * WEFT_MIB, MSG_TRUNC);
		ioctl(tcp->fd, SIOCOUTQ, &unacknowledged);
	}

	size_t size = tcp->broken ? 0 : buffered(tcp) + unacknowledged;
	pthread_mutex_unlock(&tcp->lock);
	return size;
}

void weft_tcp_limit_early_output(struct weft_link *link, size_t size)
{
	link->tcp->out.start = link->tcp->out.end = WEFT_TCP_BUFFER_SIZE - size;
}

size_t weft_tcp_surrender_output(struct weft_link *link, uint8_t *to)
{
	struct weft_tcp_link *tcp = link->tcp;

	pthread_mutex_lock(&tcp->lock);

	size_t size = buffered(tcp);
	memcpy(to, tcp->out.bytes + tcp->out.start, size);
	tcp->broken = true;
	pthread_mutex_unlock(&tcp->lock);
	return size;
}
