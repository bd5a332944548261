/* The environment in which programs use Weft. These calls end the process if they fail. */
#pragma once

#include <stdbool.h>

/* The program defines it. */
extern const int own_failure_status;

struct selection {
	const char *client; /* NULL for all. */
	const char *name, *value;
};

/* Ends with a NULL name. */
extern const struct selection selections[];

/* The folder of the plugin that belongs with this program, which loads. The caller frees it. */
char *find_plugin_dir(void);
void set_provider_path(const char *dir);
void select_weft(void);
void forward_to_remote_ranks(void);

/* These take NAME or NAME=VALUE. */
bool is_meant_as_setting(const char *variable);
/* Only a plugin that has loaded defines settings, and it does so even if they are bad. */
bool is_setting(const char *variable);
