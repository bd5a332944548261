/* Settings as people type them, and the messages for bad ones. */
#include "base/settings.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/log.h"
#include "control.h"

#include <stdio.h>
#include <stdlib.h>

static struct weft_settings read_with(const char *name, const char *value)
{
	struct weft_settings settings;

	setenv(name, value, 1);
	ck_assert_msg(!weft_settings_read(&settings), "%s=\"%s\" was refused", name, value);
	return settings;
}

START_TEST(blank_means_the_default)
{
	struct weft_settings settings = read_with("FI_WEFT_LINKS", "  ");

	ck_assert(settings.links[WEFT_LINK_SHM] && settings.links[WEFT_LINK_TCP]);
	ck_assert_str_eq(settings.iface, "");
	ck_assert(!settings.port_range.low && !settings.port_range.high);
	ck_assert(!settings.report && settings.direct_copy);
	ck_assert_uint_eq(settings.peer_timeout, 30 * WEFT_SECOND);
	ck_assert_uint_eq(settings.unexpected_limit, 256 * WEFT_MIB);
	ck_assert_uint_eq(settings.auth_key.size, 0);
}
END_TEST

START_TEST(links_ignore_case_and_spaces)
{
	struct weft_settings tcp = read_with("FI_WEFT_LINKS", " TCP, ");
	struct weft_settings both = read_with("FI_WEFT_LINKS", "tcp , Shm");

	ck_assert(!tcp.links[WEFT_LINK_SHM] && tcp.links[WEFT_LINK_TCP]);
	ck_assert(both.links[WEFT_LINK_SHM] && both.links[WEFT_LINK_TCP]);
}
END_TEST

START_TEST(switches_take_the_usual_words)
{
	static const char *const words[][2] = {
		{"0", "1"}, {"off", " On "}, {"No", "YES"}, {"false", "True"}};

	for (size_t i = 0; i < count_of(words); i++) {
		ck_assert(!read_with("FI_WEFT_DIRECT_COPY", words[i][0]).direct_copy);
		ck_assert(read_with("FI_WEFT_REPORT", words[i][1]).report);
	}
}
END_TEST

struct quantity {
	const char *text;
	uint64_t value;
};

START_TEST(sizes_take_units)
{
	static const struct quantity sizes[] = {
		{"1048576", WEFT_MIB},	     {"2048k", 2 * WEFT_MIB}, {" 64 MB", 64 * WEFT_MIB},
		{"1.5GiB", 1536 * WEFT_MIB}, {"010m", 10 * WEFT_MIB}, {"8G", 8192 * WEFT_MIB}};

	for (size_t i = 0; i < count_of(sizes); i++)
		ck_assert_uint_eq(
			read_with("FI_WEFT_UNEXPECTED_LIMIT", sizes[i].text).unexpected_limit,
			sizes[i].value);
}
END_TEST

START_TEST(times_take_units)
{
	static const struct quantity times[] = {{"5", 5 * WEFT_SECOND},
						{".5", 500 * WEFT_MILLISECOND},
						{"2.25 S", 2250 * WEFT_MILLISECOND},
						{"250ms", 250 * WEFT_MILLISECOND},
						{"5 minutes", 300 * WEFT_SECOND},
						{"2min", 120 * WEFT_SECOND}};

	for (size_t i = 0; i < count_of(times); i++)
		ck_assert_uint_eq(read_with("FI_WEFT_PEER_TIMEOUT", times[i].text).peer_timeout,
				  times[i].value);
}
END_TEST

START_TEST(ports_are_a_range_or_one)
{
	struct weft_port_range range = read_with("FI_WEFT_PORT_RANGE", "5000 - 65535").port_range;
	struct weft_port_range one = read_with("FI_WEFT_PORT_RANGE", "7000").port_range;

	ck_assert(range.low == 5000 && range.high == 65535);
	ck_assert(one.low == 7000 && one.high == 7000);
}
END_TEST

