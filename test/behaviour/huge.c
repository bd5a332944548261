/* A message of over 4 GiB, between buffers whose middle is one small window mapped many times. */
#include "harness/harness.h"

#include <rdma/fi_tagged.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* ThreadSanitizer would keep 16 GiB of real memory for each buffer. */
#ifndef __SANITIZE_THREAD__

#define WINDOW (2 * MIB)
/* The first and last windows are private: an offset cut to 32 bits puts the tail on the head. */
#define TAIL_OFFSET (4096 * MIB)
#define TAIL_SIZE (MIB + 13)
#define MESSAGE_SIZE (TAIL_OFFSET + TAIL_SIZE)
#define EXTENT (TAIL_OFFSET + WINDOW)

static const struct {
	size_t offset, size;
} parts[] = {{0, WINDOW}, {WINDOW, WINDOW}, {TAIL_OFFSET, TAIL_SIZE}};

static uint8_t *map_blank_buffer(void)
{
	int window = memfd_create("window", MFD_CLOEXEC);
	uint8_t *buffer = mmap(NULL, EXTENT, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	expect(window >= 0 && buffer != MAP_FAILED);
	expect_ok(ftruncate(window, WINDOW));
	for (size_t offset = WINDOW; offset < TAIL_OFFSET; offset += WINDOW)
		expect(mmap(buffer + offset, WINDOW, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_FIXED | MAP_POPULATE, window, 0) != MAP_FAILED);
	close(window);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		memset(buffer + parts[i].offset, BLANK_BYTE, WINDOW);
	return buffer;
}

static void send_huge(struct rank *self, uint8_t *buffer)
{
	struct op *op = op_create(self, FI_SEND, RECEIVER, MESSAGE());

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		pattern_fill(buffer + parts[i].offset, parts[i].size, i, 0);
	expect_posted(self, fi_tsend(self->ep, buffer, MESSAGE_SIZE, NULL, RECEIVER, 0, op));
	finish(op);
}

static void receive_huge(struct rank *self, uint8_t *buffer)
{
	struct op *op = op_create(self, FI_RECV, SENDER, MESSAGE());

	expect_posted(self, fi_trecv(self->ep, buffer, EXTENT, NULL, SENDER, 0, 0, op));
	expect_envelope(op, MESSAGE(.size = MESSAGE_SIZE));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		expect(pattern_matches(buffer + parts[i].offset, parts[i].size, i, 0));
	expect(is_blank(buffer + MESSAGE_SIZE, EXTENT - MESSAGE_SIZE));
}

JOB_TEST(message_over_four_gibibytes, .ranks = 2, .only = ONCE_PER_LINK & ON_ANY_MACHINE,
	 .patience = 120)
{
	uint8_t *buffer = map_blank_buffer();

	(self->id == SENDER ? send_huge : receive_huge)(self, buffer);
	expect_ok(munmap(buffer, EXTENT));
	rank_leave(self);
	expect(link_report(self->board, self->id, self->config->link,
			   self->id == SENDER ? "sent_bytes" : "received_bytes") >= MESSAGE_SIZE);
}

#endif
