/* One table of settings feeds libfabric's list of variables and the parser. */
#include "base/settings.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/iface.h"
#include "base/log.h"
#include "base/words.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define LEAST_UNEXPECTED_LIMIT WEFT_MIB
#define VALUE_SIZE 512

const char *const weft_link_names[WEFT_LINK_KINDS] = {
	[WEFT_LINK_SHM] = "shm",
	[WEFT_LINK_VERBS] = "verbs",
	[WEFT_LINK_TCP] = "tcp",
};

/* A parser stores `text`, which has no space at either end, or returns what is wrong with it. */
struct setting {
	const char *name;
	const char *(*parse)(const char *text, void *field);
	size_t offset;
	const char *fallback;
	const char *help;
};

struct unit {
	const char *names;
	uint64_t scale;
};

static bool is_one_of(const char *text, const char *names)
{
	struct weft_word name;

	while (weft_next_word(&names, &name))
		if (!strcasecmp(text, name.text))
			return true;
	return false;
}

static const char *skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Takes decimal digits, and the space after them, off *text. */
static bool take_number(const char **text, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, &end, 10);
	*text = skip_space(end);
	return !errno;
}

/* "1.5 unit", whatever the locale. Without a unit, the first one applies. */
static bool read_quantity(const char *text, const struct unit *units, uint64_t *quantity)
{
	uint64_t whole = 0;
	double fraction = 0, weight = 1;

	if (!(text[0] == '.' && isdigit((unsigned char)text[1])) && !take_number(&text, &whole))
		return false;
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text); text++)
			fraction += (*text - '0') / (weight *= 10);
	text = skip_space(text);
	while (*text && units->names && !is_one_of(text, units->names))
		units++;
	return units->names && !__builtin_mul_overflow(whole, units->scale, &whole) &&
	       !__builtin_add_overflow(whole, (uint64_t)(fraction * (double)units->scale),
				       quantity);
}

static const char *parse_switch(const char *text, void *field)
{
	bool *on = field;

	*on = is_one_of(text, "1 on yes y true");
	return *on || is_one_of(text, "0 off no n false") ? NULL : "expected on or off";
}

static const char *parse_size(const char *text, void *field)
{
	static const struct unit units[] = {{"b", 1},
					    {"k kb kib", WEFT_KIB},
					    {"m mb mib", WEFT_MIB},
					    {"g gb gib", WEFT_KIB * WEFT_MIB},
					    {"t tb tib", WEFT_MIB * WEFT_MIB},
					    {0}};

	return read_quantity(text, units, field) ? NULL
						 : "expected a size such as 65536, 64k or 1g";
}

static const char *parse_duration(const char *text, void *field)
{
	static const struct unit units[] = {{"s sec secs second seconds", WEFT_SECOND},
					    {"ms msec", WEFT_MILLISECOND},
					    {"m min mins minute minutes", 60 * WEFT_SECOND},
					    {"h hour hours", 3600 * WEFT_SECOND},
					    {0}};
	uint64_t *duration = field;

	if (!read_quantity(text, units, duration))
		return "expected seconds, or a time such as 500ms or 2min";
	/* The upper bound keeps milliseconds within an int, as the kernel takes them. */
	if (*duration < WEFT_MILLISECOND || *duration > 500 * (3600 * WEFT_SECOND))
		return "expected a time from 1ms to 500h";
	return NULL;
}

static const char *parse_duration_or_off(const char *text, void *field)
{
	return is_one_of(text, "0 off no n false") ? NULL : parse_duration(text, field);
}

static const char *parse_unexpected_limit(const char *text, void *field)
{
	const size_t *limit = field;
	const char *problem = parse_size(text, field);

	return problem || *limit >= LEAST_UNEXPECTED_LIMIT ? problem : "the least is 1m";
}

static const char *parse_links(const char *text, void *field)
{
	static const char problem[] = "expected any of shm, verbs and tcp, or all";
	bool *links = field, known = false;
	struct weft_word word;

	while (weft_next_word(&text, &word)) {
		known = false;
		for (int kind = 0; kind < WEFT_LINK_KINDS; kind++)
			if (is_one_of(word.text, weft_link_names[kind]) ||
			    is_one_of(word.text, "all"))
				known = links[kind] = true;
		if (!known)
			break;
	}
	return known ? NULL : problem;
}

