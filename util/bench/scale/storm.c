/* Very many TCP clients call at once, and each gets a reply. */
#include <math.h>
#include <sys/param.h>

#include "scale.h"

/*
 * A server needs a descriptor for each client. On one host, each also takes one of the 14,116 even
 * ports of the kernel's usual range, after which every connect searches all of them.
 */
#define CLIENTS_PER_SERVER 12288

enum {
	REQUEST,
	REPLY,
};

struct storm {
	const char *link;
	size_t client_count, server_count;
	atomic_size_t listening, opened, ready, released, served, measured;
	struct server {
		struct address address;
		double memory, descriptors;
	} * servers;
	struct address *clients;
};

static void call(struct storm *storm, size_t first)
{
	size_t count = MIN(storm->client_count - first, MEMBERS_PER_HOST);
	struct endpoint *clients = member_open_host(first / MEMBERS_PER_HOST, count, storm->link);

	crowd_await(&storm->listening, storm->server_count, NULL);
	for (size_t i = 0; i < count; i++) {
		storm->clients[first + i] = endpoint_address(&clients[i]);
		endpoint_connect(&clients[i],
				 &storm->servers[(first + i) % storm->server_count].address);
	}
	storm->opened += count;
	crowd_await(&storm->released, 1, NULL);
	for (size_t i = 0; i < count; i++)
		member_inject(&clients[i], clients[i].peer, REQUEST, first + i);
	for (size_t i = 0; i < count; i++)
		if (member_receive_word(&clients[i], REPLY) != first + i)
			fail("storm: client %zu got another's reply", first + i);
	storm->served += count;
	crowd_await(&storm->measured, storm->server_count, NULL);
	free(clients);
}

static void serve(struct storm *storm, size_t self)
{
	struct server *own = &storm->servers[self];
	struct endpoint server;
	size_t count = 0;

	member_open(&server, storm->link, 0);
	own->address = endpoint_address(&server);
	storm->listening++;
	crowd_await(&storm->opened, storm->client_count, NULL);
	for (size_t i = self; i < storm->client_count; i += storm->server_count, count++)
		endpoint_insert(&server, &storm->clients[i]);
	own->memory = -private_memory();
	storm->ready++;
	while (count--) {
		uint64_t client = member_receive_word(&server, REQUEST);

		member_inject(&server, client / storm->server_count, REPLY, client);
	}
	crowd_await(&storm->served, storm->client_count, &server);
	own->memory += private_memory();
	own->descriptors = open_descriptors();
	endpoint_fini(&server);
	storm->measured++;
}

void scale_storm(size_t count, const char *link)
{
	struct storm *storm = child_share(sizeof(*storm));
	double memory = 0, descriptors = 0;

	storm->link = link;
	storm->client_count = count;
	storm->server_count = MAX(howmany(count, CLIENTS_PER_SERVER), 1);
	storm->servers = child_share(storm->server_count * sizeof(*storm->servers));
	storm->clients = child_share(count * sizeof(*storm->clients));
	become_ordinary();
	for (size_t i = 0; i < storm->server_count; i++)
		CROWD_RUN(serve(storm, i));
	for (size_t first = 0; first < count; first += MEMBERS_PER_HOST)
		CROWD_RUN(call(storm, first));
	crowd_await(&storm->ready, storm->server_count, NULL);

	double start = clock_seconds();

	storm->released = 1;
	crowd_await(&storm->served, count, NULL);
	scale_report("time to serve all", clock_seconds() - start, "s", NO_TARGET);
	crowd_reap();
	for (size_t i = 0; i < storm->server_count; i++) {
		memory += storm->servers[i].memory;
		descriptors = fmax(descriptors, storm->servers[i].descriptors);
	}
	scale_report("servers", (double)storm->server_count, "", NO_TARGET);
	scale_report("server's memory a peer", memory / (double)count / KIB, "KiB", NO_TARGET);
	scale_report("most descriptors in a server", descriptors, "", NO_TARGET);
}
