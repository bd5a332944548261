/* Moving from segment to segment, and streams. */
#include "link/shm/ring.h"

#include "base/barrier.h"
#include "base/clock.h"

/* Room for 64 KiB of chunks, with their words. */
#define LARGEST_SEGMENT (68 * WEFT_KIB)
/* Split among a port's lanes, this sets the size of a segment when the reader keeps up. */
#define RESTING_BYTES WEFT_MIB
#define SEGMENTS_IN_FLIGHT 8
/* Small enough that the two copies overlap early, large enough to amortise a frame. */
#define CHUNK_SIZE (WEFT_SHM_LARGEST_PAYLOAD / 4)
/* A chunk that bypasses the caches also costs a fence, so it grows with its stream. */
#define LONG_STREAM (96 * WEFT_KIB)
#define FIRST_LIMIT (WEFT_SHM_PAGE - WEFT_CACHE_LINE)
#define CHUNK_PADDING (WEFT_CACHE_LINE - WEFT_SHM_WORD)

struct weft_shm_writer weft_shm_writer_of(struct weft_shm_pool *pool, struct weft_shm_lane *lane)
{
	return (struct weft_shm_writer){.cursor = (uint8_t *)(lane + 1),
					.limit = (uint8_t *)lane + FIRST_LIMIT,
					.stamp = WEFT_SHM_FIRST_STAMP,
					.lane = lane,
					.pool = pool,
					.opened = 1};
}

struct weft_shm_reader weft_shm_reader_of(struct weft_shm_header *pool, struct weft_shm_lane *lane)
{
	return (struct weft_shm_reader){.cursor = (const uint8_t *)(lane + 1),
					.limit = (const uint8_t *)lane + FIRST_LIMIT,
					.stamp = WEFT_SHM_FIRST_STAMP,
					.lane = lane,
					.pool = pool};
}

bool weft_shm_drop_fences(struct weft_shm_link *link)
{
	if (link->in.pool && link->their_barriers && weft_barriers_reach_us())
		link->out.always_ring = false;
	return !link->out.always_ring;
}

void weft_shm_reclaim(struct weft_shm_writer *out)
{
	/* Acquire: the reader has finished with a segment before we write to it again. */
	uint32_t consumed = atomic_load_explicit(&out->lane->consumed, memory_order_acquire);

	while (out->reclaimed != consumed && out->reclaimed != out->opened - 1) {
		struct weft_shm_segment *done =
			&out->segments[out->reclaimed++ % WEFT_SHM_SEGMENTS];

		if (done->size)
			weft_shm_pool_put(out->pool, done->offset, done->size);
	}
}

/* 0 if the reader is too far behind. Lanes get little once the pool is half used. */
static size_t next_segment_size(const struct weft_shm_writer *out, size_t room)
{
	uint32_t in_flight = out->opened - out->reclaimed;
	size_t least = weft_align_up(room + WEFT_CACHE_LINE, WEFT_SHM_PAGE);

	if (out->pool->used > WEFT_SHM_POOL_SIZE / 2)
		return in_flight < 2 ? least : 0;
	if (in_flight >= SEGMENTS_IN_FLIGHT)
		return 0;

	size_t resting = weft_max(RESTING_BYTES / out->pool->lanes & -WEFT_SHM_PAGE, least);
	return weft_min(resting << 2 * (in_flight - 1), LARGEST_SEGMENT);
}

bool weft_shm_would_stall(struct weft_shm_writer *out, size_t size)
{
	if (out->cursor + size + WEFT_SHM_PAGE <= out->limit)
		return false;
	weft_shm_reclaim(out);

	uint32_t in_flight = out->opened - out->reclaimed;
	return in_flight > 1 && in_flight + size / LARGEST_SEGMENT + 2 > SEGMENTS_IN_FLIGHT;
}

bool weft_shm_jump(struct weft_shm_link *link, size_t room)
{
	struct weft_shm_writer *out = &link->out;

	weft_shm_reclaim(out);

	struct weft_shm_jump jump = {.size = next_segment_size(out, room)};
	if (!jump.size || !(jump.offset = weft_shm_pool_get(out->pool, jump.size)))
		return false;
	/* Any stamp is safe. One that old frames are unlikely to bear saves clearing them. */
	jump.stamp = (out->stamp + (uint32_t)(uintptr_t)out->lane) * 0x9e3779b1u + 1;

	uint8_t *segment = (uint8_t *)out->pool->header + jump.offset;
	weft_bypass_review(&link->bypass, segment, jump.size);
	weft_shm_clear(segment, jump.stamp);
	memcpy(out->cursor + WEFT_SHM_WORD, &jump, sizeof(jump));
	weft_shm_publish(out, (struct weft_frame){.size = sizeof(jump), .kind = WEFT_SHM_JUMP});

	out->segments[out->opened++ % WEFT_SHM_SEGMENTS] =
		(struct weft_shm_segment){jump.offset, jump.size};
	out->cursor = segment;
	out->limit = segment + jump.size - WEFT_CACHE_LINE;
	out->stamp = jump.stamp;
	return true;
}