static const char *parse_iface(const char *text, void *field)
{
	static_assert(sizeof((struct weft_settings){0}.iface) >= VALUE_SIZE, "any value fits");

	memcpy(field, text, strlen(text) + 1);
	return weft_iface_preference_is_valid(text)
		       ? NULL
		       : "expected interface names or CIDRs, such as ib0,10.1.0.0/16 or ^docker0";
}

static const char *parse_port_range(const char *text, void *field)
{
	static const char problem[] = "expected LOW-HIGH, with 1 <= LOW <= HIGH <= 65535";
	struct weft_port_range *range = field;
	uint64_t low, high;

	if (!*text)
		return NULL;
	if (!take_number(&text, &low))
		return problem;
	high = low;
	if (*text == '-' || *text == ':') {
		text = skip_space(text + 1);
		if (!take_number(&text, &high))
			return problem;
	}
	if (*text || !low || low > high || high > UINT16_MAX)
		return problem;
	*range = (struct weft_port_range){low, high};
	return NULL;
}

static const char *parse_secret(const char *text, void *field)
{
	struct weft_auth_key *key = field;

	key->size = strlen(text);
	if (key->size > sizeof(key->bytes))
		return "longer than 256 bytes";
	memcpy(key->bytes, text, key->size);
	return NULL;
}

