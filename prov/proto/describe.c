/* Everything here is a copy, and the pointers in a copy are only ever compared or peeked at. */
#include "proto/describe.h"

#include "proto/conn.h"
#include "proto/directory.h"

struct tour {
	struct weft_survey *survey;
	struct weft_sheet *sheet;
	unsigned endpoint;
	struct weft_station station;
	struct weft_directory *directory; /* A copy, made at the first need. */
	size_t peers, receives, unexpected, pending;
	struct weft_traffic traffic[WEFT_LINK_KINDS];
};

/* A peer as the application knows it. */
struct peer_name {
	fi_addr_t index;
	struct weft_address_text address;
};

static const char *const stage_names[WEFT_STAGES] = {
	[WEFT_BACKLOG] = "queued",	    [WEFT_PARKED] = "awaits credit",
	[WEFT_WRITING] = "data going out",  [WEFT_READING] = "data coming in",
	[WEFT_BULK] = "data asked for",	    [WEFT_AWAITING] = "awaits the peer",
	[WEFT_UNACKED] = "awaits delivery", [WEFT_UNCONFIRMED] = "awaits connection",
	[WEFT_COPYING] = "copying",	    [WEFT_RELAYING] = "copying",
};

static void start_row(struct tour *tour, enum weft_table table)
{
	weft_sheet_row(tour->sheet, table);
	weft_sheet_number(tour->sheet, "endpoint", WEFT_CELL_LABEL, tour->endpoint);
}

static void add_amount(struct tour *tour, const char *name, uint64_t amount)
{
	weft_sheet_number(tour->sheet, name, WEFT_CELL_AMOUNT, amount);
}

static void add_bits(struct tour *tour, const char *name, uint64_t bits, bool applies)
{
	weft_sheet_number(tour->sheet, name, applies ? WEFT_CELL_BITS : WEFT_CELL_BLANK, bits);
}

/* A peer that has only called us has no index yet, though its address may be in the AV. */
static struct peer_name name_of(struct tour *tour, const struct weft_peer *peer)
{
	struct peer_name name = {peer->index, weft_socket_text(&peer->identity.socket)};

	if (name.index != FI_ADDR_NOTAVAIL || !tour->station.directory)
		return name;
	if (!tour->directory)
		tour->directory = weft_directory_copy(tour->survey, tour->station.directory);
	if (tour->directory)
		name.index = weft_directory_find(tour->directory, &peer->identity);
	return name;
}

static struct peer_name name_at(struct tour *tour, const struct weft_peer *original)
{
	struct weft_peer peer;

	if (original && weft_peek(tour->survey, &peer, original))
		return name_of(tour, &peer);
	return (struct peer_name){FI_ADDR_NOTAVAIL, {"any"}};
}

static void add_peer(struct tour *tour, struct peer_name name)
{
	weft_sheet_number(tour->sheet, "peer",
			  name.index == FI_ADDR_NOTAVAIL ? WEFT_CELL_BLANK : WEFT_CELL_LABEL,
			  name.index);
	weft_sheet_text(tour->sheet, "address", name.address.text);
}

static void add_traffic(struct tour *tour, const struct weft_traffic *traffic)
{
	struct weft_sheet *sheet = tour->sheet;

	weft_sheet_number(sheet, "sent_messages", WEFT_CELL_TOTAL, traffic->sent_messages);
	weft_sheet_number(sheet, "sent_bytes", WEFT_CELL_TOTAL, traffic->sent_bytes);
	weft_sheet_number(sheet, "received_messages", WEFT_CELL_TOTAL, traffic->received_messages);
	weft_sheet_number(sheet, "received_bytes", WEFT_CELL_TOTAL, traffic->received_bytes);
}

