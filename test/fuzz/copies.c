/*
 * A local peer that asks for direct copies, and meddles with their claims, its windows and its
 * heap. That peer is this process, so every address that it names lies in an arena made for the
 * purpose.
 */
#include "bout.h"

#include "link/shm/visit.h"
#include "proto/relay.h"

#include <sys/mman.h>
#include <sys/stat.h>

/* The arena has four parts: a guard, private memory, a heap, and a guard. */
#define PART (256 * WEFT_KIB)
#define PARTS 4
#define COOKIE 0x636f6f6b

/* Long enough to be relayed. Its last piece fits a script's frame. */
#define LAST_PIECE 100
#define LONG_SIZE (2 * WEFT_RELAYED_PIECE + LAST_PIECE)

static const size_t sizes[OPERATIONS] = {5, LONG_SIZE, 50000, 8, 70000, 40000, 3, 40000, 1};

static struct arena {
	uint8_t *base;
	int heap_fd;
	ino_t heap_inode;
} arena;

struct script {
	struct input input;
	struct bout bout;
	struct weft_shm_header *header;
	struct weft_shm_lane *lane;
	uint8_t *slot; /* Of the next frame. */
	uint8_t body[256];
	size_t size;
};

static void open_arena(void)
{
	struct stat status;

	arena.base = mmap(NULL, PARTS * PART, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	arena.heap_fd = weft_sealed_memfd("arena", PART);
	require(arena.base != MAP_FAILED && !fstat(arena.heap_fd, &status));
	require(!mprotect(arena.base + PART, PART, PROT_READ | PROT_WRITE));
	require(mmap(arena.base + 2 * PART, PART, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		     arena.heap_fd, 0) != MAP_FAILED);
	arena.heap_inode = status.st_ino;
	subject.station->settings.direct_copy = true;
}

/* Any magnitude, from two bytes. */
static uint64_t take_size(struct script *script)
{
	uint64_t digits = take_byte(&script->input);

	return digits << take_byte(&script->input) % 64;
}

static uint8_t take_below(struct script *script, unsigned limit)
{
	return take_byte(&script->input) % limit;
}

/* A copy from here runs into the last guard before it can leave the arena. */
static uint8_t *take_address(struct script *script)
{
	return arena.base + PART - WEFT_SHM_PAGE + take_byte(&script->input) * (2 * PART / 250 + 1);
}

#define put(script, object) \
	((script)->size = \
		 (uint8_t *)mempcpy((script)->body + (script)->size, &(object), sizeof(object)) - \
		 (script)->body)

/* The lengths are capped, or a later piece of a copy could start beyond the guard. */
static void put_parts(struct script *script, size_t count)
{
	while (count--) {
		struct iovec part = {take_address(script), 0};

		part.iov_len = weft_min(take_size(script),
					arena.base + PARTS * PART - (uint8_t *)part.iov_base);
		put(script, part);
	}
}

static void send_frame(struct script *script, unsigned kind, unsigned flags)
{
	struct weft_shm_writer out = {.cursor = script->slot, .stamp = WEFT_SHM_FIRST_STAMP};

	memcpy(script->slot + WEFT_SHM_WORD, script->body, script->size);
	weft_shm_publish(&out, (struct weft_frame){script->size, kind, flags});
	script->slot = weft_shm_slot_end(script->slot, script->size);
	script->size = 0;
	weft_port_activate(script->bout.link);
}

static void offer_message(struct script *script)
{
	struct weft_long_header header = {.tag = take_byte(&script->input)};

	header.size = take_size(script);
	header.send_id = take_byte(&script->input);
	header.part_count = take_below(script, WEFT_IOV_LIMIT + 2);
	put(script, header);
	put_parts(script, header.part_count);
	send_frame(script, WEFT_LONG, WEFT_HELD | take_below(script, WEFT_HELD));
}

static void scribble_on(struct script *script, struct weft_share *share)
{
	uint64_t front = take_below(script, 4), back = take_byte(&script->input);

	share->claims = (share->claims & ~(uint64_t)UINT32_MAX) | back << 16 | front;
	share->helped = take_below(script, 4);
	share->failed = take_below(script, 8) == 1;
}

static void put_invitation(struct script *script, uint64_t size)
{
	struct weft_help help = {.size = size};

	/* A relay takes only one size of piece, which chance would seldom find. */
	help.piece = take_below(script, 2) ? WEFT_RELAYED_PIECE : take_size(script);
	help.send_id = take_below(script, OPERATIONS);
	help.generation = take_below(script, 8) == 1;
	help.slot = take_below(script, WEFT_SHM_SHARES + 1);
	help.part_count = take_below(script, WEFT_IOV_LIMIT + 2);
	put(script, help);
	put_parts(script, help.part_count);
	scribble_on(script, &script->lane->shares[help.slot % WEFT_SHM_SHARES]);
}

static void invite_to_send(struct script *script)
{
	put_invitation(script, take_size(script));
	send_frame(script, WEFT_HELP, take_below(script, 4));
}

static void invite_to_access(struct script *script)
{
	const struct weft_access_header header = {.range_count = 1};
	struct fi_rma_iov range = {.addr = take_size(script)};

	range.len = take_size(script);
	range.key = take_below(script, 3);
	put(script, header);
	put(script, range);
	put_invitation(script, range.len);
	send_frame(script, WEFT_HELP_ACCESS, take_below(script, 16));
}

static void relay_piece(struct script *script)
{
	const struct weft_piece header = {.slot = take_below(script, 8) == 1,
					  .index = take_below(script, 4)};

	put(script, header);
	script->size += LAST_PIECE - take_below(script, 2);
	send_frame(script, WEFT_PIECE, 0);
}

/* Those that name no address. */
static void send_other_frame(struct script *script)
{
	unsigned kind = take_below(script, WEFT_FRAME_KINDS);

	if (kind == WEFT_LONG || kind == WEFT_HELP || kind == WEFT_HELP_ACCESS)
		return;
	script->size = sizeof(uint32_t) * take_below(script, 11);
	memset(script->body, 0, script->size);
	for (size_t i = 0; i < script->size; i += sizeof(uint32_t))
		script->body[i] = take_byte(&script->input);
	send_frame(script, kind, take_below(script, 16));
}

static void meddle_with_claims(struct script *script)
{
	struct weft_shm_lane *lanes[] = {script->lane, script->bout.link->shm.out.lane};
	struct weft_shm_lane *lane = lanes[take_below(script, count_of(lanes))];

	scribble_on(script, &lane->shares[take_below(script, WEFT_SHM_SHARES)]);
}

/* The subject's accesses all start at a window's first byte, and are shorter than a guard. */
static void change_window(struct script *script)
{
	struct weft_shm_window *window = weft_window_slot(script->header, 0, 0);

	window->size = ~take_size(script);
	window->address = (uintptr_t)take_address(script);
	window->terms = ~take_below(script, 16);
	window->serial = take_below(script, 4) ^ 1;
}

static void change_heap(struct script *script)
{
	struct weft_shm_heap *heap = &script->header->heaps[take_below(script, 2)];

	heap->address = (uintptr_t)arena.base + 2 * PART + take_size(script);
	heap->size = PART + take_size(script);
	heap->inode = arena.heap_inode + (take_below(script, 8) == 1);
	heap->fd = arena.heap_fd;
	heap->serial = take_below(script, 4) ^ 1;
	script->header->heap_count = take_size(script) + 2;
}

static void change_terms(struct script *script)
{
	uint8_t bits = take_byte(&script->input);

	script->header->unattended = bits & 1;
	script->header->omitted = bits & 2;
	script->lane->closed = bits > 200;
	weft_conn_of(script->bout.link)->relay.contests[0].relay_holds = bits & 4;
}

static void post_operations(struct script *script)
{
	enum operation operation = take_below(script, OPERATIONS);

	bout_post(&script->bout, operation, operation);
}

static void poll_subject(struct script *script)
{
	(void)script;
	subject_poll();
}

static bool may_go_on(const struct script *script)
{
	const struct weft_conn *conn;

	if (!script->input.size ||
	    script->slot + 2 * sizeof(script->body) > (uint8_t *)script->lane + WEFT_SHM_PAGE)
		return false;
	DL_FOREACH(subject.station->conns, conn) {
		if (&conn->link == script->bout.link)
			return weft_conn_is_alive(conn);
	}
	return false;
}

void fuzz_copies(struct input input)
{
	static void (*const moves[])(struct script * script) = {
		poll_subject,	  offer_message,   invite_to_send,     invite_to_access,
		send_other_frame, change_window,   meddle_with_claims, change_heap,
		change_terms,	  post_operations, relay_piece};
	struct script script = {.input = input, .bout = bout_with_pool(sizes)};

	if (!arena.base)
		open_arena();
	script.header = (struct weft_shm_header *)script.bout.pool;
	script.lane = (struct weft_shm_lane *)(script.bout.pool + LANE_OFFSET);
	script.slot = (uint8_t *)(script.lane + 1);
	script.header->cookie = COOKIE;
	script.header->cookie_address = (uintptr_t)&script.header->cookie;
	change_window(&script);
	change_heap(&script);
	bout_begin(&script.bout, take_byte(&script.input));
	require(weft_link_can_copy(script.bout.link));
	while (may_go_on(&script))
		moves[take_below(&script, count_of(moves))](&script);
	subject_poll();
	bout_end(&script.bout);
}
