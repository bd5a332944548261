/* The event queue, read through the API and fed as the provider feeds it. */
#include "queue/eq.h"

#include "api/objects.h"
#include "control.h"

#define EVENTS 2000

static struct opened opened;
static struct fid_eq *eq;

static void setup(void)
{
	opened = open_domain(NULL);
	eq = open_eq(&opened, FI_WAIT_FD);
}

static void teardown(void)
{
	ck_assert_int_eq(fi_close(&eq->fid), 0);
	close_domain(&opened);
}

static ssize_t write_number(uint64_t number)
{
	return fi_eq_write(eq, FI_NOTIFY, &number, sizeof(number), 0);
}

static uint64_t read_number(int timeout, uint64_t flags)
{
	uint64_t number;
	uint32_t type;

	ck_assert_int_eq(fi_eq_sread(eq, &type, &number, sizeof(number), timeout, flags),
			 sizeof(number));
	ck_assert_uint_eq(type, FI_NOTIFY);
	return number;
}

static void post_refusal(const char *data)
{
	const struct fi_eq_err_entry error = {.fid = &opened.domain->fid,
					      .err = FI_ECONNREFUSED,
					      .err_data = (char *)data,
					      .err_data_size = strlen(data)};

	ck_assert_int_eq(weft_eq_post_error(weft_eq_queue(eq), &error), 0);
}

START_TEST(a_peek_or_a_short_buffer_leaves_the_event)
{
	uint32_t type, small;

	ck_assert_int_eq(write_number(7), sizeof(uint64_t));
	ck_assert_int_eq(fi_eq_read(eq, &type, &small, sizeof(small), 0), -FI_ETOOSMALL);
	ck_assert_uint_eq(read_number(0, FI_PEEK), 7);
	ck_assert_uint_eq(read_number(0, 0), 7);
	ck_assert_int_eq(fi_eq_sread(eq, &type, &small, sizeof(small), 1, 0), -FI_EAGAIN);
}
END_TEST

static void *write_numbers(void *unused)
{
	for (uint64_t i = 0; i < EVENTS; i++)
		write_number(i);
	return unused;
}

START_TEST(another_threads_events_arrive_in_order)
{
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, write_numbers, NULL), 0);
	for (uint64_t i = 0; i < EVENTS; i++)
		ck_assert_uint_eq(read_number(-1, 0), i);
	pthread_join(thread, NULL);
}
END_TEST

START_TEST(an_error_holds_events_back)
{
	struct fi_eq_err_entry error = {0};
	uint64_t number;
	uint32_t type;
	char text[8];

	write_number(7);
	post_refusal("");
	ck_assert_int_eq(fi_eq_read(eq, &type, &number, sizeof(number), 0), -FI_EAVAIL);
	ck_assert_int_eq(fi_eq_readerr(eq, &error, 0), sizeof(error));
	ck_assert(error.fid == &opened.domain->fid && !error.err_data);
	ck_assert_str_eq(fi_eq_strerror(eq, error.err, NULL, text, sizeof(text)), "Connect");
	ck_assert_int_eq(fi_eq_readerr(eq, &error, 0), -FI_EAGAIN);
	ck_assert_uint_eq(read_number(0, 0), 7);
}
END_TEST

START_TEST(error_data_is_lent_or_copied)
{
	struct fi_eq_err_entry error = {0};
	char buffer[8] = "";

	post_refusal("no");
	post_refusal("not now");
	post_refusal("never ever");
	ck_assert_int_gt(fi_eq_readerr(eq, &error, 0), 0);
	ck_assert_uint_eq(error.err_data_size, 2);
	ck_assert_mem_eq(error.err_data, "no", 2);

	/* The entry still points at the loan. */
	ck_assert_int_gt(fi_eq_readerr(eq, &error, 0), 0);
	ck_assert_uint_eq(error.err_data_size, 7);
	ck_assert_mem_eq(error.err_data, "not now", 7);

	error = (struct fi_eq_err_entry){.err_data = buffer, .err_data_size = 5};
	ck_assert_int_gt(fi_eq_readerr(eq, &error, 0), 0);
	ck_assert(error.err_data == buffer && error.err_data_size == 5);
	ck_assert_str_eq(buffer, "never");
}
END_TEST

static struct fi_info *post_request(struct fid *fid)
{
	const struct fi_eq_cm_entry entry = {fid, fi_allocinfo()};

	ck_assert_int_eq(
		weft_eq_post_cm(weft_eq_queue(eq), FI_CONNREQ, &entry, (const uint8_t *)"hello", 5),
		0);
	return entry.info;
}

START_TEST(a_request_brings_its_info_and_the_data_that_fits)
{
	_Alignas(struct fi_eq_cm_entry) uint8_t buffer[64];
	struct fi_eq_cm_entry *entry = (struct fi_eq_cm_entry *)buffer;
	struct fi_info *info = post_request(&opened.domain->fid);
	uint32_t type;

	ck_assert_int_eq(fi_eq_read(eq, &type, entry, sizeof(*entry), FI_PEEK), sizeof(*entry));
	ck_assert_int_eq(fi_eq_read(eq, &type, entry, sizeof(buffer), 0), sizeof(*entry) + 5);
	ck_assert(type == FI_CONNREQ && entry->info == info);
	ck_assert_mem_eq(entry->data, "hello", 5);
	fi_freeinfo(info);
	/* Left for the close to free. */
	post_request(&opened.domain->fid);
}
END_TEST

START_TEST(a_closed_objects_events_are_dropped)
{
	post_request(&opened.domain->fid);
	write_number(7);
	post_refusal("no");
	weft_eq_forget(weft_eq_queue(eq), &opened.domain->fid);
	ck_assert_uint_eq(read_number(0, 0), 7);
}
END_TEST

START_TEST(trywait_succeeds_only_when_empty)
{
	struct fid *fid = &eq->fid;
	int fd;

	ck_assert_int_eq(fi_control(fid, FI_GETWAIT, &fd), 0);
	ck_assert(!is_readable(fd));
	write_number(7);
	ck_assert(is_readable(fd));
	ck_assert_int_eq(fi_trywait(opened.fabric, &fid, 1), -FI_EAGAIN);
	ck_assert(is_readable(fd));
	read_number(0, 0);
	ck_assert_int_eq(fi_trywait(opened.fabric, &fid, 1), 0);
	ck_assert(!is_readable(fd));
	post_refusal("no");
	ck_assert(is_readable(fd));
	ck_assert_int_eq(fi_trywait(opened.fabric, &fid, 1), -FI_EAGAIN);
}
END_TEST

void eq_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "eq");

	tcase_add_checked_fixture(tests, setup, teardown);
	tcase_add_test(tests, a_peek_or_a_short_buffer_leaves_the_event);
	tcase_add_test(tests, another_threads_events_arrive_in_order);
	tcase_add_test(tests, an_error_holds_events_back);
	tcase_add_test(tests, error_data_is_lent_or_copied);
	tcase_add_test(tests, a_request_brings_its_info_and_the_data_that_fits);
	tcase_add_test(tests, a_closed_objects_events_are_dropped);
	tcase_add_test(tests, trywait_succeeds_only_when_empty);
}
