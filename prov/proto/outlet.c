/* Error entries, which name the peer and the cause. */
#include "proto/outlet.h"

#include "base/log.h"
#include "proto/peer.h"

#include <stdio.h>

void weft_fault_describe(const struct weft_fault *fault, char text[WEFT_ERROR_TEXT_SIZE])
{
	if (fault->peer)
		snprintf(text, WEFT_ERROR_TEXT_SIZE, "peer %s: %s",
			 weft_socket_text(&fault->peer->identity.socket).text, fault->cause);
	else
		snprintf(text, WEFT_ERROR_TEXT_SIZE, "%s", fault->cause);
}

void weft_post_fault(struct weft_outlet *outlet, const struct fi_cq_tagged_entry *entry,
		     const struct weft_fault *fault)
{
	struct weft_cq_error error = {.error = fault->error, .overflow = fault->overflow};

	weft_fault_describe(fault, error.text);
	if (outlet->cq)
		weft_cq_post_error(outlet->cq, entry, &error);
	else if (fault->error != FI_ECANCELED)
		weft_info(EP_DATA, "an operation failed with no CQ to say so: %s", error.text);
}

static void tell_hook(struct weft_outlet *outlet, struct weft_ending ending)
{
	struct weft_hook *hook = ending.entry->op_context;

	hook->hear(hook, outlet, &ending);
}

void weft_report_to_hook(struct weft_outlet *outlet, uint64_t flags,
			 struct fi_cq_tagged_entry entry, fi_addr_t source)
{
	tell_hook(outlet, (struct weft_ending){.entry = &entry, .flags = flags, .source = source});
}

void weft_report_fault(struct weft_outlet *outlet, const struct fi_cq_tagged_entry *entry,
		       const struct weft_fault *fault)
{
	if (entry->flags & FI_TRIGGER) {
		tell_hook(outlet, (struct weft_ending){.entry = entry, .fault = fault});
		return;
	}
	weft_post_fault(outlet, entry, fault);
	weft_count(outlet->counters[weft_event_of(entry->flags)], true);
}
