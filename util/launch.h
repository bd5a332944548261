/* The environment in which programs use Weft. These calls end the process if they fail. */
#pragma once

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
