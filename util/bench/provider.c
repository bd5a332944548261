/* Turns a provider's name into its settings, and reads what Weft reports. */
#include "provider.h"

#include <ctype.h>
#include <netinet/in.h>
#include <string.h>

#include "fail.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"
#define REPORT_PREFIX "weft: report "

void provider_parse(const char *option, char *spec, struct provider *provider)
{
	for (char *letter = spec; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);

	size_t name_length = strspn(spec, NAME_CHARACTERS ";");
	const char *link = spec[name_length] == ':' ? spec + name_length + 1 : NULL;
	const char *end = link && *link ? link + strspn(link, NAME_CHARACTERS) : spec + name_length;

	if (!name_length || name_length >= sizeof(provider->name) || *end)
		fail_usage("%s: '%s' is not a provider such as shm, tcp, weft or weft:tcp", option,
			   spec);

	*provider = (struct provider){.label = spec, .link = link};
	memcpy(provider->name, spec, name_length);
	provider->is_weft = !strcmp(provider->name, "weft");
	if (link && !provider->is_weft)
		fail_usage("%s: '%s': only weft takes a link", option, spec);
}

void provider_set_environment(const struct provider *provider, const char *node)
{
	char network[INET6_ADDRSTRLEN + sizeof("/128")];

	/* The hints choose the provider; an inherited filter would hide the others. */
	unsetenv("FI_PROVIDER");
	if (!provider->is_weft)
		return;
	snprintf(network, sizeof(network), "%s/%d", node, strchr(node, ':') ? 128 : 32);
	setenv("FI_WEFT_IFACE", network, 1);
	setenv("FI_WEFT_REPORT", "1", 1);
	if (provider->link)
		setenv("FI_WEFT_LINKS", provider->link, 1);
	else
		unsetenv("FI_WEFT_LINKS");
}

static void add_report_line(char *fields, const char *link, struct link_traffic *total)
{
	bool wanted = false;
	uint64_t bytes = 0;

	while (fields) {
		char *value = strsep(&fields, " \n");
		const char *key = strsep(&value, "=");

		if (!value)
			continue;
		if (!strcmp(key, "link"))
			wanted = !link || !strcmp(value, link);
		else if (!strcmp(key, "sent_bytes") || !strcmp(key, "received_bytes"))
			bytes += strtoull(value, NULL, 10);
	}
	if (wanted) {
		total->reports++;
		total->bytes += bytes;
	}
}

struct link_traffic provider_read_output(FILE *output, const char *link)
{
	struct link_traffic total = {0};
	size_t capacity = 0;
	char *line = NULL;

	while (getline(&line, &capacity, output) > 0) {
		if (!strncmp(line, REPORT_PREFIX, strlen(REPORT_PREFIX)))
			add_report_line(line, link, &total);
		else
			fputs(line, stderr);
	}
	free(line);
	return total;
}
