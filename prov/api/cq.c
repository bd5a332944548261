/* The completion queue object. */
#include "api/queues.h"
#include "api/unsupported.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

WEFT_INLINE ssize_t read_once(struct weft_cq_object *cq, uint8_t *entries, size_t count,
			      fi_addr_t *sources, bool *worked)
{
	weft_lock_politely(&cq->domain->lock);
	ssize_t ret = weft_cq_read(&cq->queue, entries, count, sources, worked);
	weft_unlock(&cq->domain->lock);
	return ret;
}

/* Some callers yield as well, and would pass their turn on without having looked. */
WEFT_NOINLINE static ssize_t read_after_yield(struct weft_cq_object *cq, uint8_t *entries,
					      size_t count, fi_addr_t *sources, bool *worked)
{
	ssize_t ret = read_once(cq, entries, count, sources, worked);

	if (*worked)
		weft_idle_note(&cq->domain->engine.idle, true);
	return ret;
}

WEFT_INLINE ssize_t read_entries(struct weft_cq_object *cq, uint8_t *entries, size_t count,
				 fi_addr_t *sources, bool *worked)
{
	ssize_t ret = read_once(cq, entries, count, sources, worked);

	if (weft_idle_note(&cq->domain->engine.idle, *worked))
		return read_after_yield(cq, entries, count, sources, worked);
	return ret;
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources)
{
	bool worked;

	return read_entries(weft_cq_of(&fid->fid), entries, count, sources, &worked);
}

static ssize_t cq_read(struct fid_cq *fid, void *entries, size_t count)
{
	bool worked;

	return read_entries(weft_cq_of(&fid->fid), entries, count, NULL, &worked);
}

static bool hear_signal(struct weft_cq *cq, unsigned heard_before)
{
	unsigned signals = cq->signals;

	if (signals != heard_before)
		cq->signals_heard = signals;
	return signals != heard_before;
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources,
			    const void *condition, int timeout)
{
	struct weft_cq_object *cq = weft_cq_of(&fid->fid);
	unsigned heard = cq->queue.signals_heard;
	ssize_t ret = cq_readfrom(fid, entries, count, sources);
	struct weft_waiter waiter;
	bool worked;

	(void)condition;
	if (ret != -FI_EAGAIN)
		return ret;
	weft_waiter_init(&waiter, &cq->queue.wait, timeout);
	while (ret == -FI_EAGAIN && !hear_signal(&cq->queue, heard) && weft_waiter_pause(&waiter)) {
		ret = read_entries(cq, entries, count, sources, &worked);
		if (worked && ret == -FI_EAGAIN)
			weft_waiter_keep_spinning(&waiter);
	}
	weft_waiter_fini(&waiter);
	return ret;
}

static ssize_t cq_sread(struct fid_cq *fid, void *entries, size_t count, const void *condition,
			int timeout)
{
	return cq_sreadfrom(fid, entries, count, NULL, condition, timeout);
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct weft_cq_object *cq = weft_cq_of(&fid->fid);
	/* Before API 1.5 the entry ended with err_data. */
	bool has_buffer = weft_fabric_is_since(cq->domain->fabric, 1, 5);

	(void)flags;
	if (!entry)
		return weft_refuse(FI_EINVAL, CQ, "no place to store the error");
	weft_lock(&cq->domain->lock);
	ssize_t ret = weft_cq_read_error(&cq->queue, entry, has_buffer);
	weft_unlock(&cq->domain->lock);
	return ret;
}

static int cq_signal(struct fid_cq *fid)
{
	weft_cq_signal(&weft_cq_of(&fid->fid)->queue);
	return 0;
}

static const char *cq_strerror(struct fid_cq *fid, int error, const void *data, char *buffer,
			       size_t size)
{
	const char *text =
		error > 0 && data && *(const char *)data ? data : fi_strerror(abs(error));

	(void)fid;
	if (!buffer || !size || buffer == text)
		return text;
	snprintf(buffer, size, "%s", text);
	return buffer;
}

int weft_cq_trywait(struct fid *fid)
{
	struct weft_cq_object *cq = weft_cq_of(fid);

	weft_lock(&cq->domain->lock);
	int ret = weft_cq_arm(&cq->queue);
	weft_unlock(&cq->domain->lock);
	return !ret && hear_signal(&cq->queue, cq->queue.signals_heard) ? -FI_EAGAIN : ret;
}

bool weft_cq_has_news(struct fid *fid)
{
	return cq_read(&weft_cq_of(fid)->fid, NULL, 0) != -FI_EAGAIN;
}

static int cq_control(struct fid *fid, int command, void *argument)
{
	return weft_wait_control(&weft_cq_of(fid)->queue.wait, command, argument);
}

static void describe(const struct weft_exhibit *exhibit, struct weft_survey *survey)
{
	struct weft_sheet *sheet = &survey->sheet;
	struct weft_cq cq;

	weft_peek(survey, &cq, &container_of(exhibit, struct weft_cq_object, exhibit)->queue);
	weft_sheet_row(sheet, WEFT_TABLE_CQS);
	weft_sheet_number(sheet, "cq", WEFT_CELL_LABEL, exhibit->number);
	weft_sheet_number(sheet, "hard_completions", WEFT_CELL_TOTAL, cq.hard_completions);
	weft_sheet_number(sheet, "soft_completions", WEFT_CELL_TOTAL, cq.tail);
	weft_sheet_number(sheet, "unread", WEFT_CELL_AMOUNT,
			  cq.tail > cq.head ? cq.tail - cq.head : 0);
}

static int cq_close(struct fid *fid)
{
	struct weft_cq_object *cq = weft_cq_of(fid);
	int ret = weft_check_unused(&cq->users, "CQ");

	if (ret)
		return ret;
	if (cq->domain->settings.report)
		weft_print("report pid=%d cq hard_completions=%" PRIu64 " soft_completions=%zu",
			   getpid(), cq->queue.hard_completions, cq->queue.tail);
	weft_exhibit_withdraw(&cq->exhibit);
	weft_wait_set_leave(&cq->member);
	weft_cq_fini(&cq->queue);
	cq->domain->users--;
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = WEFT_FID_OPS(cq_close, weft_no_bind, cq_control);

static struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

int weft_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid,
		 void *context)
{
	if (!attr)
		return weft_refuse(FI_EINVAL, CQ, "the CQ's attributes are missing");
	if (attr->flags & ~FI_AFFINITY)
		return weft_refuse(FI_EBADFLAGS, CQ, "a CQ takes only FI_AFFINITY");

	struct weft_cq_object *cq = calloc(1, sizeof(*cq));
	if (!cq)
		return weft_refuse(FI_ENOMEM, CQ, "no memory for a CQ");
	cq->fid = (struct fid_cq){.fid = {FI_CLASS_CQ, context, &cq_fid_ops}, .ops = &cq_ops};
	cq->domain = weft_domain_of(&domain->fid);

	int ret = weft_cq_init(&cq->queue, &cq->domain->lock, attr->format,
			       weft_own_wait_kind(attr->wait_obj));
	if (ret)
		goto free_cq;
	ret = weft_wait_set_join(&cq->member, &cq->fid.fid, &cq->queue.wait, attr->wait_obj,
				 attr->wait_set);
	if (ret)
		goto fini_queue;
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	weft_exhibit_show(&cq->exhibit, describe, &cq->domain->lock);
	cq->domain->users++;
	*fid = &cq->fid;
	return 0;

fini_queue:
	weft_cq_fini(&cq->queue);
free_cq:
	free(cq);
	return ret;
}
