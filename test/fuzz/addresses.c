/* Addresses in every format, through the parser and an AV that no endpoint uses. */
#include "subject.h"

#include "base/iface.h"

static void check_round_trip(uint32_t format, struct input input)
{
	struct weft_address address, again;
	uint8_t bytes[sizeof(address)];
	size_t size = sizeof(bytes);
	int taken = weft_address_import(&address, format, input.bytes, input.size);

	if (taken < 0)
		return;
	require(!weft_address_export(&address, format, bytes, &size));
	require((size_t)taken == size && size <= input.size);
	require(weft_address_import(&again, format, bytes, size) == taken);
	require(!memcmp((uint8_t *)&address, (uint8_t *)&again, sizeof(address)));
	require(strchr(weft_socket_text(&address.socket).text, ':'));
}

static void check_entry(struct fid_av *av, fi_addr_t index, const uint8_t *bytes, size_t room)
{
	struct weft_address wanted, found;
	size_t size = sizeof(found), length = room;
	char *text = malloc(room);

	require(weft_address_import(&wanted, FI_FORMAT_UNSPEC, bytes, sizeof(wanted)) > 0);
	require(!fi_av_lookup(av, index, &found, &size));
	require(!memcmp((uint8_t *)&wanted, (uint8_t *)&found, sizeof(found)));
	fi_av_straddr(av, bytes, text, &length);
	require(strlen(text) == weft_min(length, room) - 1);
	free(text);
}

static void check_av(struct input input, size_t room)
{
	size_t count = input.size / sizeof(struct weft_address);
	fi_addr_t *indexes = calloc(count + 1, sizeof(*indexes));
	struct fid_av *av;

	require(!fi_av_open(subject.domain, &(struct fi_av_attr){0}, &av, NULL));

	int inserted = fi_av_insert(av, input.bytes, count, indexes, 0, NULL);

	for (size_t i = 0; i < count; i++) {
		const uint8_t *bytes = take(&input, sizeof(struct weft_address)).bytes;

		if (indexes[i] == FI_ADDR_NOTAVAIL)
			continue;
		inserted--;
		check_entry(av, indexes[i], bytes, room);
		if (i % 2)
			require(!fi_av_remove(av, &indexes[i], 1, 0));
	}
	require(!inserted);
	require(!fi_close(&av->fid));
	free(indexes);
}

void fuzz_addresses(struct input input)
{
	uint8_t format = take_byte(&input), room = take_byte(&input);
	char *text = strndup((const char *)input.bytes, input.size);

	check_round_trip(format, input);
	check_av(input, room + 1);
	weft_iface_preference_is_valid(text);
	free(text);
}
