/* Reads the memory left to this process from /proc/meminfo and its cgroups. */
#include "base/memory_limit.h"

#include "base/compiler.h"
#include "base/log.h"

#include <inttypes.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_LIMIT UINT64_MAX
#define CACHE_KEYS 3

static const struct cgroup_version {
	const char *filesystem, *controller; /* version 2 lists no controller */
	const char *limit_file, *usage_file;
	/* Keys of memory.stat. The file lists leave out shared memory, which cannot be dropped. */
	const char *inherited_limit_key, *cache_keys[CACHE_KEYS];
} versions[] = {
	{.filesystem = "cgroup2",
	 .controller = "",
	 .limit_file = "memory.max",
	 .usage_file = "memory.current",
	 .cache_keys = {"active_file ", "inactive_file ", "slab_reclaimable "}},
	{.filesystem = "cgroup",
	 .controller = "memory",
	 .limit_file = "memory.limit_in_bytes",
	 .usage_file = "memory.usage_in_bytes",
	 .inherited_limit_key = "hierarchical_memory_limit ",
	 .cache_keys = {"total_active_file ", "total_inactive_file "}},
};

/* The lines of a file. One that is missing has none. */
struct lines {
	FILE *file;
	char *text;
	size_t capacity;
};

static struct lines lines_open(const char *folder, const char *name)
{
	char path[PATH_MAX];
	bool fits = snprintf(path, sizeof(path), "%s/%s", folder, name) < (int)sizeof(path);

	return (struct lines){.file = fits ? fopen(path, "re") : NULL};
}

static char *lines_next(struct lines *lines)
{
	if (!lines->file || getline(&lines->text, &lines->capacity, lines->file) < 0)
		return NULL;
	lines->text[strcspn(lines->text, "\n")] = '\0';
	return lines->text;
}

static void lines_close(struct lines *lines)
{
	if (lines->file)
		fclose(lines->file);
	free(lines->text);
}

/* The number after `key` on the first line that starts with it, or else `absent`. */
static uint64_t read_number(const char *folder, const char *name, const char *key, uint64_t absent)
{
	if (!key)
		return absent;

	struct lines lines = lines_open(folder, name);
	size_t length = strlen(key);
	uint64_t number = absent;
	char *line, *end;

	while ((line = lines_next(&lines)) && strncmp(line, key, length) != 0)
		;
	if (line) {
		uint64_t parsed = strtoull(line + length, &end, 10);

		if (end != line + length)
			number = parsed;
	}
	lines_close(&lines);
	return number;
}

static bool list_has(char *list, const char *wanted)
{
	for (const char *item; (item = strsep(&list, ","));)
		if (!strcmp(item, wanted))
			return true;
	return false;
}

/* This process's cgroup, from lines of "ID:CONTROLLERS:PATH". The caller frees it. */
static char *own_cgroup(const char *root, const struct cgroup_version *version)
{
	struct lines lines = lines_open(root, "proc/self/cgroup");
	char *cgroup = NULL;

	for (char *rest; !cgroup && (rest = lines_next(&lines));) {
		strsep(&rest, ":");
		if (list_has(strsep(&rest, ":"), version->controller) && rest)
			cgroup = strdup(rest);
	}
	lines_close(&lines);
	return cgroup;
}

/* The kernel writes spaces and backslashes in mountinfo as three octal digits. */
static char *unescape(char *path)
{
	char *to = path;

	for (const char *from = path; *from; to++)
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
			from += 4;
		} else {
			*to = *from++;
		}
	*to = '\0';
	return path;
}

struct mount {
	const char *top_cgroup, *folder;
};

/* Parses "ID PARENT DEVICE TOP FOLDER ... - FILESYSTEM SOURCE OPTIONS", if of this version. */
static bool parse_mount(char *line, const struct cgroup_version *version, struct mount *mount)
{
	char *tail = strstr(line, " - ");

	if (!tail)
		return false;
	*tail = '\0';
	tail += strlen(" - ");
	if (strcmp(strsep(&tail, " "), version->filesystem) != 0)
		return false;
	strsep(&tail, " ");
	if (*version->controller && !list_has(tail, version->controller))
		return false;
	for (int field = 0; field < 3; field++)
		strsep(&line, " ");

	char *top = strsep(&line, " "), *folder = strsep(&line, " ");
	if (!folder)
		return false;
	*mount = (struct mount){.top_cgroup = unescape(top), .folder = unescape(folder)};
	return true;
}