/* Decimal, or hexadecimal after 0x. Blank gives -1. */
static bool read_number_up_to(const char *text, long most, int *number)
{
	char *end;
	long value = strtol(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	*number = *text ? value : -1;
	return !*text || (isdigit((unsigned char)*text) && !*end && value <= most);
}

static const char *parse_byte(const char *text, void *field)
{
	return read_number_up_to(text, UINT8_MAX, field) ? NULL : "expected a number from 0 to 255";
}

static const char *parse_service_level(const char *text, void *field)
{
	return read_number_up_to(text, 15, field) ? NULL : "expected a number from 0 to 15";
}

static const char *parse_pkey(const char *text, void *field)
{
	return read_number_up_to(text, UINT16_MAX, field) ? NULL : "expected a key such as 0x8001";
}

static const char *parse_verbs_port(const char *text, void *field)
{
	struct weft_verbs_port_name *name = field;
	size_t length = strcspn(text, ":");
	int number = 0;

	if (length >= sizeof(name->device) || text[strcspn(text, ", \t")] ||
	    (text[length] &&
	     (!length || !read_number_up_to(text + length + 1, UINT8_MAX, &number) || number < 1)))
		return "expected one device and perhaps its port, such as mlx5_0 or mlx5_0:1";
	memcpy(name->device, text, length);
	name->number = number;
	return NULL;
}

static const char *parse_name(const char *text, void *field)
{
	return memccpy(field, text, '\0', WEFT_NAME_SIZE) ? NULL : "longer than 63 bytes";
}

static const char *parse_path(const char *text, void *field)
{
	static_assert(sizeof((struct weft_sched_settings){0}.trace) >= VALUE_SIZE,
		      "any value fits");

	memcpy(field, text, strlen(text) + 1);
	return NULL;
}

static const char *parse_workers(const char *text, void *field)
{
	return read_number_up_to(text, 4096, field) ? NULL : "expected a number from 0 to 4096";
}

#define FIELD(name) offsetof(struct weft_settings, name)

static const struct setting table[] = {
	{"LINKS", parse_links, FIELD(links), "all", "Links to use: any of shm, verbs and tcp"},
	{"IFACE", parse_iface, FIELD(iface), "",
	 "Interface names or CIDRs in order of preference; those after a ^ are excluded"},
	{"PORT_RANGE", parse_port_range, FIELD(port_range), "", "TCP ports to listen on: LOW-HIGH"},
	{"REPORT", parse_switch, FIELD(report), "off",
	 "Print messages and bytes for each link at close"},
	{"STALL_DUMP", parse_duration_or_off, FIELD(stall_dump), "off",
	 "Seconds without progress after which a process prints what it waits for"},
	{"PEER_TIMEOUT", parse_duration, FIELD(peer_timeout), "30",
	 "Seconds after which operations to an unreachable peer fail"},
	{"AUTH_KEY", parse_secret, FIELD(auth_key), "",
	 "A secret that peers must share to connect"},
	{"UNEXPECTED_LIMIT", parse_unexpected_limit, FIELD(unexpected_limit), "256m",
	 "Memory for each endpoint's unexpected messages, at least 1m"},
	{"DIRECT_COPY", parse_switch, FIELD(direct_copy), "on",
	 "Move large messages straight between the processes' buffers"},
	{"VERBS_DEVICE", parse_verbs_port, FIELD(verbs.device), "",
	 "The RDMA device to use in place of the nearest: NAME or NAME:PORT"},
	{"VERBS_GID", parse_byte, FIELD(verbs.gid_index), "",
	 "The index of the GID to use in place of the best suited"},
	{"VERBS_PKEY", parse_pkey, FIELD(verbs.pkey), "",
	 "The partition to use in place of the port's first"},
	{"VERBS_SL", parse_service_level, FIELD(verbs.service_level), "0", "The service level"},
	{"VERBS_TCLASS", parse_byte, FIELD(verbs.traffic_class), "0", "The traffic class"},
	{"CACHE_BYTES", parse_size, FIELD(cache_bytes), "4g",
	 "Memory that stays registered with the RDMA device; 0 turns the cache off"},
	{"CACHE_REGIONS", parse_size, FIELD(cache_regions), "16384",
	 "Registrations that the cache keeps"},
	{"SCHED_CLASS", parse_name, FIELD(sched.class), "fffs",
	 "Which ready task is next: fifo or fffs"},
	{"SCHED_POLICY", parse_name, FIELD(sched.policy), "earliest",
	 "Which device takes a task: first_fit, round_robin, delay, hybrid or earliest"},
	{"SCHED_EVICTION", parse_name, FIELD(sched.eviction), "furthest",
	 "Which data leaves a full device: furthest, lru or clean_first"},
	{"SCHED_MEMORY", parse_size, FIELD(sched.memory), "0",
	 "Memory of each OpenCL device for all processes' tasks; 0 for seven eighths"},
	{"SCHED_WORKERS", parse_workers, FIELD(sched.workers), "0",
	 "Threads for host tasks; 0 for one on each usable CPU"},
	{"SCHED_LEDGER", parse_name, FIELD(sched.ledger), "node",
	 "Processes that give the same name share the devices' memory"},
	{"SCHED_TRACE", parse_path, FIELD(sched.trace), "",
	 "Write a trace of tasks to this path, followed by .PID.N.json"},
};

void weft_settings_define(void)
{
	for (const struct setting *row = table; row < table + count_of(table); row++)
		fi_param_define(&weft_provider, row->name, FI_PARAM_STRING, "%s (default: %s)",
				row->help, *row->fallback ? row->fallback : "none");
}

static const char *parse(const struct setting *row, const char *value,
			 struct weft_settings *settings)
{
	char text[VALUE_SIZE];

	value = skip_space(value);
	size_t length = strlen(value);
	while (length && isspace((unsigned char)value[length - 1]))
		length--;
	if (length >= sizeof(text))
		return "too long";
	snprintf(text, sizeof(text), "%.*s", (int)length, value);
	return row->parse(length ? text : row->fallback, (char *)settings + row->offset);
}

static bool read_setting(const struct setting *row, struct weft_settings *settings)
{
	char variable[64];

	/* Not fi_param_get, which writes every value to the log, secrets included. */
	snprintf(variable, sizeof(variable), "FI_WEFT_%s", row->name);
	const char *value = getenv(variable);
	if (!value)
		value = "";

	const char *problem = parse(row, value, settings);
	if (problem && row->parse == parse_secret)
		weft_print("bad %s: %s", variable, problem);
	else if (problem)
		weft_print("bad %s=\"%.200s\": %s", variable, value, problem);
	return !problem;
}

int weft_settings_read(struct weft_settings *settings)
{
	bool valid = true;

	*settings = (struct weft_settings){0};
	for (size_t i = 0; i < count_of(table); i++)
		valid &= read_setting(&table[i], settings);
	return valid ? 0 : -FI_EINVAL;
}

void weft_settings_set_key(struct weft_settings *settings, const uint8_t *key, size_t size)
{
	if (!key || !size)
		return;
	settings->auth_key = (struct weft_auth_key){.size = size};
	memcpy(settings->auth_key.bytes, key, size);
}