static const char *operation_of(const struct weft_op *op)
{
	switch (op->role) {
	case WEFT_SENDING:
		return "send";
	case WEFT_RECEIVING:
		return "receive";
	case WEFT_ACCESSING:
		if (op->flags & FI_ATOMIC)
			return "atomic";
		return op->flags & FI_READ ? "read" : "write";
	default:
		return "peer's access";
	}
}

static void list_pending(struct tour *tour, const struct weft_op *op, struct peer_name peer,
			 enum weft_stage stage)
{
	bool is_ours = op->role != WEFT_SERVING;

	start_row(tour, WEFT_TABLE_PENDING);
	weft_sheet_text(tour->sheet, "operation", operation_of(op));
	add_peer(tour, peer);
	add_bits(tour, "tag", op->tag, is_ours && op->flags & FI_TAGGED);
	add_amount(tour, "size", is_ours && op->role != WEFT_RECEIVING ? op->size : op->end);
	add_amount(tour, "moved", op->done);
	weft_sheet_text(tour->sheet, "state", stage_names[stage]);
	add_bits(tour, "context", (uintptr_t)op->context, is_ours);
}

static void tour_conn(struct tour *tour, const struct weft_conn *conn, struct peer_name peer)
{
	struct weft_op op;

	for (int stage = 0; stage < WEFT_STAGES; stage++) {
		struct weft_walk walk = WEFT_WALK(conn->ops[stage], prev, next);

		while (weft_walk_on(tour->survey, &walk, &op))
			if (tour->pending++ < tour->survey->listed)
				list_pending(tour, &op, peer, stage);
	}
}

static const char *state_of(const struct weft_conn *conn)
{
	if (!weft_conn_is_alive(conn))
		return "ended";
	return conn->link.open ? "open" : "connecting";
}

/* Two peers that dial each other at once have two conns. */
static void tour_peer(struct tour *tour, const struct weft_peer *peer, const void *original)
{
	struct weft_walk walk = WEFT_WALK(peer->conns, peer_prev, peer_next);
	const char *link = "none", *state = "unconnected";
	struct peer_name name = name_of(tour, peer);
	size_t pending_before = tour->pending;
	struct weft_traffic traffic = {0};
	struct weft_conn conn;
	pid_t pid = 0;

	while (weft_walk_on(tour->survey, &walk, &conn)) {
		if (conn.peer != original || (unsigned)conn.link.kind >= WEFT_LINK_KINDS) {
			tour->survey->torn = true;
			break;
		}
		if (walk.count == 1 || walk.at == peer->conn) {
			link = weft_link_names[conn.link.kind];
			state = state_of(&conn);
			pid = weft_link_is_local(&conn.link) ? conn.link.shm.pid : 0;
		}
		weft_conn_add_traffic(&conn, &traffic);
		weft_conn_add_traffic(&conn, &tour->traffic[conn.link.kind]);
		tour_conn(tour, &conn, name);
	}
	start_row(tour, WEFT_TABLE_PEERS);
	add_peer(tour, name);
	weft_sheet_number(tour->sheet, "pid", pid > 0 ? WEFT_CELL_LABEL : WEFT_CELL_BLANK, pid);
	weft_sheet_text(tour->sheet, "link", link);
	weft_sheet_text(tour->sheet, "state", state);
	add_traffic(tour, &traffic);
	add_amount(tour, "pending", tour->pending - pending_before);
}

static void tour_receives(struct tour *tour, const struct weft_op *first)
{
	struct weft_walk walk = WEFT_WALK(first, prev, next);
	struct weft_op op;

	while (weft_walk_on(tour->survey, &walk, &op)) {
		tour->receives++;
		if (walk.count > tour->survey->listed)
			continue;
		start_row(tour, WEFT_TABLE_RECEIVES);
		add_peer(tour, name_at(tour, op.from));
		add_bits(tour, "tag", op.tag, op.flags & FI_TAGGED);
		add_bits(tour, "ignore", op.ignore, op.flags & FI_TAGGED);
		add_amount(tour, "size", op.size);
		add_bits(tour, "context", (uintptr_t)op.context, true);
	}
}

