/*
 * The completion queue. While a read polls the queue's only source, completions go straight into
 * the reader's array (hard). All others wait in a queue that grows (soft). Everything but
 * weft_cq_signal runs under the wait's lock.
 */
#pragma once

#include "base/limits.h"
#include "queue/wait.h"

struct weft_cq_error {
	int error; /* Positive. */
	size_t overflow;
	char text[WEFT_ERROR_TEXT_SIZE];
};

struct weft_soft_entry {
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	struct weft_cq_error *error;
};

struct weft_cq {
	size_t room; /* In the reader's array; 0 outside a hard read. */
	size_t filled;
	uint8_t *out;
	fi_addr_t *out_sources;
	size_t entry_size;

	struct weft_soft_entry *soft;
	size_t head, tail, capacity; /* The capacity is a power of two. */
	unsigned unpolled_reads;
	bool overrun;			    /* Memory ran out, and an entry was lost. */
	atomic_uint signals, signals_heard; /* Counts, so that one signal ends every wait. */
	uint64_t hard_completions;
	struct weft_wait wait;
	char loan[WEFT_ERROR_TEXT_SIZE];
};

int weft_cq_init(struct weft_cq *cq, struct weft_lock *lock, enum fi_cq_format format,
		 enum fi_wait_obj wait_kind);
void weft_cq_fini(struct weft_cq *cq);

bool weft_cq_grow(struct weft_cq *cq);
void weft_cq_post_error(struct weft_cq *cq, const struct fi_cq_tagged_entry *entry,
			const struct weft_cq_error *error);

/* As fi_cq_readerr. The text goes to entry->err_data if `has_buffer`, and is lent otherwise. */
ssize_t weft_cq_read_error(struct weft_cq *cq, struct fi_cq_err_entry *entry, bool has_buffer);
int weft_cq_arm(struct weft_cq *cq);
void weft_cq_signal(struct weft_cq *cq);

/* Each format is a prefix of the tagged one. */
WEFT_INLINE void weft_cq_format(uint8_t *out, size_t size, const struct fi_cq_tagged_entry *entry)
{
	struct fi_cq_tagged_entry *to = (struct fi_cq_tagged_entry *)out;

	to->op_context = entry->op_context;
	if (weft_likely(size == sizeof(*to))) {
		*to = *entry;
		return;
	}
	if (size == sizeof(struct fi_cq_entry))
		return;
	to->flags = entry->flags;
	to->len = entry->len;
	if (size == sizeof(struct fi_cq_msg_entry))
		return;
	to->buf = entry->buf;
	to->data = entry->data;
}

/* False if memory is short; the queue has then overrun. */
WEFT_INLINE bool weft_cq_post_soft(struct weft_cq *cq, const struct fi_cq_tagged_entry *entry,
				   fi_addr_t source, struct weft_cq_error *error)
{
	bool fits = weft_likely(cq->tail - cq->head < cq->capacity) || weft_cq_grow(cq);

	if (fits)
		cq->soft[cq->tail++ & (cq->capacity - 1)] =
			(struct weft_soft_entry){*entry, source, error};
	weft_wait_wake(&cq->wait);
	return fits;
}

WEFT_INLINE void weft_cq_post(struct weft_cq *cq, const struct fi_cq_tagged_entry *entry,
			      fi_addr_t source)
{
	if (!cq->room) {
		weft_cq_post_soft(cq, entry, source, NULL);
		return;
	}

	size_t position = cq->filled++;
	cq->room--;
	if (weft_unlikely(cq->out_sources))
		cq->out_sources[position] = source;
	weft_cq_format(cq->out + position * cq->entry_size, cq->entry_size, entry);
}

WEFT_INLINE bool weft_cq_has_entries(const struct weft_cq *cq)
{
	return cq->head != cq->tail || (cq->room && cq->filled);
}

/* A reader that always finds entries waiting must still drive progress. */
#define WEFT_READS_PER_POLL 16

/* Up to the first error. */
WEFT_INLINE size_t weft_cq_take_soft(struct weft_cq *cq, uint8_t *out, size_t count,
				     fi_addr_t *sources)
{
	size_t taken = 0, head = cq->head, waiting = cq->tail - head;

	for (; taken < count && taken < waiting; taken++) {
		const struct weft_soft_entry *next = &cq->soft[(head + taken) & (cq->capacity - 1)];

		if (weft_unlikely(next->error))
			break;
		weft_cq_format(out + taken * cq->entry_size, cq->entry_size, &next->entry);
		if (sources)
			sources[taken] = next->source;
	}
	cq->head = head + taken;
	return taken;
}

/* Polls every source into the soft queue, and then reads that. */
ssize_t weft_cq_read_soft(struct weft_cq *cq, uint8_t *out, size_t count, fi_addr_t *sources,
			  bool *worked);

/* As fi_cq_readfrom. `worked`: there was something to do, whether or not it completed. */
WEFT_INLINE ssize_t weft_cq_read(struct weft_cq *cq, uint8_t *out, size_t count, fi_addr_t *sources,
				 bool *worked)
{
	if (cq->head != cq->tail && ++cq->unpolled_reads % WEFT_READS_PER_POLL) {
		size_t taken = weft_cq_take_soft(cq, out, count, sources);

		*worked = true;
		if (weft_likely(taken))
			return taken;
	}
	if (weft_unlikely(cq->head != cq->tail || cq->wait.source_count != 1 || !count ||
			  cq->overrun))
		return weft_cq_read_soft(cq, out, count, sources, worked);

	struct weft_source *source = cq->wait.sources[0];

	cq->out = out;
	cq->out_sources = sources;
	cq->room = count;
	cq->filled = 0;
	*worked = source->progress(source, cq);
	cq->room = 0;
	if (cq->filled) {
		/* Whatever the source says: an idle caller reads again, over these entries. */
		*worked = true;
		cq->hard_completions += cq->filled;
		return cq->filled;
	}
	return cq->head == cq->tail ? -FI_EAGAIN : -FI_EAVAIL;
}
