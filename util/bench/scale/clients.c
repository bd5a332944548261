/* One server, and very many clients that come and go one after another. */
#include "scale.h"

#define REQUEST 0
#define TARGET_KIB 1024

struct queue {
	atomic_size_t admitted, gone, measured;
	struct address server;
};

static void visit_in_turn(struct queue *queue, size_t count, const char *link)
{
	for (size_t i = 0; i < count; i++) {
		struct endpoint client;

		crowd_await(&queue->admitted, i + 1, NULL);
		member_open(&client, link, 0);
		endpoint_connect(&client, &queue->server);
		member_send(&client, client.peer, REQUEST, i);
		endpoint_fini(&client);
		queue->gone++;
	}
	/* Leaving now would add the pages that it shares with the server to the server's. */
	crowd_await(&queue->measured, 1, NULL);
}

static void serve_up_to(struct queue *queue, struct endpoint *server, size_t end)
{
	size_t next = queue->admitted;

	for (queue->admitted = end; next < end; next++)
		if (member_receive_word(server, REQUEST) != next)
			fail("clients: the message of client %zu is missing", next);
	crowd_await(&queue->gone, end, server);
	/* The last hang-up has yet to be noticed. */
	member_rest(server, 100);
}

void scale_clients(size_t count, const char *link)
{
	struct queue *queue = child_share(sizeof(*queue));
	struct endpoint server;

	become_ordinary();
	CROWD_RUN(visit_in_turn(queue, count, link));
	member_open(&server, link, 0);
	queue->server = endpoint_address(&server);

	double start = clock_seconds();

	serve_up_to(queue, &server, (count + 9) / 10);

	double memory = resident_memory(), descriptors = open_descriptors();

	serve_up_to(queue, &server, count);
	scale_report("time a client", (clock_seconds() - start) / (double)count * 1e3, "ms",
		     NO_TARGET);
	scale_report("more memory after the first tenth", (resident_memory() - memory) / KIB, "KiB",
		     TARGET_KIB);
	scale_report("more descriptors after that", open_descriptors() - descriptors, "", 1);
	queue->measured = 1;
	endpoint_fini(&server);
	crowd_reap();
}
