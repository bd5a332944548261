/* libFuzzer's entry. FUZZ_TARGET names the target. */
#include "fuzz.h"

#include "subject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct target {
	const char *name;
	void (*run)(struct input input);
} targets[] = {{"addresses", fuzz_addresses},
	       {"copies", fuzz_copies},
	       {"frames", fuzz_frames},
	       {"greeting", fuzz_greeting},
	       {"ring", fuzz_ring}};

void give_up(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not so: %s\n", file, line, condition);
	abort();
}

struct input take(struct input *input, size_t size)
{
	struct input front = {input->bytes, weft_min(size, input->size)};

	input->bytes += front.size;
	input->size -= front.size;
	return front;
}

void take_into(struct input *input, void *object, size_t size)
{
	struct input front = take(input, size);

	memcpy(object, front.bytes, front.size);
}

uint8_t take_byte(struct input *input)
{
	uint8_t byte = 0;

	take_into(input, &byte, 1);
	return byte;
}

static const struct target *chosen_target(void)
{
	const char *name = getenv("FUZZ_TARGET");

	for (size_t i = 0; name && i < count_of(targets); i++)
		if (strcmp(name, targets[i].name) == 0)
			return &targets[i];
	fprintf(stderr, "FUZZ_TARGET must be addresses, copies, frames, greeting or ring\n");
	_Exit(EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct target *target;

	if (!target) {
		target = chosen_target();
		subject_open();
	}
	target->run((struct input){bytes, size});
	return 0;
}
