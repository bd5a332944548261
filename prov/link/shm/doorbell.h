/*
 * Which of a port's local links to poll. Recently active ones are polled; the others are parked,
 * and their writers ring the port's doorbell.
 */
#pragma once

#include "base/settings.h"
#include "link/shm/ring.h"

#define WEFT_SHM_BELLS 64

struct weft_shm_port {
	_Atomic uint64_t *doorbell;
	unsigned polls_to_sweep, sweeps;
	unsigned answers;    /* Of the doorbell, since the port was last armed. */
	bool unfenced;	     /* Attention has been asked for since the last membarrier. */
	uint8_t next_bit;    /* For a new link; under the service lock. */
	uint8_t checked_bit; /* Where the slow round of all links stands. */
	struct weft_shm_link *bells[WEFT_SHM_BELLS];
	struct weft_shm_pool pool; /* With no header if the link is off. */
	_Atomic uint64_t silent_doorbell;
	struct weft_shm_remnant *remnants; /* Under the service lock. */
};

int weft_shm_port_init(struct weft_shm_port *shm, const struct weft_settings *settings);
void weft_shm_port_fini(struct weft_shm_port *shm);

void weft_shm_answer_doorbell(struct weft_shm_port *shm);
void weft_shm_sweep(struct weft_shm_port *shm);
/* Asks the next writer that rings for a byte, and answers those that rang too early to send one. */
void weft_shm_declare_sleep(struct weft_shm_port *shm);
void weft_shm_arm(struct weft_shm_port *shm);
void weft_shm_disarm(struct weft_shm_port *shm);

WEFT_INLINE void weft_shm_poll(struct weft_shm_port *shm)
{
	if (weft_unlikely(atomic_load_explicit(shm->doorbell, memory_order_relaxed)))
		weft_shm_answer_doorbell(shm);
	if (weft_unlikely(!shm->polls_to_sweep--))
		weft_shm_sweep(shm);
}
