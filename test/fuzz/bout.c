/* The opponent is admitted over a socket pair, with no greeting. */
#include "bout.h"

#include <rdma/fi_atomic.h>
#include <sys/mman.h>
#include <unistd.h>

static ssize_t post(const struct bout *bout, enum operation operation, struct ticket *ticket)
{
	uint8_t *buffer = bout->buffers[operation];
	struct iovec whole = {buffer, bout->sizes[operation]};
	struct fi_msg message = {&whole, NULL, 1, OPPONENT, ticket, 0};
	struct fid_ep *ep = subject.ep;

	switch (operation) {
	case SHORT_RECEIVE:
	case LONG_RECEIVE:
		return fi_trecv(ep, buffer, whole.iov_len, NULL, FI_ADDR_UNSPEC, operation, ~1ULL,
				ticket);
	case MULTI_RECEIVE:
		ticket->many = true;
		return fi_recvmsg(ep, &message, FI_MULTI_RECV);
	case ACKED_SEND:
		return fi_sendmsg(ep, &message, FI_DELIVERY_COMPLETE);
	case HELD_SEND:
		return fi_sendmsg(ep, &message, FI_MATCH_COMPLETE);
	case WRITE:
		return fi_write(ep, buffer, whole.iov_len, NULL, OPPONENT, 0, 0, ticket);
	case FETCH:
		return fi_fetch_atomic(ep, buffer, 1, NULL, buffer, NULL, OPPONENT, 0, 0, FI_UINT8,
				       FI_SUM, ticket);
	default:
		return fi_read(ep, buffer, whole.iov_len, NULL, OPPONENT, 0, 0, ticket);
	}
}

void bout_post(struct bout *bout, enum operation first, enum operation last)
{
	for (enum operation i = first; i <= last; i++) {
		if (!bout->tickets[i].pending)
			require(!post(bout, i, ticket_for(&bout->tickets[i])));
	}
}

struct bout bout_with_pool(const size_t *sizes)
{
	int fd = weft_sealed_memfd("opponent", WEFT_SHM_POOL_SIZE);
	uint8_t *pool = weft_map_shared(fd, WEFT_SHM_POOL_SIZE);

	require(pool);
	return (struct bout){.sizes = sizes, .pool = pool, .pool_fd = fd};
}

void bout_begin(struct bout *bout, uint8_t plan)
{
	enum weft_link_kind kind = bout->pool ? WEFT_LINK_SHM : WEFT_LINK_TCP;
	struct weft_caller *caller = malloc(sizeof(*caller));
	struct weft_port *port = &subject.station->port;
	int pair[2];

	require(caller);
	require(!socketpair(AF_UNIX,
			    SOCK_NONBLOCK | SOCK_CLOEXEC |
				    (kind == WEFT_LINK_SHM ? SOCK_SEQPACKET : SOCK_STREAM),
			    0, pair));
	*caller = (struct weft_caller){
		.kind = kind,
		.hello = {.greeting = {.identity = weft_address_identity(&subject.opponent),
				       .lane = LANE_OFFSET},
			  .fd = bout->pool ? bout->pool_fd : -1}};
	require(!weft_watch_open(&caller->socket, pair[0], 0, NULL));
	require(!weft_port_admit(port, caller, NULL));
	bout->socket = pair[1];
	bout->link = port->links->prev;
	subject_poll();
	for (size_t i = 0; i < OPERATIONS; i++)
		bout->buffers[i] = calloc(1, bout->sizes[i]);
	if (plan & 1)
		bout_post(bout, SHORT_RECEIVE, MULTI_RECEIVE);
	bout_post(bout, ACKED_SEND, FETCH);
	if (plan & 2)
		fi_cancel(&subject.ep->fid, &bout->tickets[HELD_SEND]);
}

void bout_end(struct bout *bout)
{
	close(bout->socket);
	for (size_t i = 0; i < OPERATIONS; i++) {
		if (i <= MULTI_RECEIVE)
			fi_cancel(&subject.ep->fid, &bout->tickets[i]);
		subject_await(&bout->tickets[i]);
		free(bout->buffers[i]);
	}
	subject_recover();
	if (bout->pool)
		munmap(bout->pool, WEFT_SHM_POOL_SIZE);
}
