/* Kills peers, each with a send and a receive pending, and times the errors. */
#include <math.h>

#include "scale.h"

#define TARGET_MILLISECONDS 1000
#define PATIENCE_MILLISECONDS 60000

enum {
	GREETING,
	NEVER_MATCHED,
};

struct victim {
	struct address address;
	pid_t pid;
	double killed_at;
};

/* An operation's context. */
struct pending {
	struct fi_context2 room;
	const struct victim *victim; /* NULL once it has failed. */
};

struct scene {
	atomic_size_t open;
	struct address survivor;
	struct victim victims[];
};

static _Noreturn void await_death(struct scene *scene, size_t self, const char *link)
{
	struct endpoint victim;

	member_open(&victim, link, 0);
	scene->victims[self].address = endpoint_address(&victim);
	crowd_await(&scene->open, 1, NULL);
	member_send(&victim, endpoint_insert(&victim, &scene->survivor), GREETING, self);
	for (;;)
		pause();
}

static void post(struct endpoint *survivor, const struct victim *victim, struct pending *pending)
{
	static uint64_t word;
	fi_addr_t peer = endpoint_insert(survivor, &victim->address);

	pending[0].victim = pending[1].victim = victim;
	must(fi_trecv, survivor->ep, &word, sizeof(word), NULL, peer, NEVER_MATCHED, 0,
	     &pending[0]);
	must(fi_tsendmsg, survivor->ep,
	     &(struct fi_msg_tagged){.msg_iov = &(struct iovec){&word, sizeof(word)},
				     .iov_count = 1,
				     .addr = peer,
				     .tag = NEVER_MATCHED,
				     .context = &pending[1]},
	     FI_MATCH_COMPLETE);
}

/* Returns the seconds since its peer was killed. */
static double await_failure(struct endpoint *survivor, bool *is_send)
{
	struct fi_cq_err_entry error = {0};

	if (fi_cq_sread(survivor->cq, survivor->completions, 1, NULL, PATIENCE_MILLISECONDS) !=
		    -FI_EAVAIL ||
	    fi_cq_readerr(survivor->cq, &error, 0) != 1)
		fail("death: an operation on a dead peer did not fail");

	struct pending *pending = error.op_context;

	if (!pending->victim)
		fail("death: an operation ended twice");

	double delay = clock_seconds() - pending->victim->killed_at;

	pending->victim = NULL;
	*is_send = error.flags & FI_SEND;
	return delay;
}

void scale_death(size_t count, const char *link)
{
	struct scene *scene = child_share(sizeof(*scene) + count * sizeof(*scene->victims));
	struct pending *pending = allocate(2 * count, sizeof(*pending));
	struct endpoint survivor;
	double slowest[2] = {0};

	become_ordinary();
	for (size_t i = 0; i < count; i++) {
		pid_t child = child_start(SIGKILL);

		if (!child)
			await_death(scene, i, link);
		scene->victims[i].pid = child;
	}
	member_open(&survivor, link, 0);
	scene->survivor = endpoint_address(&survivor);
	scene->open = 1;
	for (size_t i = 0; i < count; i++)
		member_receive_word(&survivor, GREETING);
	for (size_t i = 0; i < count; i++)
		post(&survivor, &scene->victims[i], &pending[2 * i]);

	for (size_t i = 0; i < count; i++) {
		scene->victims[i].killed_at = clock_seconds();
		kill(scene->victims[i].pid, SIGKILL);
	}
	for (size_t i = 0; i < 2 * count; i++) {
		bool is_send;
		double delay = await_failure(&survivor, &is_send);

		slowest[is_send] = fmax(slowest[is_send], delay);
	}
	scale_report("slowest send to fail", slowest[true] * 1e3, "ms", TARGET_MILLISECONDS);
	scale_report("slowest receive to fail", slowest[false] * 1e3, "ms", TARGET_MILLISECONDS);
	endpoint_fini(&survivor);
	free(pending);
}
