/* What a port's queue pairs share: the completion queue, the receive queue and the buffers. */
#pragma once

#include "link/port.h"
#include "link/verbs/choice.h"
#include "link/verbs/device.h"
#include "link/verbs/slots.h"

struct weft_verbs_hub {
	struct weft_port *port;
	struct weft_verbs_device *device;
	struct weft_verbs_choice choice;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	uint32_t send_depth, receive_depth;
	struct weft_verbs_alarm alarm;
	struct weft_timer flush_timer, trial_timer;

	/* Guards the rest, and the pairs. Taken after the service lock, and before a TCP link's. */
	pthread_mutex_t lock;
	struct weft_slots send_slots, receive_slots;
	uint32_t receives_posted;
	struct weft_verbs_pair *pairs;	 /* By number. */
	struct weft_verbs_pair *stirred; /* The owner has yet to look at their news. */
	struct weft_verbs_pair *dirty;	 /* They have something to send. */
	uint64_t polls;
	bool flush_due;
};

/* Under the service lock. NULL if there is no device to use. */
struct weft_verbs_hub *weft_verbs_hub_of(struct weft_port *port);

/* These under the hub's lock. Harvest takes the completions, and returns how many. */
size_t weft_verbs_harvest(struct weft_verbs_hub *hub);
/* For threads other than the owner: harvests, flushes, and wakes the owner if need be. */
void weft_verbs_stand_in(struct weft_verbs_hub *hub);
/* Makes room in the completion queue for one more pair. 0 or an errno. */
int weft_verbs_make_room(struct weft_verbs_hub *hub);

/* Says that verbs is not used, and why: aloud the first time in a process, then in the log. */
WEFT_PRINTF(1) void weft_verbs_complain(const char *format, ...);
