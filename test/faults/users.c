/* Ranks with uids of their own. Only root can run these. */
#include "hosts.h"
#include "stranger.h"
#include "workout.h"

#include <sys/prctl.h>
#include <unistd.h>

#define USER 4711
#define OVERFLOW_UID 65534

static void become(uid_t uid)
{
	expect_ok(setresuid(uid, uid, uid));
	/* As after a login. */
	expect_ok(prctl(PR_SET_DUMPABLE, 1));
	use_defaults();
}

JOB_TEST(one_ordinary_user, .ranks = 2, .unopened = true, .only = ON(CONFIG_SHM))
{
	become(USER);
	join_and_work_out(self);
}

JOB_TEST(different_users_take_tcp, .ranks = 2, .unopened = true, .only = ON(CONFIG_TCP4))
{
	become(USER + self->id);
	join_and_work_out(self);
}

JOB_TEST(overflow_uid_takes_tcp, .ranks = 2, .unopened = true, .only = ON(CONFIG_TCP4))
{
	become(OVERFLOW_UID);
	join_and_work_out(self);
}

static void become_one_of_two_users(struct rank *self)
{
	become(USER + (self->id == BYSTANDER));
}

JOB_TEST(other_user_is_not_heard_locally, .ranks = 3, .prepare = become_one_of_two_users,
	 .only = ON(CONFIG_SHM), NEVER_TIME_OUT)
{
	if (self->id == BYSTANDER)
		expect_equal(stranger_await_hang_up(stranger_connect(
				     published_address(self, RECEIVER), WEFT_LINK_SHM)),
			     0);
	barrier_idle(self);
	round_trip(self);
}

static void keep_receiver_on_tcp(struct rank *self)
{
	become_one_of_two_users(self);
	if (self->id == RECEIVER)
		set_setting("FI_WEFT_LINKS", "tcp");
}

JOB_TEST(other_user_on_the_local_name_gets_nothing, .ranks = 3, .prepare = keep_receiver_on_tcp,
	 .only = ON(CONFIG_TCP4))
{
	int squatter = self->id == BYSTANDER
			       ? stranger_listen(published_address(self, RECEIVER), WEFT_LINK_SHM)
			       : -1;

	barrier_idle(self);
	round_trip(self);
	if (self->id == BYSTANDER)
		expect_equal(stranger_await_hang_up(stranger_accept(squatter)), 0);
}
