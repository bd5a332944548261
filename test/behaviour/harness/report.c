/* Keeps each rank's stderr in a memory file, and sums the counters in it. */
#include "report.h"

#include "expect.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int log_create(void)
{
	int log = memfd_create("rank-log", MFD_CLOEXEC);

	expect(log >= 0);
	expect_ok(fcntl(log, F_SETFL, O_APPEND));
	return log;
}

char *log_read(const struct board *board, int rank)
{
	int log = board->ranks[rank].log;
	struct stat status;

	expect_ok(fstat(log, &status));

	char *text = allocate(status.st_size + 1, 1);

	expect_equal(pread(log, text, status.st_size, 0), status.st_size);
	return text;
}

void expect_logged(const struct board *board, int rank, const char *text)
{
	char *log = log_read(board, rank);

	expect_that(strcasestr(log, text), "rank %d logged nothing about \"%s\"", rank, text);
	free(log);
}

static uint64_t sum_counter(const struct board *board, int rank, const char *subject,
			    const char *key)
{
	char *log = log_read(board, rank);
	char *rest = log;
	char label[64];
	uint64_t total = 0;

	snprintf(label, sizeof(label), " %s=", key);
	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (!strstr(line, "weft: report ") || !strstr(line, subject))
			continue;

		const char *counter = strstr(line, label);

		expect_that(counter, "no %s in \"%s\"", key, line);
		total += strtoull(counter + strlen(label), NULL, 10);
	}
	free(log);
	return total;
}

uint64_t link_report(const struct board *board, int rank, const char *link, const char *key)
{
	char subject[32] = " link=";

	if (link != ANY_LINK)
		snprintf(subject, sizeof(subject), " link=%s ", link);
	return sum_counter(board, rank, subject, key);
}

uint64_t cq_report(const struct board *board, int rank, const char *key)
{
	return sum_counter(board, rank, " cq ", key);
}

uint64_t rcache_report(const struct board *board, int rank, const char *key)
{
	return sum_counter(board, rank, " rcache ", key);
}
