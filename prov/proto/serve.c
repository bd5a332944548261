/* An access is checked as a whole before any byte of it moves. */
#include "proto/serve.h"

#include "proto/arithmetic.h"
#include "proto/output.h"
#include "proto/region.h"
#include "proto/request.h"
#include "proto/share.h"

/* What the target has to report of an access. */
struct weft_served {
	struct weft_access_header header;
	uint8_t flags;
	bool only_helping;
	size_t size;
	size_t region_count; /* Each appears once. */
	struct weft_region *regions[WEFT_RANGE_LIMIT];
};

struct visit {
	struct weft_served served;
	enum weft_denial denial;
	size_t count;
	struct iovec parts[WEFT_RANGE_LIMIT * WEFT_IOV_LIMIT];
};

WEFT_INLINE enum weft_denial add_range(const struct weft_station *station, struct visit *visit,
				       const struct fi_rma_iov *range)
{
	struct weft_served *served = &visit->served;
	struct weft_region *region = weft_region_find(station->engine, range->key);
	size_t known = 0;

	if (!region || region->closing ||
	    (weft_unlikely(region->auth_key) && !weft_region_admits(region, station)))
		return WEFT_WRONG_KEY;

	enum weft_denial denial =
		weft_range_check(range, region->start, region->size, region->rights,
				 weft_rights_needed(served->flags, served->header.operation));
	if (denial)
		return denial;
	while (known < served->region_count && served->regions[known] != region)
		known++;
	served->regions[known] = region;
	served->region_count += known == served->region_count;

	size_t offset = range->addr - region->start;
	if (weft_likely(region->memory.count == 1)) {
		visit->parts[visit->count++] = (struct iovec){
			(uint8_t *)((uintptr_t)region->memory.parts[0].iov_base + offset),
			range->len};
		return WEFT_GRANTED;
	}

	struct weft_iov slice;
	weft_iov_slice(&slice, region->memory.parts, region->memory.count, offset, range->len);
	memcpy(visit->parts + visit->count, slice.parts, slice.count * sizeof(*slice.parts));
	visit->count += slice.count;
	return WEFT_GRANTED;
}

/* False if the frame is malformed. `form` is what its kind requires of the flags in `fixed`. */
WEFT_INLINE bool begin_visit(struct weft_conn *conn, struct weft_body *body, struct visit *visit,
			     uint8_t fixed, uint8_t form)
{
	struct weft_served *served = &visit->served;

	if (!weft_body_take(body, &served->header) ||
	    served->header.range_count > WEFT_RANGE_LIMIT ||
	    served->header.context >= conn->station->receiver_count ||
	    (body->flags & fixed) != form)
		return false;
	weft_order_accesses();
	served->flags = body->flags;
	served->only_helping = false;
	served->size = served->region_count = visit->count = 0;
	visit->denial = WEFT_GRANTED;
	for (size_t i = 0; i < served->header.range_count; i++) {
		struct fi_rma_iov range;

		if (!weft_body_take(body, &range) || range.len > WEFT_MAX_MESSAGE_SIZE)
			return false;
		served->size += range.len;
		if (!visit->denial)
			visit->denial = add_range(conn->station, visit, &range);
	}
	return true;
}

static void report(struct weft_conn *conn, const struct weft_served *served)
{
	struct weft_receiver *receiver = &conn->station->receivers[served->header.context];
	bool fetches = served->flags & WEFT_FETCHES;
	uint64_t flags = (served->flags & WEFT_IS_ATOMIC ? FI_ATOMIC : FI_RMA) |
			 (fetches ? FI_REMOTE_READ : FI_REMOTE_WRITE);

	conn->traffic.received_messages++;
	*(fetches ? &conn->traffic.sent_bytes : &conn->traffic.received_bytes) += served->size;
	if (served->flags & WEFT_HAS_DATA && receiver->outlet.cq)
		weft_cq_post(receiver->outlet.cq,
			     &(struct fi_cq_tagged_entry){.flags = flags | FI_REMOTE_CQ_DATA,
							  .len = served->size,
							  .data = served->header.data},
			     weft_peer_source(receiver, conn->peer));
	weft_count(receiver->outlet.counters[weft_event_of(flags)], false);
	if (!(weft_rights_needed(served->flags, served->header.operation) & WEFT_MAY_WRITE))
		return;
	for (size_t i = 0; i < served->region_count; i++)
		weft_count(served->regions[i]->counter, false);
}

