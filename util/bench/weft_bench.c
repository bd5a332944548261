/* weft_bench: picks the subcommand. */
#include <stdio.h>
#include <strings.h>

#include "commands.h"
#include "fail.h"

static const struct command {
	const char *name;
	command_main *run;
	const char *summary;
} commands[] = {
	{"providers", providers_main, "time providers side by side (the default)"},
	{"heap", heap_main, "time Weft's allocator beside malloc"},
	{"rcache", rcache_main, "time a hit in Weft's registration cache"},
	{"scale", scale_main, "measure Weft with very many peers"},
	{"index", index_main, "time the matcher's hash table beside uthash"},
	{"sched", sched_main, "time the scheduler and triggered operations"},
	{"serve", serve_main, "run the second process for a weft_bench on another host"},
};

void print_commands(void)
{
	puts("\nCommands, each with its own --help:");
	for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
		printf("  %-12s %s\n", commands[i].name, commands[i].summary);
}

static int run_command(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < ARRAY_LENGTH(commands); i++)
		if (!strcasecmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	return providers_main(argc, argv);
}

int main(int argc, char **argv)
{
	int status = run_command(argc, argv);

	if (fflush(stdout) || ferror(stdout))
		fail_errno("cannot write the results");
	return status;
}