static bool follow_jump(struct weft_shm_link *link)
{
	struct weft_shm_reader *in = &link->in;
	struct weft_shm_jump jump;

	memcpy(&jump, in->cursor + WEFT_SHM_WORD, sizeof(jump));
	if (!jump.size || (jump.offset | jump.size) % WEFT_SHM_PAGE ||
	    (uint64_t)jump.offset + jump.size > WEFT_SHM_POOL_SIZE)
		return false;
	in->cursor = (const uint8_t *)in->pool + jump.offset;
	in->limit = in->cursor + jump.size - WEFT_CACHE_LINE;
	in->stamp = jump.stamp;
	/* Release: our reads of the last segment precede the writer's reuse of it. */
	atomic_store_explicit(&in->lane->consumed, ++in->consumed, memory_order_release);
	weft_shm_notify(link);
	return true;
}

const uint8_t *weft_shm_peek_miss(struct weft_shm_link *link, struct weft_frame *frame)
{
	if (weft_shm_load(&link->in, frame) && frame->kind == WEFT_SHM_JUMP && follow_jump(link)) {
		if (!weft_shm_load(&link->in, frame))
			return NULL;
		if (frame->kind != WEFT_SHM_JUMP && weft_shm_fits(&link->in, *frame))
			return link->in.cursor + WEFT_SHM_WORD;
	}
	link->corrupt = true;
	return NULL;
}

void weft_shm_gather(struct weft_shm_link *link, uint8_t *to, const struct iovec *parts,
		     size_t count, size_t offset, size_t size)
{
	link->bypass.asked = true;
	if (size >= WEFT_BYPASS_LEAST && link->bypass.chosen) {
		weft_bypass_gather(to, parts, count, offset, size);
		return;
	}
	/* A string instruction takes lines without reading them, which is quicker still. */
	if (size <= WEFT_STRING_COPY)
		weft_take_slot(to, size);
	weft_iov_gather(to, parts, count, offset, size);
}

static size_t write_chunks(struct weft_shm_link *link, const struct iovec *parts, size_t count)
{
	struct weft_shm_writer *out = &link->out;
	size_t total = weft_iov_size(parts, count), done = 0;
	size_t most = CHUNK_SIZE * (!link->bypass.chosen ? 1 : total < LONG_STREAM ? 2 : 4);

	while (done < total) {
		size_t size = weft_min(total - done, most);

		if (!weft_shm_reserve(link, CHUNK_PADDING + size))
			break;
		weft_shm_gather(link, out->cursor + WEFT_CACHE_LINE, parts, count, done, size);
		weft_shm_commit(link, (struct weft_frame){.size = CHUNK_PADDING + size,
							  .kind = WEFT_SHM_CHUNK});
		done += size;
	}
	return done;
}

size_t weft_shm_write(struct weft_shm_link *link, const struct iovec *parts, size_t count)
{
	if (!weft_pace_times_write(&link->pace))
		return write_chunks(link, parts, count);

	uint64_t start = weft_now();
	size_t size = write_chunks(link, parts, count);

	weft_pace_note_write(&link->pace, size, weft_now() - start);
	return size;
}

size_t weft_shm_read(struct weft_shm_link *link, const struct iovec *parts, size_t count)
{
	struct weft_shm_reader *in = &link->in;
	size_t total = weft_iov_size(parts, count), done = 0;
	struct weft_frame frame;
	const uint8_t *body;

	while (done < total && (body = weft_shm_peek(link, &frame))) {
		size_t start = CHUNK_PADDING + in->chunk_offset;

		if (frame.kind != WEFT_SHM_CHUNK || frame.size <= start) {
			link->corrupt = true;
			break;
		}

		size_t size = weft_iov_scatter_with(weft_copy_uncached, parts, count, done,
						    body + start, frame.size - start);
		done += size;
		in->chunk_offset += size;
		if (start + size == frame.size) {
			in->chunk_offset = 0;
			weft_shm_pop(link, frame);
		}
	}
	return done;
}
