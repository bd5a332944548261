/* The subcommands of weft_bench. To add one, declare it here and give it a row in weft_bench.c. */
#pragma once

/* Like main, with the subcommand's name as argv[0]. Each has its own --help. */
typedef int command_main(int argc, char **argv);

command_main providers_main;
command_main heap_main;
command_main index_main;
command_main rcache_main;
command_main scale_main;
command_main sched_main;
command_main serve_main;

void print_commands(void);
