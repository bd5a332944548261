/* With no setting, each works on the best link left: the one that its configuration names. */
#include "hosts.h"
#include "workout.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mount.h>
#include <unistd.h>

#define BY_SHM .ranks = 2, .unopened = true, .only = ON(CONFIG_SHM)
#define BY_TCP .ranks = 2, .unopened = true, .only = ON(CONFIG_TCP4)

static void deny_special_calls(void)
{
	static const int calls[] = {SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev),
				    SCMP_SYS(userfaultfd), SCMP_SYS(membarrier)};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	expect(filter);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		expect_ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), calls[i], 0));
	expect_ok(seccomp_load(filter));
	seccomp_release(filter);
}

JOB_TEST(only_loopback, BY_SHM)
{
	use_defaults();
	join_and_work_out(self);
}

JOB_TEST(seccomp_on_both_sides, BY_SHM)
{
	deny_special_calls();
	join_and_work_out(self);
}

JOB_TEST(seccomp_on_one_side, BY_SHM)
{
	if (self->id == RECEIVER)
		deny_special_calls();
	join_and_work_out(self);
}

JOB_TEST(seccomp_from_midway, .ranks = 2, .prepare = prepare_workout, .only = ON(CONFIG_SHM))
{
	work_out(self);
	deny_special_calls();
	work_out(self);
}

/* The leak check cannot run on either side of this: it needs to fork, and to find itself in /proc.
 */
static _Noreturn void work_out_as_pid_one(struct rank *self)
{
	expect_ok(unshare(CLONE_NEWPID));

	pid_t child = spawn();

	if (child) {
		expect_clean_exit(child);
	} else {
		expect_equal(getpid(), 1);
		join_and_work_out(self);
	}
	_exit(0);
}

JOB_TEST(pid_namespaces_with_equal_pids, BY_SHM)
{
	work_out_as_pid_one(self);
}

JOB_TEST(pid_namespace_on_one_side, BY_SHM)
{
	if (self->id == RECEIVER)
		work_out_as_pid_one(self);
	join_and_work_out(self);
}

JOB_TEST(user_namespaces_of_one_user, BY_SHM)
{
	expect(enter_user_namespace(1000 + self->id));
	join_and_work_out(self);
}

/* There every user, this one included, shows as the overflow uid. */
JOB_TEST(user_namespace_that_maps_nobody, BY_TCP)
{
	use_defaults();
	if (self->id == RECEIVER)
		expect_ok(unshare(CLONE_NEWUSER));
	join_and_work_out(self);
}

JOB_TEST(no_dev_shm_and_no_proc, BY_SHM)
{
	static const char *const hidden[] = {"/dev", "/proc"};

	expect_ok(unshare(CLONE_NEWNS));
	expect_ok(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		expect_ok(mount("none", hidden[i], "tmpfs", MS_RDONLY, NULL));
	expect(access("/dev/shm", F_OK) != 0);
	join_and_work_out(self);
	expect_ok(umount("/proc"));
}

/* Every host has the same address on it, and it leads nowhere. */
#define DECOY(name, options) \
	"ip link add " name " " options " type veth peer name end; ip link set end up;" \
	"ip address add 172.17.0.1/16 dev " name "; ip link set " name " up"

JOB_TEST(hosts_with_no_default_route, BY_TCP)
{
	become_hosts(self, NULL);
	join_and_work_out(self);
}

JOB_TEST(container_bridge_listed_first, BY_TCP)
{
	become_hosts(self, DECOY("docker0", ""));
	join_and_work_out(self);
}

JOB_TEST(tunnel_listed_first_with_the_default_route, BY_TCP)
{
	become_hosts(self, DECOY("vpn0", "arp off") "; ip route add default dev vpn0");
	join_and_work_out(self);
}

JOB_TEST(two_network_cards, BY_TCP)
{
	become_hosts(self, DECOY("eno1", ""));
	shell("ip route add default via 10.0.0.254");
	join_and_work_out(self);
}
