/* One server with very many clients: all at once, or one after another. */
#include <sys/param.h>

#include "scale.h"

enum {
	CLIENTS_PER_PROCESS = 256,
	REQUEST = 1,
	REPLY,
};

struct storm {
	atomic_size_t server_open, opened, released, served, measured;
	struct address server, clients[];
};

static void storm_server(struct storm *storm, size_t first, size_t count)
{
	struct endpoint *clients = allocate(count, sizeof(*clients));

	crowd_await(&storm->server_open, 1, NULL);
	for (size_t i = 0; i < count; i++) {
		member_open(&clients[i], "tcp", 0);
		storm->clients[first + i] = endpoint_address(&clients[i]);
		endpoint_connect(&clients[i], &storm->server);
	}
	storm->opened += count;
	crowd_await(&storm->released, 1, NULL);
	for (size_t i = 0; i < count; i++)
		member_inject(&clients[i], clients[i].peer, REQUEST, first + i);
	for (size_t i = 0; i < count; i++)
		if (member_receive_word(&clients[i], REPLY) != first + i)
			fail("storm: client %zu got another's reply", first + i);
	storm->served += count;
	crowd_await(&storm->measured, 1, NULL);
	free(clients);
}

void scale_storm(size_t count)
{
	struct storm *storm = child_share(sizeof(*storm) + count * sizeof(*storm->clients));
	struct endpoint server;

	become_ordinary();
	for (size_t first = 0; first < count; first += CLIENTS_PER_PROCESS) {
		if (crowd_spawn()) {
			storm_server(storm, first, MIN(count - first, CLIENTS_PER_PROCESS));
			crowd_leave();
		}
	}
	member_open(&server, "tcp", 0);
	storm->server = endpoint_address(&server);
	storm->server_open = 1;
	crowd_await(&storm->opened, count, NULL);
	for (size_t i = 0; i < count; i++)
		endpoint_insert(&server, &storm->clients[i]);

	double memory = private_memory(), start = clock_seconds();

	storm->released = 1;
	for (size_t i = 0; i < count; i++) {
		uint64_t client = member_receive_word(&server, REQUEST);

		member_inject(&server, client, REPLY, client);
	}
	crowd_await(&storm->served, count, &server);
	scale_report("time to serve all", clock_seconds() - start, "s", NO_TARGET);
	scale_report("server's memory a peer", (private_memory() - memory) / (double)count / KIB,
		     "KiB", NO_TARGET);
	scale_report("server's descriptors", open_descriptors(), "", NO_TARGET);
	endpoint_fini(&server);
	storm->measured = 1;
	crowd_reap();
}

struct queue {
	atomic_size_t admitted, gone;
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
}

static void serve_up_to(struct queue *queue, struct endpoint *server, size_t end)
{
	size_t next = queue->admitted;

	for (queue->admitted = end; next < end; next++)
		if (member_receive_word(server, REQUEST) != next)
			fail("clients: the message of client %zu is missing", next);
	crowd_await(&queue->gone, end, server);
	/* The last hang-up has yet to be noticed. */
	endpoint_count(server, fi_cq_sread(server->cq, server->completions, 1, NULL, 100));
}

static void report_growth(const char *link, const char *what, double growth, const char *unit,
			  double target)
{
	char figure[64];

	snprintf(figure, sizeof(figure), "%s: %s after the first tenth", link, what);
	scale_report(figure, growth, unit, target);
}

static void serve_in_turn(size_t count, const char *link)
{
	struct queue *queue = child_share(sizeof(*queue));
	struct endpoint server;

	if (crowd_spawn()) {
		visit_in_turn(queue, count, link);
		crowd_leave();
	}
	member_open(&server, link, 0);
	queue->server = endpoint_address(&server);
	serve_up_to(queue, &server, (count + 9) / 10);

	double memory = resident_memory(), descriptors = open_descriptors();

	serve_up_to(queue, &server, count);
	report_growth(link, "more memory", (resident_memory() - memory) / KIB, "KiB", 1024);
	report_growth(link, "more fds", open_descriptors() - descriptors, "", 1);
	endpoint_fini(&server);
	crowd_reap();
}

void scale_clients(size_t count)
{
	become_ordinary();
	serve_in_turn(count, "shm");
	serve_in_turn(count, "tcp");
}
