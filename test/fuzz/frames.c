/* A proven peer that sends anything, over a socket or in its ring, to operations in every state. */
#include "subject.h"

#include "link/shm/layout.h"

#include <rdma/fi_atomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define LANE_OFFSET sizeof(struct weft_shm_header)

enum operation {
	SHORT_RECEIVE,
	LONG_RECEIVE,
	MULTI_RECEIVE,
	ACKED_SEND,
	HELD_SEND,
	WRITE,
	SHORT_READ,
	LONG_READ,
	FETCH,
	OPERATIONS
};

static const size_t sizes[OPERATIONS] = {5, 9000, 200, 8, 300, 5000, 3, 4100, 1};

struct bout {
	int socket;
	struct weft_link *link;
	uint8_t *buffers[OPERATIONS];
	struct ticket tickets[OPERATIONS];
};

static ssize_t post(enum operation operation, uint8_t *buffer, struct ticket *ticket)
{
	struct iovec whole = {buffer, sizes[operation]};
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

static void post_up_to(struct bout *bout, enum operation first, enum operation last)
{
	for (enum operation i = first; i <= last; i++) {
		if (!bout->tickets[i].pending)
			require(!post(i, bout->buffers[i], ticket_for(&bout->tickets[i])));
	}
}

/* Takes over `pool`. */
static void begin(struct bout *bout, enum weft_link_kind kind, int pool, uint8_t plan)
{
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
			  .fd = pool}};
	require(!weft_watch_open(&caller->socket, pair[0], 0, NULL));
	require(!weft_port_admit(port, caller, NULL));
	*bout = (struct bout){.socket = pair[1], .link = port->links->prev};
	subject_poll();
	for (size_t i = 0; i < OPERATIONS; i++)
		bout->buffers[i] = calloc(1, sizes[i]);
	if (plan & 1)
		post_up_to(bout, SHORT_RECEIVE, MULTI_RECEIVE);
	post_up_to(bout, ACKED_SEND, FETCH);
	if (plan & 2)
		fi_cancel(&subject.ep->fid, &bout->tickets[HELD_SEND]);
}

static void end(struct bout *bout)
{
	close(bout->socket);
	for (size_t i = 0; i < OPERATIONS; i++) {
		if (i <= MULTI_RECEIVE)
			fi_cancel(&subject.ep->fid, &bout->tickets[i]);
		subject_await(&bout->tickets[i]);
		free(bout->buffers[i]);
	}
	subject_recover();
}

void fuzz_frames(struct input input)
{
	uint8_t plan = take_byte(&input), cut = take_byte(&input);
	struct bout bout;

	begin(&bout, WEFT_LINK_TCP, -1, plan);

	const struct input halves[] = {take(&input, input.size * cut / UINT8_MAX),
				       take(&input, SIZE_MAX)};
	static const uint8_t zeros[5000];

	for (size_t i = 0; i < count_of(halves); i++) {
		send(bout.socket, halves[i].bytes, halves[i].size, MSG_NOSIGNAL);
		subject_poll();
		post_up_to(&bout, SHORT_RECEIVE, MULTI_RECEIVE);
	}
	/* Enough to finish a stream that a short input has begun. */
	if (plan & 4) {
		send(bout.socket, zeros, sizeof(zeros), MSG_NOSIGNAL);
		subject_poll();
	}
	end(&bout);
}

/* Each header and body of the input goes where the reader will look for it. */
static void lay_out_frames(uint8_t *pool, struct input input)
{
	size_t at = LANE_OFFSET + sizeof(struct weft_shm_lane);
	uint32_t stamp = WEFT_SHM_FIRST_STAMP;

	while (input.size && at < WEFT_SHM_POOL_SIZE - 2 * (size_t)UINT16_MAX) {
		uint8_t *slot = pool + at;
		struct weft_shm_jump jump;

		take_into(&input, mempcpy(slot, &stamp, sizeof(stamp)), WEFT_FRAME_HEADER);

		struct weft_frame frame = weft_frame_load(slot + sizeof(stamp));

		take_into(&input, slot + WEFT_SHM_WORD, frame.size);
		at = weft_shm_slot_end(slot, frame.size) - pool;
		if (frame.kind != WEFT_SHM_JUMP)
			continue;
		memcpy(&jump, slot + WEFT_SHM_WORD, sizeof(jump));
		/* The header names descriptors to open, which are not for the input to choose. */
		if (jump.offset < LANE_OFFSET)
			return;
		at = jump.offset;
		stamp = jump.stamp;
	}
}

void fuzz_ring(struct input input)
{
	int fd = weft_sealed_memfd("opponent", WEFT_SHM_POOL_SIZE);
	uint8_t *pool = weft_map_shared(fd, WEFT_SHM_POOL_SIZE);
	uint8_t plan = take_byte(&input), scribble = take_byte(&input);
	struct bout bout;

	require(pool);
	/* So that our accesses go by frames. */
	((struct weft_shm_header *)pool)->omitted = 1;
	begin(&bout, WEFT_LINK_SHM, fd, plan);

	/* The peer can write to our lane's counters too. A mark there would only make us wait. */
	struct weft_shm_lane *ours = bout.link->shm.out.lane;

	if (plan & 4) {
		ours->consumed = scribble;
		ours->attention = scribble & 1;
	}
	if (plan & 8)
		take_into(&input, pool + LANE_OFFSET + sizeof(*ours), 4 * WEFT_SHM_PAGE);
	else
		lay_out_frames(pool, input);
	send(bout.socket, "", 1, MSG_NOSIGNAL);
	weft_port_poll_sockets(&subject.station->port);
	subject_poll();
	post_up_to(&bout, SHORT_RECEIVE, MULTI_RECEIVE);
	subject_poll();
	end(&bout);
	munmap(pool, WEFT_SHM_POOL_SIZE);
}
