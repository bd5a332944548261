/* A job travels as a command line, so that a server checks it exactly as it would a user's. */
#include "request.h"

#include <string.h>
#include <sys/socket.h>

#include "config.h"
#include "fail.h"

/* It takes the place of the program's name. */
#define GREETING "weft_bench-" PACKAGE_VERSION

enum {
	REQUEST_SIZE = 8192,
	MAX_WORDS = 64,
};

static void write_request(FILE *text, const struct job *job)
{
	const struct options *options = job->options;
	bool depths = job->workload->sweep == SWEEP_DEPTHS;

	fprintf(text, GREETING " --providers=%s --tests=%s --window=%zu --peers=%zu --%s=",
		job->provider->label, job->workload->name, options->window, options->peers,
		depths ? "depths" : "sizes");
	for (size_t i = 0; i < job->point_count; i++)
		fprintf(text, "%s%zu", i ? "," : "",
			depths ? job->points[i].slots : job->points[i].size);
	for (size_t i = 0; i < variation_count; i++)
		if (options->variations & variations[i].flag)
			fprintf(text, " --%s", variations[i].name);
}

void request_send(int socket, const struct job *job)
{
	char request[REQUEST_SIZE] = "";
	FILE *text = fmemopen(request, sizeof(request), "w");

	if (!text)
		fail_errno("fmemopen");
	write_request(text, job);
	if (fclose(text) || send(socket, request, sizeof(request), MSG_NOSIGNAL) != sizeof(request))
		fail_errno("cannot send the job to %s", job->options->server);
}

void request_receive(int socket, struct options *options, struct job *job)
{
	/* The options point into this. */
	static char request[REQUEST_SIZE + 1];
	char *words[MAX_WORDS + 1] = {0};
	int count = 0;

	if (recv(socket, request, REQUEST_SIZE, MSG_WAITALL) != REQUEST_SIZE ||
	    strncmp(request, GREETING " ", strlen(GREETING " ")) != 0)
		fail("the client is not weft_bench " PACKAGE_VERSION);
	for (char *rest = request; rest && count < MAX_WORDS;)
		words[count++] = strsep(&rest, " ");
	options_parse(count, words, options);
	*job = (struct job){
		.options = options,
		.provider = &options->providers[0],
		.workload = options->tests[0],
	};
	job->point_count = options_points(options, job->workload, job->points);
}
