/* Fails each call of set-up in turn. Needs the plugin in test/faults/.libs. */
#include "injection.h"
#include "attempt.h"
#include "workout.h"

#include <stdio.h>
#include <string.h>

/* Fewer would mean that the calls are not being counted. */
#define LEAST_CALLS 80

static atomic_long calls_to_go;
static atomic_bool injected;
/* What comes before the first call to libibverbs is the same as over TCP. */
static atomic_bool awaiting_verbs;
/* Until then every malloc fails. */
static _Atomic double famine_end;
static atomic_bool next_accept_fails;

bool injection_is_due(const char *call)
{
	if (strcmp(call, "accept4") == 0 && atomic_exchange(&next_accept_fails, false))
		return true;
	if (famine_end && strcmp(call, "malloc") == 0 && now() < famine_end) {
		injected = true;
		return true;
	}
	if (strncmp(call, "ibv_", strlen("ibv_")) == 0)
		awaiting_verbs = false;
	if (awaiting_verbs || calls_to_go <= 0 || --calls_to_go)
		return false;
	fprintf(stderr, "failing %s\n", call);
	injected = true;
	return true;
}

static void stop_injecting(void)
{
	calls_to_go = 0;
}

static void fail_each_call(struct rank *self)
{
	size_t descriptors = open_descriptors();
	long call = 0, errors = 0;

	do {
		injected = false;
		awaiting_verbs = is_on_verbs(self);
		calls_to_go = ++call;
		errors += !!attempt_life(self, ENOMEM, stop_injecting);
		expect_equal(open_descriptors(), descriptors);
		expect_equal(shared_mappings(), 0);
	} while (injected);
	expect(call > LEAST_CALLS);
	printf("%s: %ld calls were made to fail, of which %ld gave an error\n", self->config->name,
	       call - 1, errors);
}

/* Where a local call fails, TCP may stand in. */
#define INJECTING .ranks = 1, .unopened = true, .traffic = TRAFFIC_UNCHECKED, NEVER_TIME_OUT

JOB_TEST(each_call_fails_once, .prepare = want_rma, INJECTING, .only = ONCE_PER_LINK)
{
	fail_each_call(self);
}

JOB_TEST(each_call_fails_once_under_auto_progress, .prepare = want_auto_rma, INJECTING,
	 .only = ONCE_PER_LINK & ON_ANY_MACHINE)
{
	fail_each_call(self);
}

static void want_connection(struct rank *self)
{
	self->hints->ep_attr->type = FI_EP_MSG;
	self->hints->caps = FI_TAGGED | FI_RMA;
}

JOB_TEST(each_call_of_a_connection_fails_once, .prepare = want_connection, INJECTING,
	 .only = ONCE_PER_LINK & ON_ANY_MACHINE)
{
	fail_each_call(self);
}

JOB_TEST(each_call_fails_once_with_heaps_and_a_named_av, .prepare = want_rma, INJECTING,
	 .only = ON(CONFIG_SHM))
{
	self->heaps = true;
	self->av_attr = (struct fi_av_attr){.name = "injected", .count = 2};
	fail_each_call(self);
}

JOB_TEST(a_named_av_outlasts_a_failed_accept, .prepare = want_rma, INJECTING,
	 .only = ON(CONFIG_SHM))
{
	self->av_attr = (struct fi_av_attr){.name = "retried", .count = 2};
	next_accept_fails = true;
	expect_ok(attempt_life(self, ENOMEM, stop_injecting));
	expect(!next_accept_fails);
}

/* The first message cannot be kept at first, and nothing more will come to wake the receiver. */
JOB_TEST(sleeper_retries_a_message_that_found_no_memory, .ranks = 2, .prepare = prepare_workout,
	 .only = ONCE_PER_LINK, .patience = 5)
{
	struct message first = MESSAGE(.size = SMALL, .tag = 1, .call = CALL_INJECT);
	struct message second = MESSAGE(.size = SMALL, .tag = 2, .call = CALL_INJECT);

	round_trip(self);
	barrier(self);
	barrier_idle(self);
	if (self->id == SENDER) {
		post_send(self, RECEIVER, first);
		post_send(self, RECEIVER, second);
		notify(self, RECEIVER);
		await_notice_idle(self, RECEIVER);
		return;
	}

	struct op *receive = post_receive(self, SENDER, second);

	await_notice_idle(self, SENDER);
	famine_end = now() + 0.3;
	finish(receive);
	finish(post_receive(self, SENDER, first));
	notify(self, SENDER);
}