static const char *const bad_values[][2] = {
	{"FI_WEFT_LINKS", "tcp,smh"},
	{"FI_WEFT_LINKS", ","},
	{"FI_WEFT_IFACE", "10.0.0.0/33"},
	{"FI_WEFT_IFACE", "10.0.0/8"},
	{"FI_WEFT_IFACE", "10.0.0.0/"},
	{"FI_WEFT_IFACE", "^"},
	{"FI_WEFT_PORT_RANGE", "6000-5000"},
	{"FI_WEFT_PORT_RANGE", "0-10"},
	{"FI_WEFT_PORT_RANGE", "1-65536"},
	{"FI_WEFT_PORT_RANGE", "5000-"},
	{"FI_WEFT_PORT_RANGE", "1-2-3"},
	{"FI_WEFT_REPORT", "%s%n"},
	{"FI_WEFT_PEER_TIMEOUT", "0"},
	{"FI_WEFT_PEER_TIMEOUT", "-1"},
	{"FI_WEFT_PEER_TIMEOUT", "nan"},
	{"FI_WEFT_PEER_TIMEOUT", "18446744074"},
	{"FI_WEFT_UNEXPECTED_LIMIT", "64k"},
	{"FI_WEFT_UNEXPECTED_LIMIT", "4 parsecs"},
	{"FI_WEFT_UNEXPECTED_LIMIT", "16777217t"},
	{"FI_WEFT_UNEXPECTED_LIMIT", "99999999999999999999"},
	{"FI_WEFT_VERBS_DEVICE", "mlx5_0,mlx5_1"},
	{"FI_WEFT_VERBS_DEVICE", "mlx5_0:"},
	{"FI_WEFT_VERBS_DEVICE", "mlx5_0:0"},
	{"FI_WEFT_VERBS_DEVICE", ":1"},
	{"FI_WEFT_VERBS_GID", "-1"},
	{"FI_WEFT_VERBS_GID", "256"},
	{"FI_WEFT_VERBS_PKEY", "0x10000"},
	{"FI_WEFT_VERBS_PKEY", "0x"},
	{"FI_WEFT_VERBS_SL", "16"},
	{"FI_WEFT_VERBS_TCLASS", "high"},
};

START_TEST(a_bad_value_is_named)
{
	const char *name = bad_values[_i][0], *value = bad_values[_i][1];
	struct weft_settings settings;
	char expected[128];

	setenv(name, value, 1);
	snprintf(expected, sizeof(expected), "%s=\"%s\": ", name, value);
	unit_capture();
	int ret = weft_settings_read(&settings);
	assert_contains(unit_captured(), expected);
	ck_assert_int_eq(ret, -FI_EINVAL);
}
END_TEST

START_TEST(the_key_is_kept_and_never_printed)
{
	struct weft_settings settings = read_with("FI_WEFT_AUTH_KEY", "Open Sesame\n");
	char key[WEFT_AUTH_KEY_LIMIT + 2] = "";

	ck_assert_uint_eq(settings.auth_key.size, 11);
	ck_assert_mem_eq(settings.auth_key.bytes, "Open Sesame", 11);

	memset(key, 'z', sizeof(key) - 1);
	setenv("FI_WEFT_AUTH_KEY", key, 1);
	unit_capture();
	int ret = weft_settings_read(&settings);
	ck_assert_str_eq(unit_captured(), "weft: bad FI_WEFT_AUTH_KEY: longer than 256 bytes\n");
	ck_assert_int_eq(ret, -FI_EINVAL);
}
END_TEST

START_TEST(the_manual_lists_each_setting)
{
	static char manual[1 << 17];
	FILE *file = fopen(WEFT_MANUAL, "r");
	struct fi_param *params;
	int count, found = 0;

	ck_assert_ptr_nonnull(file);
	ck_assert_uint_gt(fread(manual, 1, sizeof(manual) - 1, file), 0);
	fclose(file);

	start_libfabric();
	weft_settings_define();
	ck_assert_int_eq(fi_getparams(&params, &count), 0);
	for (int i = 0; i < count; i++) {
		char item[128];

		if (strncmp(params[i].name, "FI_WEFT_", strlen("FI_WEFT_")) != 0)
			continue;
		snprintf(item, sizeof(item), "\n.It Ev %s\n", params[i].name);
		ck_assert_msg(strstr(manual, item), "the manual lacks %s", params[i].name);
		found++;
	}
	fi_freeparams(params);
	ck_assert_int_ge(found, 8);
}
END_TEST

void settings_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "settings");

	tcase_add_checked_fixture(tests, clear_settings, NULL);
	tcase_add_test(tests, blank_means_the_default);
	tcase_add_test(tests, links_ignore_case_and_spaces);
	tcase_add_test(tests, switches_take_the_usual_words);
	tcase_add_test(tests, sizes_take_units);
	tcase_add_test(tests, times_take_units);
	tcase_add_test(tests, ports_are_a_range_or_one);
	tcase_add_loop_test(tests, a_bad_value_is_named, 0, count_of(bad_values));
	tcase_add_test(tests, the_key_is_kept_and_never_printed);
	tcase_add_test(tests, the_manual_lists_each_setting);
}