/* The rest of a cgroup's path below `top`, or NULL if it lies elsewhere. */
static const char *path_below(const char *cgroup, const char *top)
{
	size_t length = strcmp(top, "/") ? strlen(top) : 0;

	if (strncmp(cgroup, top, length) != 0 || (cgroup[length] && cgroup[length] != '/'))
		return NULL;
	/* That is how a cgroup outside this process's cgroup namespace shows. */
	return strstr(cgroup + length, "/../") ? NULL : cgroup + length;
}

static int check_cgroup(const char *folder, const struct cgroup_version *version, size_t bytes)
{
	uint64_t limit = read_number(folder, version->limit_file, "", NO_LIMIT);
	/* This one also covers ancestors that a container's mount hides. */
	uint64_t inherited =
		read_number(folder, "memory.stat", version->inherited_limit_key, NO_LIMIT);

	if (inherited < limit)
		limit = inherited;
	if (limit == NO_LIMIT)
		return 0;

	uint64_t used = read_number(folder, version->usage_file, "", 0);
	for (int i = 0; i < CACHE_KEYS; i++) {
		uint64_t cache = read_number(folder, "memory.stat", version->cache_keys[i], 0);

		used -= cache < used ? cache : used;
	}
	if (bytes <= (limit > used ? limit - used : 0))
		return 0;
	weft_warn(DOMAIN,
		  "cannot back %zu bytes: cgroup %s has a memory limit of %" PRIu64
		  " bytes and uses %" PRIu64,
		  bytes, folder, limit, used);
	return -FI_ENOMEM;
}

static int check_ancestors(const char *root, const struct mount *mount, const char *cgroup,
			   const struct cgroup_version *version, size_t bytes)
{
	const char *below = path_below(cgroup, mount->top_cgroup);
	char folder[PATH_MAX];

	if (!below ||
	    snprintf(folder, sizeof(folder), "%s%s%s", root, mount->folder, below) >= PATH_MAX)
		return 0;

	const char *top = folder + strlen(root) + strlen(mount->folder);
	for (;;) {
		int error = check_cgroup(folder, version, bytes);
		char *last_slash = strrchr(top, '/');

		if (error || !last_slash)
			return error;
		*last_slash = '\0';
	}
}

static int check_cgroups(const char *root, const struct cgroup_version *version, size_t bytes)
{
	char *cgroup = own_cgroup(root, version);

	if (!cgroup)
		return 0;

	struct lines mounts = lines_open(root, "proc/self/mountinfo");
	struct mount mount;
	int error = 0;

	for (char *line; !error && (line = lines_next(&mounts));)
		if (parse_mount(line, version, &mount))
			error = check_ancestors(root, &mount, cgroup, version, bytes);
	lines_close(&mounts);
	free(cgroup);
	return error;
}

static int check_machine(const char *root, size_t bytes)
{
	uint64_t kib = read_number(root, "proc/meminfo", "MemAvailable:", NO_LIMIT);

	if (kib == NO_LIMIT || bytes <= kib * WEFT_KIB)
		return 0;
	weft_warn(DOMAIN,
		  "cannot back %zu bytes: the machine has %" PRIu64
		  " bytes of memory available (MemAvailable in /proc/meminfo)",
		  bytes, kib * WEFT_KIB);
	return -FI_ENOMEM;
}

int weft_memory_check_under(const char *root, size_t bytes)
{
	int error = check_machine(root, bytes);

	for (size_t i = 0; !error && i < sizeof(versions) / sizeof(*versions); i++)
		error = check_cgroups(root, &versions[i], bytes);
	return error;
}

int weft_memory_check(size_t bytes)
{
	return weft_memory_check_under("", bytes);
}
