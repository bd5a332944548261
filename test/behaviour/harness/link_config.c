/* The table of link configurations, and putting a process into one. */
#include "link_config.h"

#include "expect.h"

#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void deny_direct_copies(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	expect(filter);
	expect_ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(process_vm_readv), 0));
	expect_ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(process_vm_writev), 0));
	expect_ok(seccomp_load(filter));
	seccomp_release(filter);
}

/* Where Yama is on, siblings may not copy from each other unless they agree to it. Without Yama the
 * call fails and nothing is needed. */
static void allow_direct_copies(void)
{
	prctl(PR_SET_PTRACER, getppid());
}

const struct link_config link_configs[CONFIG_COUNT] = {
	[CONFIG_SHM] = {.name = "shm",
			.link = "shm",
			.iface = "127.0.0.0/8",
			.host = "127.0.0.1",
			.direct_copies = true,
			.enter = allow_direct_copies},
	[CONFIG_SHM_RING] = {.name = "shm-ring",
			     .link = "shm",
			     .iface = "127.0.0.0/8",
			     .host = "127.0.0.1",
			     .enter = deny_direct_copies},
	[CONFIG_TCP4] = {.name = "tcp4",
			 .link = "tcp",
			 .allowed_links = "tcp",
			 .iface = "127.0.0.0/8",
			 .host = "127.0.0.1"},
	[CONFIG_TCP6] = {.name = "tcp6",
			 .link = "tcp",
			 .allowed_links = "tcp",
			 .iface = "::1/128",
			 .host = "::1"},
	[CONFIG_VERBS] = {.name = "verbs",
			  .link = "verbs",
			  .allowed_links = "verbs",
			  .iface = "127.0.0.0/8",
			  .host = "127.0.0.1",
			  .direct_copies = true},
};

void set_setting(const char *name, const char *value)
{
	expect_ok(setenv(name, value, 1));
}

static void forget_settings(void)
{
	static const char prefix[] = "FI_WEFT_";

	for (size_t i = 0; environ[i];) {
		if (strncmp(environ[i], prefix, strlen(prefix)) != 0) {
			i++;
			continue;
		}
		char *name = strndupa(environ[i], strcspn(environ[i], "="));

		expect_ok(unsetenv(name));
	}
}

void link_config_apply(const struct link_config *config)
{
	forget_settings();
	set_setting("FI_WEFT_REPORT", "1");
	set_setting("FI_WEFT_IFACE", config->iface);
	if (config->allowed_links)
		set_setting("FI_WEFT_LINKS", config->allowed_links);
	if (config->enter)
		config->enter();
}
