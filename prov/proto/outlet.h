/* Where a transmit or receive context reports the end of its operations. */
#pragma once

#include "queue/counter.h"
#include "queue/cq.h"

struct weft_peer;

enum weft_event_kind {
	WEFT_MESSAGE_EVENT,
	WEFT_READ_EVENT,
	WEFT_WRITE_EVENT,
	WEFT_EVENT_KINDS
};

struct weft_outlet {
	struct weft_cq *cq;
	uint64_t completion; /* FI_COMPLETION, unless the CQ is selective. */
	struct weft_counter *counters[WEFT_EVENT_KINDS];
};

/* Why an operation failed. */
struct weft_fault {
	int error; /* Positive. */
	const char *cause;
	const struct weft_peer *peer; /* Or NULL. */
	size_t overflow;
};

void weft_fault_describe(const struct weft_fault *fault, char text[WEFT_ERROR_TEXT_SIZE]);

struct weft_ending {
	const struct fi_cq_tagged_entry *entry;
	const struct weft_fault *fault; /* Or NULL, and then the rest are as for weft_report. */
	uint64_t flags;
	fi_addr_t source;
};

/* The context of an operation with FI_TRIGGER. It takes the report in the outlet's place. */
struct weft_hook {
	void (*hear)(struct weft_hook *hook, struct weft_outlet *outlet,
		     const struct weft_ending *ending);
};

void weft_report_to_hook(struct weft_outlet *outlet, uint64_t flags,
			 struct fi_cq_tagged_entry entry, fi_addr_t source);

/* The flags of a request that its completion repeats. */
#define WEFT_ENTRY_FLAGS \
	(FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_SEND | FI_RECV | FI_READ | FI_WRITE | \
	 FI_TRIGGER)

/* The caller takes it as done when the call returns, and may never poll again. */
WEFT_INLINE bool weft_is_fire_and_forget(uint64_t flags)
{
	return flags & FI_INJECT && !(flags & FI_COMPLETION);
}

WEFT_INLINE enum weft_event_kind weft_event_of(uint64_t flags)
{
	if (flags & (FI_SEND | FI_RECV))
		return WEFT_MESSAGE_EVENT;
	return flags & (FI_READ | FI_REMOTE_READ) ? WEFT_READ_EVENT : WEFT_WRITE_EVENT;
}

/* `flags` are the request's: FI_COMPLETION asks for the entry. */
WEFT_INLINE void weft_report_unhooked(struct weft_outlet *outlet, uint64_t flags,
				      const struct fi_cq_tagged_entry *entry, fi_addr_t source)
{
	if (flags & FI_COMPLETION && weft_likely(outlet->cq))
		weft_cq_post(outlet->cq, entry, source);
	weft_count(outlet->counters[weft_event_of(flags)], false);
}

WEFT_INLINE void weft_report(struct weft_outlet *outlet, uint64_t flags,
			     const struct fi_cq_tagged_entry *entry, fi_addr_t source)
{
	if (weft_unlikely(flags & FI_TRIGGER))
		weft_report_to_hook(outlet, flags, *entry, source);
	else
		weft_report_unhooked(outlet, flags, entry, source);
}

/* For a send or an access, whose entry has only a context and flags. */
WEFT_INLINE void weft_report_sent(struct weft_outlet *outlet, uint64_t flags, void *context)
{
	weft_report(outlet, flags,
		    &(struct fi_cq_tagged_entry){.op_context = context,
						 .flags = flags & WEFT_ENTRY_FLAGS},
		    FI_ADDR_NOTAVAIL);
}

/* The error entry alone; and with the count. */
void weft_post_fault(struct weft_outlet *outlet, const struct fi_cq_tagged_entry *entry,
		     const struct weft_fault *fault);
void weft_report_fault(struct weft_outlet *outlet, const struct fi_cq_tagged_entry *entry,
		       const struct weft_fault *fault);
