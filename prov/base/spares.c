/* One list for each class of size. */
#include "base/spares.h"

#include <stdlib.h>

#define LEAST ((size_t)1 << WEFT_SPARES_LEAST_BIT)
#define STEPS (1U << WEFT_SPARES_STEP_BITS)

struct weft_spare {
	struct weft_spare *next;
};

/* The list for a size, which it rounds up; NULL if there is none. */
static struct weft_spare **list_for(struct weft_spares *spares, size_t *size)
{
	if (*size <= LEAST || *size > LEAST << WEFT_SPARES_OCTAVES)
		return NULL;

	unsigned bit = 63 - __builtin_clzll(*size - 1), step_bit = bit - WEFT_SPARES_STEP_BITS;
	size_t steps = (*size - 1) >> step_bit;

	*size = (steps + 1) << step_bit;
	return &spares->lists[(size_t)(bit - WEFT_SPARES_LEAST_BIT) * STEPS + steps - STEPS];
}

uint8_t *weft_spares_get(struct weft_spares *spares, size_t size)
{
	struct weft_spare **list = list_for(spares, &size), *spare = list ? *list : NULL;

	if (spare) {
		*list = spare->next;
		spares->bytes -= size;
		return (uint8_t *)spare;
	}
	/* Sizes that are no longer used must not keep the room. */
	if (list && spares->bytes > WEFT_SPARES_LIMIT / 2)
		weft_spares_clear(spares);
	return malloc(size);
}

void weft_spares_put(struct weft_spares *spares, uint8_t *buffer, size_t size)
{
	struct weft_spare **list = list_for(spares, &size), *spare = (struct weft_spare *)buffer;

	if (!list || spares->bytes + size > WEFT_SPARES_LIMIT) {
		free(buffer);
		return;
	}
	spare->next = *list;
	*list = spare;
	spares->bytes += size;
}

void weft_spares_clear(struct weft_spares *spares)
{
	for (size_t i = 0; i < (size_t)WEFT_SPARES_OCTAVES * STEPS; i++) {
		for (struct weft_spare *spare; (spare = spares->lists[i]); free(spare))
			spares->lists[i] = spare->next;
	}
	spares->bytes = 0;
}
