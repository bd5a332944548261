/* Transfers whose buffers the test maps, protects and frees by itself. */
#include "verbs.h"

#include <rdma/fi_tagged.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define NOBODY 65534

static void await_flag(struct rank *self, const atomic_bool *ended)
{
	struct completion completion;

	while (!*ended) {
		if (!try_completion(self->tx_cq, &completion)) {
			relax();
			continue;
		}
		expect_that(!completion.entry.err, "%s", completion.cause);
		*(atomic_bool *)completion.entry.op_context = true;
	}
}

void carry_filled(struct rank *self, uint8_t *buffer, size_t size, uint64_t seed)
{
	atomic_bool ended = false;

	if (self->id == SENDER)
		expect_posted(self, fi_tsend(self->ep, buffer, size, NULL, RECEIVER, seed, &ended));
	else
		expect_posted(self,
			      fi_trecv(self->ep, buffer, size, NULL, SENDER, seed, 0, &ended));
	await_flag(self, &ended);
	expect_that(pattern_matches(buffer, size, seed, 0), "transfer %ju has wrong bytes",
		    (uintmax_t)seed);
}

void carry(struct rank *self, uint8_t *buffer, size_t size, uint64_t seed)
{
	if (self->id == SENDER)
		pattern_fill(buffer, size, seed, 0);
	carry_filled(self, buffer, size, seed);
}

uint8_t *map_anonymous(void *address, size_t size)
{
	uint8_t *memory = mmap(address, size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	expect(memory != MAP_FAILED);
	return memory;
}

void limit_locked_memory(size_t size)
{
	expect_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){size, size}));
	if (!geteuid())
		expect_ok(setuid(NOBODY));
}