/* For an access that outlasts its frame, and keeps its regions open. NULL if memory is short. */
static struct weft_op *prolong(struct weft_conn *conn, const struct visit *visit)
{
	struct weft_op *op = weft_op_get(conn->station->ops, WEFT_SERVING);
	struct weft_served *served = malloc(sizeof(*served));

	if (!op || !served || !weft_buffer_init(&op->buffer, visit->parts, visit->count)) {
		if (op)
			weft_op_put(conn->station->ops, op);
		free(served);
		return NULL;
	}
	*served = visit->served;
	for (size_t i = 0; i < served->region_count; i++)
		served->regions[i]->users++;
	op->served = served;
	op->conn = conn;
	op->their_id = served->header.id;
	op->done = 0;
	op->end = served->size;
	conn->served++;
	return op;
}

void weft_serve_end(struct weft_op *op, const struct weft_fault *fault)
{
	struct weft_served *served = op->served;

	if (!fault && !served->only_helping)
		report(op->conn, served);
	for (size_t i = 0; i < served->region_count; i++)
		served->regions[i]->users--;
	op->conn->served--;
	free(served);
	op->served = NULL;
}

/* With what the access found, unless it is denied. */
static void reply(struct weft_conn *conn, const struct visit *visit, const struct iovec *found,
		  size_t count)
{
	const struct weft_reply header = {visit->served.header.id, visit->denial};
	size_t size = visit->denial ? 0 : visit->served.size;
	uint8_t *body = weft_note_begin(conn, sizeof(header) + size);

	if (!body)
		return;
	weft_link_pack(&conn->link, body + sizeof(header), found, count, size);
	memcpy(body, &header, sizeof(header));
	weft_note_end(conn, (struct weft_frame){sizeof(header) + size, WEFT_REPLY, 0});
}

enum weft_verdict weft_take_write(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_op *op = NULL;
	struct visit visit;

	if (!begin_visit(conn, body, &visit, (uint8_t)~WEFT_HAS_DATA, 0))
		return WEFT_MALFORMED;

	size_t size = visit.served.size;
	if (body->size != (size > WEFT_SHORT_LIMIT ? 0 : size))
		return WEFT_MALFORMED;
	if (size <= WEFT_SHORT_LIMIT) {
		if (!visit.denial) {
			weft_iov_fill(visit.parts, visit.count, body->bytes, size);
			report(conn, &visit.served);
		}
		weft_output_acknowledge(conn, visit.denial);
		return WEFT_TAKEN;
	}
	if (!visit.denial && !(op = prolong(conn, &visit)))
		return WEFT_LATER;
	weft_inflow_begin(conn, op, NULL, size, true);
	conn->inflow.denial = visit.denial;
	return WEFT_TAKEN;
}

enum weft_verdict weft_take_read(struct weft_conn *conn, struct weft_body *body)
{
	struct visit visit;

	if (!begin_visit(conn, body, &visit, UINT8_MAX, WEFT_FETCHES))
		return WEFT_MALFORMED;
	if (!visit.denial && visit.served.size > WEFT_SHORT_LIMIT) {
		/* Twice the limit leaves room for helping, which also counts. */
		if (conn->served > 2 * WEFT_REPLY_LIMIT)
			return WEFT_MALFORMED;

		struct weft_op *op = prolong(conn, &visit);
		if (!op)
			return WEFT_LATER;
		weft_op_stage(op, WEFT_BULK);
		weft_output_review(conn);
		return WEFT_TAKEN;
	}

