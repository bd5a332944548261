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

void block(const char *hook, const char *rule)
{
	shell("nft 'table inet wall { chain %s { type filter hook %s priority 0; %s drop; }; }'",
	      hook, hook, rule);
}

void unblock(void)
{
	shell("nft delete table inet wall");
}
