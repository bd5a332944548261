/* weft_bench serve: runs side 1 of each job that a client brings, one job at a time. */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "commands.h"
#include "fail.h"
#include "network.h"
#include "process.h"
#include "request.h"

enum {
	SECOND_CONNECTION_MILLISECONDS = 10000,
};

static const char usage[] =
	"Usage: weft_bench serve ADDRESS[:PORT]\n"
	"Run the second process for 'weft_bench --connect ADDRESS[:PORT]', until interrupted.\n"
	"ADDRESS is one of this host's, and the providers use its interface. The default\n"
	"port is " DEFAULT_PORT
	"; 0 picks a free one. Whoever can reach it can run benchmarks here.\n";

static _Noreturn void work(int listener, int client)
{
	static struct options options;
	static struct job job;

	request_receive(client, &options, &job);

	int peer_socket = network_accept(listener, SECOND_CONNECTION_MILLISECONDS);

	if (peer_socket < 0)
		fail("the client's worker did not connect");
	close(listener);
	worker_run(&job, 1, peer_socket);
	exit(EXIT_SUCCESS);
}

static void tell(int client, const struct outcome *outcome)
{
	if (send(client, outcome, sizeof(*outcome), MSG_NOSIGNAL) != sizeof(*outcome))
		warn("cannot answer the client");
}

/* Until the worker ends or the client hangs up. */
static void relay(struct process *worker, int client)
{
	struct pollfd ends[] = {{worker->pipe, POLLIN, 0}, {client, POLLRDHUP, 0}};
	struct outcome outcome;

	while (poll(ends, ARRAY_LENGTH(ends), -1) > 0 && ends[0].revents) {
		if (!process_read(worker, &outcome)) {
			if (process_reap(worker))
				tell(client, &(struct outcome){.kind = OUTCOME_FAILED});
			return;
		}
		tell(client, &outcome);
	}
}

int serve_main(int argc, char **argv)
{
	if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	if (argc != 2 || argv[1][0] == '-')
		fail_usage("serve takes one ADDRESS[:PORT]; see 'weft_bench serve --help'");

	int listener = network_listen(argv[1]);

	printf("listening on %s port %u\n", network_local_node(listener).text,
	       network_local_port(listener));
	fflush(stdout);
	for (;;) {
		int client = network_accept(listener, -1);
		struct process worker;

		if (client < 0)
			fail_errno("cannot accept a client");
		/* The second CPU, so that a client on this same host keeps the first. */
		if (process_start(&worker, 1))
			work(listener, client);
		relay(&worker, client);
		process_stop(&worker);
		close(client);
	}
}
