/* The event queue. Any thread may post; it grows for as long as there is memory. */
#pragma once

#include "queue/wait.h"

/* The most err_data that a reader without a buffer gets. */
#define WEFT_EQ_DATA_SIZE 256

struct weft_event;

struct weft_eq {
	struct weft_lock lock; /* Guards the rest. Every call takes it, after any other lock. */
	struct weft_wait wait;
	struct weft_event *events, *errors; /* utlist DLs, oldest first. */
	bool overrun;	  /* Something was lost that a reader may be waiting for. */
	struct fid *lost; /* Its subject, unless there were several. */
	/* Never freed between reads: a caller that reuses its entry passes it back as a buffer. */
	uint8_t loan[WEFT_EQ_DATA_SIZE];
};

int weft_eq_init(struct weft_eq *eq, enum fi_wait_obj wait_kind);
void weft_eq_fini(struct weft_eq *eq);

/*
 * Each post copies what it is given, and fails only with -FI_ENOMEM. An error, or a connection's
 * change of state, cannot be taken back; the reader then gets FI_EOVERRUN in its place.
 */
int weft_eq_post(struct weft_eq *eq, uint32_t type, const struct fi_eq_entry *entry);
/* On success the queue owns entry->info, if any, until the event is read. */
int weft_eq_post_cm(struct weft_eq *eq, uint32_t type, const struct fi_eq_cm_entry *entry,
		    const uint8_t *data, size_t data_size);
int weft_eq_post_error(struct weft_eq *eq, const struct fi_eq_err_entry *error);
/* A user's event, which means nothing to the queue. */
int weft_eq_post_bytes(struct weft_eq *eq, uint32_t type, const uint8_t *bytes, size_t size);

/* Drops the unread events and errors of an object that is being closed. */
void weft_eq_forget(struct weft_eq *eq, const struct fid *fid);

/* As fi_eq_read, fi_eq_readerr and fi_trywait. */
ssize_t weft_eq_read(struct weft_eq *eq, uint32_t *type, uint8_t *buffer, size_t size, bool peek);
int weft_eq_read_error(struct weft_eq *eq, struct fi_eq_err_entry *error, bool peek);
int weft_eq_arm(struct weft_eq *eq);