static const char *whereabouts(const struct weft_message *message)
{
	if (message->claimed)
		return "claimed";
	if (message->envelope.held)
		return "sender waits";
	return message->arrived < message->envelope.eager ? "arriving" : "buffered";
}

/* A shared receive context holds the messages of other stations too. */
static void tour_messages(struct tour *tour, const struct weft_message *first,
			  const struct weft_receiver *receiver)
{
	struct weft_walk walk = WEFT_WALK(first, prev, next);
	struct weft_message message;
	size_t count = 0;

	while (weft_walk_on(tour->survey, &walk, &message)) {
		const struct weft_envelope *envelope = &message.envelope;

		if (envelope->receiver != receiver || count++ >= tour->survey->listed)
			continue;
		start_row(tour, WEFT_TABLE_UNEXPECTED);
		add_peer(tour, name_at(tour, message.from));
		add_bits(tour, "tag", envelope->tag, envelope->flags & FI_TAGGED);
		add_bits(tour, "data", envelope->data, envelope->flags & FI_REMOTE_CQ_DATA);
		add_amount(tour, "size", envelope->size);
		weft_sheet_text(tour->sheet, "state", whereabouts(&message));
	}
	tour->unexpected += count;
}

static void tour_receiver(struct tour *tour, const struct weft_receiver *original)
{
	struct weft_receiver receiver;
	struct weft_matcher matcher;

	if (!weft_peek(tour->survey, &receiver, original) ||
	    !weft_peek(tour->survey, &matcher, receiver.matcher))
		return;
	for (size_t i = 0; i < count_of(matcher.queues); i++) {
		tour_receives(tour, matcher.queues[i].receives);
		tour_messages(tour, matcher.queues[i].messages, original);
	}
	tour_messages(tour, matcher.claimed, original);
}

static void add_totals(struct tour *tour)
{
	const struct weft_station *station = &tour->station;

	start_row(tour, WEFT_TABLE_ENDPOINTS);
	weft_sheet_text(tour->sheet, "address",
			weft_socket_text(&station->port.listener.address.socket).text);
	add_amount(tour, "peers", tour->peers);
	add_amount(tour, "receives", tour->receives);
	add_amount(tour, "unexpected", tour->unexpected);
	add_amount(tour, "unexpected_bytes", station->held);
	add_amount(tour, "pending", tour->pending);
	for (int kind = 0; kind < WEFT_LINK_KINDS; kind++) {
		struct weft_traffic *traffic = &tour->traffic[kind];

		if (!station->settings.links[kind])
			continue;
		weft_traffic_add(traffic, &station->past_traffic[kind]);
		start_row(tour, WEFT_TABLE_LINKS);
		weft_sheet_text(tour->sheet, "link", weft_link_names[kind]);
		add_amount(tour, "peers", station->peers_met[kind]);
		add_traffic(tour, traffic);
		weft_sheet_number(tour->sheet, "direct_bytes", WEFT_CELL_TOTAL,
				  traffic->direct_bytes);
	}
}

void weft_station_describe(const struct weft_exhibit *exhibit, struct weft_survey *survey)
{
	struct tour tour = {.survey = survey, .sheet = &survey->sheet, .endpoint = exhibit->number};
	struct weft_peer peer;

	if (!weft_peek(survey, &tour.station, container_of(exhibit, struct weft_station, exhibit)))
		return;

	struct weft_walk walk = WEFT_WALK(tour.station.known_peers, hh.prev, hh.next);
	while (weft_walk_on(survey, &walk, &peer))
		tour_peer(&tour, &peer, walk.at);
	tour.peers = walk.count;
	for (size_t i = 0; i < tour.station.receiver_count; i++)
		tour_receiver(&tour, &tour.station.receivers[i]);
	add_totals(&tour);
	if (tour.directory)
		weft_directory_close(tour.directory);
}
