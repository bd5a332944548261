/* Waiting for time to pass and for other ranks, out of band. Plain waits drive progress but take no
 * entry from a CQ; idle waits do not call libfabric at all. */
#pragma once

#include "expect.h"
#include "rank.h"

/* Monotonic, in seconds. */
double now(void);
/* For polling loops that found nothing: lets other processes run. */
void relax(void);
void progress(struct rank *self);
/* Only to show that something does not happen. */
void progress_for(struct rank *self, double seconds);

/* Repeats a post while it gives -FI_EAGAIN, for as long as the rank has patience. */
#define until_accepted(self, status, post) \
	for (double give_up = now() + (self)->patience; \
	     ((status) = (post)) == -FI_EAGAIN && now() < give_up;) \
	progress(self)

#define expect_posted(self, post) \
	do { \
		ssize_t post_status; \
		until_accepted(self, post_status, post); \
		expect_equal_at(__FILE__, __LINE__, #post, post_status, 0); \
	} while (0)

/* Among the ranks that are not gone. */
void barrier(struct rank *self);
void barrier_idle(struct rank *self);

/* Each notice ends one wait. */
void notify(struct rank *self, int to);
void await_notice(struct rank *self, int from);
void await_notice_idle(struct rank *self, int from);

/* All idle. Killing and stopping return once they have taken effect. */
void kill_rank(struct rank *self, int rank);
void stop_rank(struct rank *self, int rank);
void resume_rank(struct rank *self, int rank);
void await_exit(struct rank *self, int rank);
_Noreturn void await_being_killed(void);
/* Until the kernel shows the process or thread as blocked. */
void await_asleep(struct rank *self, pid_t task);

/* Runs the body in that many threads, numbered from 0, and waits for them. */
void run_threads(struct rank *self, unsigned count,
		 void (*body)(struct rank *self, unsigned thread));
