/* The counter object. */
#include "api/queues.h"
#include "api/unsupported.h"
#include "base/log.h"

#include <stdlib.h>

struct reading {
	uint64_t value, errors;
	bool changed; /* Since the last one. */
	bool worked;
};

static bool take_change(struct weft_counter_object *object)
{
	bool changed = object->seen_value != object->counter.value ||
		       object->seen_errors != object->counter.errors;

	object->seen_value = object->counter.value;
	object->seen_errors = object->counter.errors;
	return changed;
}

/* Polls, unless the value has reached `enough`. */
WEFT_INLINE struct reading look(struct fid_cntr *fid, uint64_t enough)
{
	struct weft_counter_object *object = weft_counter_of(&fid->fid);
	struct weft_counter *counter = &object->counter;
	struct weft_domain *domain = object->domain;

	weft_lock_politely(&domain->lock);
	bool worked = counter->value >= enough || weft_wait_progress(&counter->wait);
	struct reading reading = {counter->value, counter->errors, take_change(object), worked};
	weft_unlock(&domain->lock);
	weft_idle_note(&domain->engine.idle, worked || reading.changed);
	return reading;
}

static uint64_t counter_read(struct fid_cntr *fid)
{
	return look(fid, UINT64_MAX).value;
}

static uint64_t counter_readerr(struct fid_cntr *fid)
{
	struct weft_counter_object *object = weft_counter_of(&fid->fid);

	weft_lock_politely(&object->domain->lock);
	weft_wait_progress(&object->counter.wait);
	uint64_t errors = object->counter.errors;
	object->reported_errors = errors;
	weft_unlock(&object->domain->lock);
	return errors;
}

/* Each count is kept or cleared, and then added to. */
static int change(struct fid_cntr *fid, bool keep_value, uint64_t value, bool keep_errors,
		  uint64_t errors)
{
	struct weft_counter_object *object = weft_counter_of(&fid->fid);
	struct weft_counter *counter = &object->counter;

	weft_lock(&object->domain->lock);
	weft_counter_set(counter, (keep_value ? counter->value : 0) + value,
			 (keep_errors ? counter->errors : 0) + errors);
	weft_domain_leave(object->domain);
	return 0;
}

static int counter_add(struct fid_cntr *fid, uint64_t value)
{
	return change(fid, true, value, true, 0);
}

static int counter_set(struct fid_cntr *fid, uint64_t value)
{
	return change(fid, false, value, true, 0);
}

static int counter_adderr(struct fid_cntr *fid, uint64_t errors)
{
	return change(fid, true, 0, true, errors);
}

static int counter_seterr(struct fid_cntr *fid, uint64_t errors)
{
	/* Only waits that have begun take this for a new error. */
	weft_counter_of(&fid->fid)->reported_errors = errors;
	return change(fid, true, 0, false, errors);
}

static int counter_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct weft_counter_object *object = weft_counter_of(&fid->fid);
	struct reading now = look(fid, threshold);
	struct weft_waiter waiter;

	if (now.value >= threshold)
		return 0;

	uint64_t errors = object->reported_errors;
	weft_waiter_init(&waiter, &object->counter.wait, timeout);
	while (now.value < threshold && now.errors == errors && weft_waiter_pause(&waiter)) {
		now = look(fid, threshold);
		if (now.worked && now.value < threshold)
			weft_waiter_keep_spinning(&waiter);
	}
	weft_waiter_fini(&waiter);
	if (now.value >= threshold)
		return 0;
	object->reported_errors = now.errors;
	return now.errors == errors ? -FI_ETIMEDOUT : -FI_EAVAIL;
}

int weft_counter_trywait(struct fid *fid)
{
	struct weft_counter_object *object = weft_counter_of(fid);

	weft_lock(&object->domain->lock);
	int ret = weft_wait_arm(&object->counter.wait);
	if (!ret && take_change(object))
		ret = -FI_EAGAIN;
	weft_unlock(&object->domain->lock);
	return ret;
}

bool weft_counter_has_news(struct fid *fid)
{
	return look(&weft_counter_of(fid)->fid, UINT64_MAX).changed;
}

static int counter_control(struct fid *fid, int command, void *argument)
{
	return weft_wait_control(&weft_counter_of(fid)->counter.wait, command, argument);
}

static int leave_engine(struct weft_counter_object *object)
{
	int ret = 0;

	weft_lock(&object->domain->lock);
	if (object->counter.trigger_count || object->counter.pledges)
		ret = weft_refuse(FI_EBUSY, CNTR, "deferred work still names the counter");
	else if (object->polls_all)
		weft_engine_unfeed(&object->domain->engine, &object->counter.wait);
	weft_unlock(&object->domain->lock);
	return ret;
}

static void describe(const struct weft_exhibit *exhibit, struct weft_survey *survey)
{
	struct weft_sheet *sheet = &survey->sheet;
	struct weft_counter counter;

	weft_peek(survey, &counter,
		  &container_of(exhibit, struct weft_counter_object, exhibit)->counter);
	weft_sheet_row(sheet, WEFT_TABLE_COUNTERS);
	weft_sheet_number(sheet, "counter", WEFT_CELL_LABEL, exhibit->number);
	weft_sheet_number(sheet, "value", WEFT_CELL_AMOUNT, counter.value);
	weft_sheet_number(sheet, "errors", WEFT_CELL_AMOUNT, counter.errors);
}

static int counter_close(struct fid *fid)
{
	struct weft_counter_object *object = weft_counter_of(fid);
	int ret = weft_check_unused(&object->users, "counter") ?: leave_engine(object);

	if (ret)
		return ret;
	weft_exhibit_withdraw(&object->exhibit);
	weft_wait_set_leave(&object->member);
	weft_wait_fini(&object->counter.wait);
	object->domain->users--;
	free(object);
	return 0;
}

static struct fi_ops counter_fid_ops = WEFT_FID_OPS(counter_close, weft_no_bind, counter_control);

static struct fi_ops_cntr counter_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = counter_read,
	.readerr = counter_readerr,
	.add = counter_add,
	.set = counter_set,
	.wait = counter_wait,
	.adderr = counter_adderr,
	.seterr = counter_seterr,
};

int weft_counter_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		      void *context)
{
	const struct fi_cntr_attr asked = attr ? *attr : (struct fi_cntr_attr){0};

	if (asked.events != FI_CNTR_EVENTS_COMP)
		return weft_refuse(FI_ENOSYS, CNTR, "a counter counts only completions");
	if (asked.flags)
		return weft_refuse(FI_EBADFLAGS, CNTR, "a counter takes no flags");

	struct weft_counter_object *object = calloc(1, sizeof(*object));
	if (!object)
		return weft_refuse(FI_ENOMEM, CNTR, "no memory for a counter");
	object->fid = (struct fid_cntr){.fid = {FI_CLASS_CNTR, context, &counter_fid_ops},
					.ops = &counter_ops};
	object->domain = weft_domain_of(&domain->fid);
	object->counter.agenda = &object->domain->engine.agenda;

	struct weft_wait *wait = &object->counter.wait;
	int ret = weft_wait_init(wait, &object->domain->lock, weft_own_wait_kind(asked.wait_obj));
	if (ret)
		goto free_object;
	ret = weft_wait_set_join(&object->member, &object->fid.fid, wait, asked.wait_obj,
				 asked.wait_set);
	if (ret)
		goto fini_wait;
	weft_exhibit_show(&object->exhibit, describe, &object->domain->lock);
	object->domain->users++;
	*fid = &object->fid;
	return 0;

fini_wait:
	weft_wait_fini(wait);
free_object:
	free(object);
	return ret;
}
