/* The soft queue, and errors. */
#include "queue/cq.h"

#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 256

static size_t entry_size_of(enum fi_cq_format format)
{
	switch (format) {
	case FI_CQ_FORMAT_UNSPEC:
	case FI_CQ_FORMAT_CONTEXT:
		return sizeof(struct fi_cq_entry);
	case FI_CQ_FORMAT_MSG:
		return sizeof(struct fi_cq_msg_entry);
	case FI_CQ_FORMAT_DATA:
		return sizeof(struct fi_cq_data_entry);
	case FI_CQ_FORMAT_TAGGED:
		return sizeof(struct fi_cq_tagged_entry);
	default:
		return 0;
	}
}

static struct weft_soft_entry *soft_at(const struct weft_cq *cq, size_t position)
{
	return &cq->soft[position & (cq->capacity - 1)];
}

int weft_cq_init(struct weft_cq *cq, struct weft_lock *lock, enum fi_cq_format format,
		 enum fi_wait_obj wait_kind)
{
	*cq = (struct weft_cq){.entry_size = entry_size_of(format)};
	if (!cq->entry_size)
		return weft_refuse(FI_EINVAL, CQ, "there is no CQ format %d", format);
	/* Later, a lack of memory would cost a completion. */
	if (!weft_cq_grow(cq))
		return weft_refuse(FI_ENOMEM, CQ, "no memory for a CQ's entries");

	int ret = weft_wait_init(&cq->wait, lock, wait_kind);
	if (ret)
		free(cq->soft);
	return ret;
}

void weft_cq_fini(struct weft_cq *cq)
{
	for (size_t position = cq->head; position != cq->tail; position++)
		free(soft_at(cq, position)->error);
	free(cq->soft);
	weft_wait_fini(&cq->wait);
}

bool weft_cq_grow(struct weft_cq *cq)
{
	size_t capacity = cq->capacity ? 2 * cq->capacity : FIRST_CAPACITY;
	struct weft_soft_entry *soft = aligned_alloc(WEFT_CACHE_LINE, capacity * sizeof(*soft));

	if (!soft) {
		cq->overrun = true;
		return false;
	}
	for (size_t position = cq->head; position != cq->tail; position++)
		soft[position & (capacity - 1)] = *soft_at(cq, position);
	free(cq->soft);
	cq->soft = soft;
	cq->capacity = capacity;
	return true;
}

void weft_cq_post_error(struct weft_cq *cq, const struct fi_cq_tagged_entry *entry,
			const struct weft_cq_error *error)
{
	struct weft_cq_error *copy = malloc(sizeof(*copy));

	/* What completes later must wait behind the error. */
	cq->room = 0;
	if (!copy) {
		cq->overrun = true;
		weft_wait_wake(&cq->wait);
		return;
	}
	*copy = *error;
	if (!weft_cq_post_soft(cq, entry, FI_ADDR_NOTAVAIL, copy))
		free(copy);
}

ssize_t weft_cq_read_soft(struct weft_cq *cq, uint8_t *out, size_t count, fi_addr_t *sources,
			  bool *worked)
{
	*worked = weft_wait_progress(&cq->wait);

	size_t taken = weft_cq_take_soft(cq, out, count, sources);
	*worked |= taken > 0;
	if (taken)
		return taken;
	if (cq->head == cq->tail)
		return cq->overrun ? -FI_EAVAIL : -FI_EAGAIN;
	return soft_at(cq, cq->head)->error ? -FI_EAVAIL : 0;
}

static void describe(struct weft_cq *cq, struct fi_cq_err_entry *to,
		     const struct fi_cq_tagged_entry *entry, const struct weft_cq_error *error,
		     bool has_buffer)
{
	/* A caller that reuses its entry hands our loan back. */
	bool lend = !has_buffer || !to->err_data_size || !to->err_data || to->err_data == cq->loan;
	size_t room = lend ? sizeof(cq->loan) : to->err_data_size;

	weft_cq_format((uint8_t *)to, sizeof(*entry), entry);
	to->olen = error->overflow;
	to->err = error->error;
	/* The sign tells fi_cq_strerror whether err_data was filled. */
	to->prov_errno = error->text[0] ? error->error : -error->error;
	if (lend)
		to->err_data = error->text[0] ? cq->loan : NULL;
	if (error->text[0])
		snprintf(to->err_data, room, "%s", error->text);
	if (has_buffer)
		to->err_data_size = error->text[0] ? strlen(to->err_data) + 1 : 0;
}

ssize_t weft_cq_read_error(struct weft_cq *cq, struct fi_cq_err_entry *entry, bool has_buffer)
{
	static const struct weft_cq_error overrun = {
		.error = FI_EOVERRUN, .text = "completions were lost for lack of memory"};

	if (cq->head == cq->tail && cq->overrun) {
		cq->overrun = false;
		describe(cq, entry, &(struct fi_cq_tagged_entry){0}, &overrun, has_buffer);
		return 1;
	}
	if (cq->head == cq->tail || !soft_at(cq, cq->head)->error)
		return -FI_EAGAIN;

	struct weft_soft_entry *next = soft_at(cq, cq->head++);
	describe(cq, entry, &next->entry, next->error, has_buffer);
	free(next->error);
	return 1;
}

int weft_cq_arm(struct weft_cq *cq)
{
	int ret = weft_wait_arm(&cq->wait);

	return ret || (cq->head == cq->tail && !cq->overrun) ? ret : -FI_EAGAIN;
}

void weft_cq_signal(struct weft_cq *cq)
{
	cq->signals++;
	weft_wait_wake_sleepers(&cq->wait);
}
