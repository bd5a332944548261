/* Which messages are relayed, and the frames that carry their pieces. */
#include "proto/relay.h"

#include "proto/output.h"

/* About the time to fill the ring. A peer that has moved no piece for so long is not polling. */
#define PATIENCE (50 * WEFT_MICROSECOND)
/* A message of this size or less always finds room in the ring, if that is the quicker way. */
#define SMALLEST (64 * WEFT_KIB)
#define LARGEST (WEFT_PIECE_LIMIT * WEFT_RELAYED_PIECE)

static bool is_eligible(const struct weft_op *op)
{
	return op->role == WEFT_RECEIVING && op->end > SMALLEST && op->end <= LARGEST;
}

/* Each is for sizes four times those of the last. */
static struct weft_contest *contest_for(struct weft_relay *relay, size_t size)
{
	size_t band = 0;

	while (band + 1 < count_of(relay->contests) && size > SMALLEST << 2 * (band + 1))
		band++;
	return &relay->contests[band];
}

/* Copies that overlap are timed together. */
static void begin_batch(const struct weft_op *op, bool in_exchange)
{
	struct weft_relay *relay = &op->conn->relay;
	const struct weft_contest *contest = contest_for(relay, op->end);

	relay->began_at = weft_now();
	relay->bytes = relay->finished = 0;
	/* In an exchange, the peer's relay pays only if our direct copies do not hold it up. */
	relay->echoes =
		relay->was_asked && in_exchange && !contest->relay_holds && !contest->in_trial;
	relay->was_asked = false;
}

void weft_relay_note_start(const struct weft_op *op, bool in_exchange)
{
	if (is_eligible(op) && !op->conn->relay.timed++)
		begin_batch(op, in_exchange);
}

void weft_relay_note_finish(const struct weft_op *op, bool in_exchange)
{
	struct weft_relay *relay = &op->conn->relay;

	if (!is_eligible(op))
		return;
	relay->awaited -= op->copy.relayed;
	relay->bytes += op->end;
	relay->finished++;
	if (--relay->timed && relay->finished < WEFT_SHM_SHARES)
		return;

	uint64_t kib_time = (weft_now() - relay->began_at) / (relay->bytes / WEFT_KIB);
	if (!relay->echoes)
		weft_contest_note(contest_for(relay, relay->bytes / relay->finished),
				  weft_min(kib_time, UINT32_MAX));
	if (relay->timed)
		begin_batch(op, in_exchange);
}

bool weft_relay_suits(const struct weft_op *op)
{
	struct weft_relay *relay = &op->conn->relay;

	return is_eligible(op) &&
	       (relay->echoes || weft_contest_picks_relay(contest_for(relay, op->end)));
}

unsigned weft_relay_ask(struct weft_op *op)
{
	struct weft_relay *relay = &op->conn->relay;

	op->copy.relayed = true;
	if (!relay->awaited++)
		relay->fed_at = weft_now();
	return WEFT_RELAYED | (relay->echoes ? WEFT_ECHOED : 0);
}

bool weft_relay_is_fed(const struct weft_conn *conn)
{
	return weft_now() - conn->relay.fed_at < PATIENCE;
}

static size_t piece_size(const struct weft_copy *copy, size_t index)
{
	return weft_min(copy->size - index * WEFT_RELAYED_PIECE, WEFT_RELAYED_PIECE);
}

static struct weft_op *relayed_from(struct weft_op *op)
{
	while (op && !op->copy.relayed)
		op = op->next;
	return op;
}

enum weft_verdict weft_take_piece(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_op *oldest = relayed_from(conn->ops[WEFT_COPYING]), *op = oldest;
	struct weft_piece header;

	if (!weft_body_take(body, &header))
		return WEFT_MALFORMED;
	while (op && op->copy.slot != header.slot)
		op = relayed_from(op->next);
	if (!op || header.index < op->copy.front || header.index >= op->copy.pieces ||
	    op->copy.relayed_pieces == op->copy.pieces ||
	    body->size != piece_size(&op->copy, header.index))
		return WEFT_MALFORMED;
	weft_iov_scatter_with(weft_copy_uncached, op->buffer.parts, op->buffer.count,
			      header.index * WEFT_RELAYED_PIECE, body->bytes, body->size);
	op->copy.relayed_pieces++;
	op->copy.relayed_bytes += body->size;
	/* Later messages must not keep one waiting that its sender has passed over. */
	if (op == oldest)
		conn->relay.fed_at = weft_now();
	return WEFT_TAKEN;
}

void weft_relay_accept(struct weft_op *op, unsigned flags)
{
	struct weft_conn *conn = op->conn;

	op->copy.relayed = true;
	conn->relay.was_asked |= !(flags & WEFT_ECHOED);
	if (!conn->ops[WEFT_RELAYING])
		conn->relay.sent_at = weft_now();
	weft_op_stage(op, WEFT_RELAYING);
}

static uint8_t *reserve(struct weft_conn *conn)
{
	return weft_link_reserve(&conn->link, sizeof(struct weft_piece) + WEFT_RELAYED_PIECE);
}

/* Some is left for short messages, which must not have to wait for a reader that is computing. */
bool weft_relay_has_room(struct weft_conn *conn)
{
	return !conn->ops[WEFT_WRITING] && !conn->notes &&
	       !weft_shm_would_stall(&conn->link.shm.out, WEFT_RELAYED_PIECE) && reserve(conn);
}

bool weft_relay_is_draining(const struct weft_conn *conn)
{
	return weft_now() - conn->relay.sent_at < PATIENCE;
}

void weft_relay_send(struct weft_op *op, size_t index)
{
	struct weft_conn *conn = op->conn;
	const struct weft_piece header = {.slot = op->copy.slot, .index = index};
	size_t size = piece_size(&op->copy, index);
	uint8_t *body = reserve(conn);

	weft_shm_gather(&conn->link.shm, body + sizeof(header), op->buffer.parts, op->buffer.count,
			index * WEFT_RELAYED_PIECE, size);
	memcpy(body, &header, sizeof(header));
	weft_link_commit(&conn->link, (struct weft_frame){sizeof(header) + size, WEFT_PIECE, 0},
			 false);
	conn->relay.sent_at = weft_now();
}
