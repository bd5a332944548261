/* Endpoints that sleep while they wait, so that hundreds can share a core. */
#include <arpa/inet.h>
#include <sched.h>

#include "scale.h"

#define NODE "127.0.0.1"
/* Hosts listen below the ephemeral ports, which they share and need for calling. */
#define HOST_PORTS "20000-20999"

static void open_at(struct endpoint *member, const char *node, const char *link,
		    unsigned variations)
{
	const struct provider weft = {.name = "weft", .is_weft = true, .link = link};

	provider_set_environment(&weft, NODE);
	unsetenv("FI_WEFT_REPORT");
	endpoint_init(member, &(struct endpoint_request){.provider = &weft,
							 .node = node,
							 .insists_on_node = true,
							 .needs = {FI_TAGGED | FI_DIRECTED_RECV,
								   FI_DELIVERY_COMPLETE, 0},
							 .variations = variations | VARY_BLOCKING,
							 .max_slots = 1});
}

void member_open(struct endpoint *member, const char *link, unsigned variations)
{
	open_at(member, NODE, link, variations);
}

struct endpoint *member_open_host(size_t host, size_t count, const char *link)
{
	struct endpoint *members = allocate(count, sizeof(*members));
	struct in_addr address = {htonl(INADDR_LOOPBACK + 1 + host)};
	char node[INET_ADDRSTRLEN];

	inet_ntop(AF_INET, &address, node, sizeof(node));
	setenv("FI_WEFT_PORT_RANGE", HOST_PORTS, 1);
	for (size_t i = 0; i < count; i++)
		open_at(&members[i], node, link, 0);
	return members;
}

void member_stop_sleeping(struct endpoint *member)
{
	member->variations &= ~VARY_BLOCKING;
}

void member_rest(struct endpoint *member, int milliseconds)
{
	endpoint_count(member, fi_cq_sread(member->cq, member->completions, COMPLETION_BATCH, NULL,
					   milliseconds));
}

static void make_room(struct endpoint *member, const char *call, ssize_t status)
{
	endpoint_recover(member, call, status);
	sched_yield();
}

void member_inject(struct endpoint *member, fi_addr_t peer, uint64_t tag, uint64_t word)
{
	for (ssize_t status; (status = fi_tinject(member->ep, &word, sizeof(word), peer, tag));)
		make_room(member, "fi_tinject", status);
}

void member_send(struct endpoint *member, fi_addr_t peer, uint64_t tag, uint64_t word)
{
	struct fi_context2 *context = endpoint_context(member, LANE_SEND, 0);
	ssize_t status;

	while ((status = fi_tsend(member->ep, &word, sizeof(word), NULL, peer, tag, context)))
		make_room(member, "fi_tsend", status);
	endpoint_posted(member, LANE_SEND, 0);
	endpoint_wait(member, LANE_SEND);
}

void member_receive(struct endpoint *member, uint64_t tag, void *bytes, size_t size)
{
	must(fi_trecv, member->ep, bytes, size, NULL, FI_ADDR_UNSPEC, tag, 0,
	     endpoint_context(member, LANE_RECEIVE, 0));
	endpoint_posted(member, LANE_RECEIVE, 0);
	endpoint_wait(member, LANE_RECEIVE);
}

uint64_t member_receive_word(struct endpoint *member, uint64_t tag)
{
	uint64_t word = 0;

	member_receive(member, tag, &word, sizeof(word));
	return word;
}