	reply(conn, &visit, visit.parts, visit.count);
	if (!visit.denial)
		report(conn, &visit.served);
	return WEFT_TAKEN;
}

static bool is_well_formed_atomic(const struct weft_served *served, const struct weft_body *body)
{
	bool fetches = served->flags & WEFT_FETCHES, compares = served->flags & WEFT_COMPARES;
	size_t operands = weft_operand_size(served->flags, served->header.operation, served->size);

	return weft_atomic_valid(weft_atomic_form_of(served->flags), served->header.datatype,
				 served->header.operation) &&
	       (fetches || !compares) && served->size <= WEFT_ATOMIC_LIMIT &&
	       body->size == (compares ? 2 * operands : operands);
}

static void apply(const struct visit *visit, const uint8_t *operands, uint8_t *results)
{
	const struct weft_served *served = &visit->served;
	size_t element = weft_atomic_size(served->header.datatype), done = 0;

	for (size_t i = 0; i < visit->count; done += visit->parts[i++].iov_len)
		weft_atomic_apply(served->header.datatype, served->header.operation,
				  visit->parts[i].iov_base, operands + done,
				  served->flags & WEFT_COMPARES ? operands + served->size + done
								: NULL,
				  results ? results + done : NULL,
				  visit->parts[i].iov_len >> __builtin_ctzl(element));
}

enum weft_verdict weft_take_atomic(struct weft_conn *conn, struct weft_body *body)
{
	bool fetches = body->flags & WEFT_FETCHES;
	struct visit visit;

	if (!begin_visit(conn, body, &visit, WEFT_IS_ATOMIC, WEFT_IS_ATOMIC) ||
	    !is_well_formed_atomic(&visit.served, body))
		return WEFT_MALFORMED;
	/* No element may straddle two pieces of a region. Sizes are powers of two. */
	for (size_t i = 0; i < visit.count && !visit.denial; i++) {
		if (visit.parts[i].iov_len & (weft_atomic_size(visit.served.header.datatype) - 1))
			visit.denial = WEFT_WRONG_RANGE;
	}

	/* Not straight into the reply: an atomic instruction would wait for the ring's cache line.
	 */
	uint8_t results[WEFT_ATOMIC_LIMIT];
	if (!visit.denial)
		apply(&visit, body->bytes, fetches ? results : NULL);
	if (fetches)
		reply(conn, &visit, &(struct iovec){results, visit.served.size}, 1);
	else
		weft_output_acknowledge(conn, visit.denial);
	if (!visit.denial)
		report(conn, &visit.served);
	return WEFT_TAKEN;
}

/* Its region may have closed since, and then only the endpoint counts it. */
enum weft_verdict weft_take_notice(struct weft_conn *conn, struct weft_body *body)
{
	struct visit visit;

	if (!weft_link_is_local(&conn->link) || !begin_visit(conn, body, &visit, 0, 0))
		return WEFT_MALFORMED;
	report(conn, &visit.served);
	return WEFT_TAKEN;
}

enum weft_verdict weft_take_help_access(struct weft_conn *conn, struct weft_body *body)
{
	struct weft_help help;
	struct visit visit;

	if (!begin_visit(conn, body, &visit, WEFT_IS_ATOMIC, 0) || !weft_body_take(body, &help) ||
	    help.size != visit.served.size)
		return WEFT_MALFORMED;
	visit.served.only_helping = true;

	/* The leader can do without us. */
	struct weft_op *op =
		visit.denial || conn->served > WEFT_REPLY_LIMIT ? NULL : prolong(conn, &visit);
	return op ? weft_share_help(op, &help, body,
				    body->flags & WEFT_FETCHES ? WEFT_PUSH : WEFT_PULL)
		  : WEFT_TAKEN;
}
