/* A proven peer that sends anything, over a socket or in its ring. */
#include "bout.h"

static const size_t sizes[OPERATIONS] = {5, 9000, 200, 8, 300, 5000, 3, 4100, 1};

void fuzz_frames(struct input input)
{
	uint8_t plan = take_byte(&input), cut = take_byte(&input);
	struct bout bout = {.sizes = sizes};

	bout_begin(&bout, plan);

	const struct input halves[] = {take(&input, input.size * cut / UINT8_MAX),
				       take(&input, SIZE_MAX)};
	static const uint8_t zeros[5000];

	for (size_t i = 0; i < count_of(halves); i++) {
		send(bout.socket, halves[i].bytes, halves[i].size, MSG_NOSIGNAL);
		subject_poll();
		bout_post(&bout, SHORT_RECEIVE, MULTI_RECEIVE);
	}
	/* Enough to finish a stream that a short input has begun. */
	if (plan & 4) {
		send(bout.socket, zeros, sizeof(zeros), MSG_NOSIGNAL);
		subject_poll();
	}
	bout_end(&bout);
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
	uint8_t plan = take_byte(&input), scribble = take_byte(&input);
	struct bout bout = bout_with_pool(sizes);
	uint8_t *pool = bout.pool;

	/* So that our accesses go by frames. */
	((struct weft_shm_header *)pool)->omitted = 1;
	bout_begin(&bout, plan);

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
	bout_post(&bout, SHORT_RECEIVE, MULTI_RECEIVE);
	subject_poll();
	bout_end(&bout);
}
