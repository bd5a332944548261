/* Opening and closing a TCP link, and its input. */
#include "link/tcp/link.h"

#include "base/log.h"
#include "link/port.h"

#include <stdlib.h>
#include <utlist.h>

/* One long stream is likely followed by another, which should not be copied through the buffer. */
#define SHORT_READ_AHEAD 512

static int tcp_init(struct weft_link *link, struct weft_greeting *ours)
{
	struct weft_timer *timer = &link->port->tcp.flush_timer;
	int ret = timer->watch.fd < 0 ? weft_timer_open(timer, weft_tcp_flush_due) : 0;

	if (ret)
		return ret;

	/* Only the pages that traffic reaches take memory. */
	struct weft_tcp_link *tcp = malloc(sizeof(*tcp) + 2 * WEFT_TCP_BUFFER_SIZE);
	if (!tcp)
		return -FI_ENOMEM;

	uint8_t *buffers = (uint8_t *)(tcp + 1);
	*tcp = (struct weft_tcp_link){.link = link,
				      .in.bytes = buffers,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .out.bytes = buffers + WEFT_TCP_BUFFER_SIZE,
				      .fd = -1,
				      .probe_seconds =
					      weft_tcp_probe_seconds(link->port->settings)};
	ours->probe_seconds = tcp->probe_seconds;
	link->tcp = tcp;
	return 0;
}

static int tcp_meet(struct weft_link *link, const struct weft_greeting *theirs, int fd)
{
	(void)fd;
	if (theirs->probe_seconds && theirs->probe_seconds < link->tcp->probe_seconds)
		link->tcp->probe_seconds = theirs->probe_seconds;
	weft_tcp_tune(link);
	return 0;
}

static void tcp_adopt(struct weft_link *link)
{
	DL_APPEND(link->port->tcp.links, link->tcp);
	link->port->tcp.link_count++;
}

static void tcp_fini(struct weft_link *link)
{
	/* Or the kernel would deliver failed writes once the path heals, after newer ones. */
	if (link->error == FI_ETIMEDOUT)
		setsockopt(link->socket.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
			   sizeof(struct linger));
	if (link->tcp->prev) {
		DL_DELETE(link->port->tcp.links, link->tcp);
		link->port->tcp.link_count--;
	}
	weft_tcp_forget_output(link->tcp);
	free(link->tcp);
}

static void tcp_ready(struct weft_link *link)
{
	if (!link->open)
		return;
	link->tcp->readable = true;
	weft_port_activate(link);
}

/* Reads into `parts`, then into the buffer. Returns what went into `parts`. */
static size_t receive(struct weft_link *link, const struct iovec *parts, size_t count)
{
	struct weft_tcp_link *tcp = link->tcp;
	struct weft_tcp_buffer *in = &tcp->in;
	struct iovec all[WEFT_IOV_LIMIT + 1];
	size_t wanted = weft_iov_size(parts, count);
	ssize_t size;

	if (!tcp->readable && !link->ended)
		return 0;
	memmove(in->bytes, in->bytes + in->start, in->end - in->start);
	in->end -= in->start;
	in->start = 0;

	if (count)
		tcp->after_long_stream = wanted >= WEFT_TCP_LONG_STREAM;

	size_t room = WEFT_TCP_BUFFER_SIZE - in->end;
	if (tcp->after_long_stream && !in->end)
		room = SHORT_READ_AHEAD;
	if (count) {
		memcpy(all, parts, count * sizeof(*parts));
		all[count] = (struct iovec){in->bytes + in->end, room};
		size = recvmsg(link->socket.fd,
			       &(struct msghdr){.msg_iov = all, .msg_iovlen = count + 1}, 0);
	} else {
		size = recv(link->socket.fd, in->bytes + in->end, room, 0);
	}
	/* After a short read, another would only cost a system call. */
	tcp->readable = size == (ssize_t)(wanted + room);
	if (size > 0) {
		link->port->tcp.skips = 0;
		tcp->after_long_stream &= count > 0;
		in->end += size - weft_min(size, wanted);
		return weft_min(size, wanted);
	}
	if (!size || errno == ECONNRESET || errno == EPIPE)
		weft_link_end_by_hang_up(link);
	else if (errno != EAGAIN)
		weft_link_end(link, errno, strerrordesc_np(errno));
	return 0;
}

/* The body of the frame that starts at `start`, if all of it is there. */
static const uint8_t *frame_at(const struct weft_tcp_buffer *in, size_t start,
			       struct weft_frame *frame)
{
	if (in->end - start < WEFT_FRAME_HEADER)
		return NULL;
	*frame = weft_frame_load(in->bytes + start);
	if (in->end - start - WEFT_FRAME_HEADER < frame->size)
		return NULL;
	return in->bytes + start + WEFT_FRAME_HEADER;
}

static const uint8_t *buffered_frame(struct weft_tcp_buffer *in, struct weft_frame *frame)
{
	const uint8_t *body = frame_at(in, in->start, frame);

	if (!body || frame->kind != WEFT_TCP_PADDING)
		return body;

	size_t next = in->start + WEFT_FRAME_HEADER + frame->size;
	body = frame_at(in, next, frame);
	if (body)
		in->start = next;
	return body;
}

static const uint8_t *tcp_peek(struct weft_link *link, struct weft_frame *frame)
{
	struct weft_tcp_link *tcp = link->tcp;
	const uint8_t *body = buffered_frame(&tcp->in, frame);

	if (body)
		return body;
	/* A read may stop short of the frame's end, and an ended link gets no second look. */
	do {
		if (tcp->in.end - tcp->in.start == WEFT_TCP_BUFFER_SIZE) {
			weft_link_end(link, FI_EIO, "it sent a malformed frame");
			return NULL;
		}
		receive(link, NULL, 0);
		body = buffered_frame(&tcp->in, frame);
	} while (!body && tcp->readable);
	if (!body && !link->ended)
		weft_port_deactivate(link);
	return body;
}

static void tcp_pop(struct weft_link *link, struct weft_frame frame)
{
	link->tcp->in.start += WEFT_FRAME_HEADER + frame.size;
}

static size_t tcp_read(struct weft_link *link, const struct iovec *parts, size_t count)
{
	struct weft_tcp_buffer *in = &link->tcp->in;
	size_t size;

	if (in->start == in->end) {
		size = receive(link, parts, count);
		if (!size && !link->ended)
			weft_port_deactivate(link);
		return size;
	}
	size = weft_iov_scatter(parts, count, 0, in->bytes + in->start, in->end - in->start);
	in->start += size;
	return size;
}

const struct weft_link_ops weft_tcp_ops = {
	.init = tcp_init,
	.meet = tcp_meet,
	.writable = weft_tcp_writable,
	.check = weft_tcp_check,
	.adopt = tcp_adopt,
	.fini = tcp_fini,
	.ready = tcp_ready,
	.undelivered = weft_tcp_undelivered,
	.reserve = weft_tcp_reserve,
	.commit = weft_tcp_commit,
	.peek = tcp_peek,
	.pop = tcp_pop,
	.write = weft_tcp_write,
	.read = tcp_read,
	.flush = weft_tcp_flush,
};
