/* A buffer: host memory, cut into spans whose bytes have one history and one whereabouts. */
#pragma once

#include "base/commons.h"
#include "sched/state.h"

struct weft_span {
	size_t start, end;
	struct weft_span *prev, *next;
	RB_ENTRY(weft_span) node;

	/* As of the last task submitted: the ids of its writer, and of the readers since. */
	uint64_t writer;
	WEFT_VECTOR(uint64_t) readers;

	/* As of the last task started. */
	WEFT_VECTOR(struct weft_replica *) holders;
	bool dirty;	 /* Host memory is stale. The holders are then on one device. */
	uint64_t filler; /* A task that host memory is valid after. */
};

RB_HEAD(weft_spans, weft_span);

struct weft_shared_header {
	alignas(WEFT_CACHE_LINE) _Atomic uint64_t version; /* Counts writes by any process. */
};

struct weft_buffer_object {
	struct fid_weft_buffer fid;
	struct weft_sched *sched;
	uint64_t id;
	uint8_t *base;
	size_t size;
	size_t users; /* Arguments of tasks. */
	bool allocated, is_scratch;
	bool lost; /* A write-back has failed. */
	struct weft_span *spans;
	struct weft_spans span_tree;
	struct weft_replica *replicas;
	RB_ENTRY(weft_buffer_object) node;

	struct weft_shared_header *shared; /* Or NULL. */
	uint64_t version;		   /* That the replicas here reflect. */
	struct weft_commons commons;
};

/* A task's private buffer, or NULL. */
struct weft_buffer_object *weft_scratch_open(struct weft_sched *sched, size_t size);
void weft_scratch_close(struct weft_buffer_object *buffer);

/* Some buffer that has any of these bytes, or NULL. */
struct weft_buffer_object *weft_buffer_overlapping(struct weft_sched *sched, uint8_t *base,
						   size_t size);

bool weft_spans_init(struct weft_buffer_object *buffer);
void weft_spans_fini(struct weft_buffer_object *buffer);
struct weft_span *weft_span_at(struct weft_buffer_object *buffer, size_t offset);
/* Makes the range a whole number of spans. False without memory. */
bool weft_spans_cut(struct weft_buffer_object *buffer, size_t offset, size_t size);
/* Joins the spans in and beside the range that no longer differ. */
void weft_spans_tidy(struct weft_buffer_object *buffer, size_t offset, size_t size);
/* Makes room for `more` readers, first by forgetting those that are gone. */
bool weft_span_reserve_readers(const struct weft_sched *sched, struct weft_span *span, size_t more);

/* `range` has a buffer, an offset and a size. */
#define WEFT_EACH_SPAN(span, range) \
	for (struct weft_span * (span) = weft_span_at((range)->buffer, (range)->offset); \
	     (span) && (span)->start < (range)->offset + (range)->size; (span) = (span)->next)
