/* The table of variations. */
#include "variation.h"

#include "fail.h"

const struct variation variations[] = {
	{"touch", VARY_TOUCH, 0, "write and read every payload inside the timed loop"},
	{"cold", VARY_COLD, VARY_TOUCH, "walk through 256 MiB of buffers"},
	{"unaligned", VARY_UNALIGNED, 0, "put the buffers at odd addresses"},
	{"heap", VARY_HEAP, 0, "take Weft's buffers from its weft_heap extension"},
	{"untagged", VARY_UNTAGGED, 0, "send untagged messages"},
	{"iovecs", VARY_IOVECS, 0, "send and receive each message in three pieces"},
	{"wildcards", VARY_WILDCARDS, WITHOUT_TAGS, "have receives ignore some bits of the tag"},
	{"multi-recv", VARY_MULTI_RECV, VARY_COLD, "receive into FI_MULTI_RECV buffers, untagged"},
	{"connected", VARY_CONNECTED, 0, "use FI_EP_MSG, not FI_EP_RDM"},
	{"thread-safe", VARY_THREAD_SAFE, 0, "ask for FI_THREAD_SAFE, not FI_THREAD_DOMAIN"},
	{"auto-progress", VARY_AUTO_PROGRESS, 0, "ask for FI_PROGRESS_AUTO, not manual progress"},
	{"blocking", VARY_BLOCKING, 0, "wait in fi_cq_sread instead of polling"},
};

const size_t variation_count = ARRAY_LENGTH(variations);

const char *variation_name(unsigned flags)
{
	for (size_t i = 0; i < variation_count; i++)
		if (flags & variations[i].flag)
			return variations[i].name;
	return NULL;
}
