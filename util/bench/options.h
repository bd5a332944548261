/* The command line of weft_bench. */
#pragma once

#include <rdma/fabric.h>

#include "parse.h"
#include "provider.h"
#include "workload.h"

struct options {
	size_t provider_count;
	struct provider providers[LIST_CAPACITY];
	size_t test_count;
	const struct workload *tests[LIST_CAPACITY];
	struct number_list sizes;
	struct number_list depths;
	size_t window;
	size_t rounds;
	double budget;
	double deadline;
	enum fi_threading threading;
	bool touch;
	bool csv;
	bool heap;
};

/* Exits after --help or --version, and on a mistake. */
void options_parse(int argc, char **argv, struct options *options);
