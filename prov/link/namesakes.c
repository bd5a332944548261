/* Finding a peer's other links without a look at every peer's. */
#include "link/namesakes.h"

#include "link/port.h"

#include <string.h>

static int compare_identities(const struct weft_link *a, const struct weft_link *b)
{
	return memcmp((const uint8_t *)&a->identity, (const uint8_t *)&b->identity,
		      sizeof(a->identity));
}

static int compare(const struct weft_link *a, const struct weft_link *b)
{
	uintptr_t first = (uintptr_t)a, second = (uintptr_t)b;

	return compare_identities(a, b) ?: (first > second) - (first < second);
}

RB_GENERATE_INTERNAL(weft_namesakes, weft_link, by_identity, compare,
		     __attribute__((unused)) static)

void weft_namesakes_add(struct weft_link *link)
{
	RB_INSERT(weft_namesakes, &link->port->namesakes, link);
}

void weft_namesakes_remove(struct weft_link *link)
{
	RB_REMOVE(weft_namesakes, &link->port->namesakes, link);
}

static struct weft_link *first_namesake(struct weft_link *link)
{
	struct weft_link *before;

	while ((before = weft_namesakes_RB_PREV(link)) && !compare_identities(before, link))
		link = before;
	return link;
}

struct weft_link *weft_namesake_after(struct weft_link *link, struct weft_link *other)
{
	other = other ? weft_namesakes_RB_NEXT(other) : first_namesake(link);
	for (; other && !compare_identities(other, link); other = weft_namesakes_RB_NEXT(other))
		if (other != link)
			return other;
	return NULL;
}
