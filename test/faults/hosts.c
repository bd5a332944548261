/* Wiring hosts together, and their firewalls. */
#include "hosts.h"

#include <stdio.h>
#include <stdlib.h>

static void expect_to_be_on(struct rank *self, const char *host)
{
	static struct link_config config;

	config = *self->config;
	config.host = host;
	self->config = &config;
}

void use_defaults(void)
{
	expect_ok(unsetenv("FI_WEFT_IFACE"));
	expect_ok(unsetenv("FI_WEFT_LINKS"));
}

void become_hosts(struct rank *self, const char *first)
{
	static char host[INET_ADDRSTRLEN];

	use_defaults();
	snprintf(host, sizeof(host), "10.0.0.%d", (uint8_t)(self->id + 1));
	expect_to_be_on(self, host);
	enter_network();
	if (first)
		shell("%s", first);
	barrier_idle(self);
	if (self->id == 0) {
		shell("ip link add switch up type bridge");
		for (int rank = 0; rank < self->count; rank++)
			shell("ip link add port%d up master switch type veth peer name eth0 netns "
			      "%d",
			      rank, self->board->ranks[rank].pid);
	}
	barrier_idle(self);
	shell("ip address add %s/24 dev eth0; ip link set eth0 up;"
	      "until ip link show eth0 | grep -q 'state UP'; do sleep 0.01; done",
	      host);
	if (self->id == 0)
		shell("while bridge link | grep -qv forwarding; do sleep 0.01; done");
	barrier_idle(self);
}

/* Soft-RoCE's packets pass through the guest's first network, whichever process causes them. */
static void run_nft(const struct rank *self, const char *script)
{
	shell("nft '%s'", script);
	if (!is_on_verbs(self))
		return;
	expect_that(getenv("GUEST_NETWORK"), "only test/guest/run has a firewall to spare");
	shell("nsenter --net=$GUEST_NETWORK nft '%s'", script);
}

void block(const struct rank *self, const char *input, const char *output)
{
	char script[512];

	snprintf(script, sizeof(script),
		 "table inet wall { chain in { type filter hook input priority 0; %s drop; };"
		 "chain out { type filter hook output priority 0; %s%s }; }",
		 input, output ?: "", output ? " drop;" : "");
	run_nft(self, script);
}

void unblock(const struct rank *self)
{
	run_nft(self, "delete table inet wall");
}
