/* The fabric and the domain: what they take from an fi_info, and the order of closing. */
#include "api/objects.h"
#include "control.h"

static struct weft_domain *object_of(const struct opened *opened)
{
	return container_of(opened->domain, struct weft_domain, fid);
}

START_TEST(only_a_serialised_domain_goes_unlocked)
{
	for (enum fi_threading model = FI_THREAD_UNSPEC; model <= FI_THREAD_ENDPOINT; model++) {
		struct fi_domain_attr attr = {.threading = model};
		struct opened opened = open_domain(&(struct fi_info){.domain_attr = &attr});

		ck_assert_int_eq(object_of(&opened)->lock.needed, model != FI_THREAD_DOMAIN);
		close_domain(&opened);
	}
}
END_TEST

START_TEST(the_callers_key_reaches_the_domain)
{
	uint8_t key[] = {1, 0, 2};
	struct fi_domain_attr attr = {.auth_key = key, .auth_key_size = sizeof(key)};
	struct opened opened = open_domain(&(struct fi_info){.domain_attr = &attr});

	ck_assert_uint_eq(object_of(&opened)->settings.auth_key.size, sizeof(key));
	ck_assert_mem_eq(object_of(&opened)->settings.auth_key.bytes, key, sizeof(key));
	close_domain(&opened);
}
END_TEST

START_TEST(an_edited_info_is_checked)
{
	struct opened opened = open_domain(NULL);
	struct fid_domain *second;

	opened.info->domain_attr->mr_key_size = 0;
	ck_assert_int_eq(fi_domain(opened.fabric, opened.info, &second, NULL), 0);
	ck_assert_int_eq(fi_close(&second->fid), 0);
	opened.info->domain_attr->cq_data_size = 16;
	ck_assert_int_eq(fi_domain(opened.fabric, opened.info, &second, NULL), -FI_EINVAL);
	ck_assert_int_eq(fi_domain(opened.fabric, NULL, &second, NULL), -FI_EINVAL);
	close_domain(&opened);
}
END_TEST

START_TEST(a_region_keeps_its_domain_fabric_and_eq_open)
{
	struct opened opened = open_domain(NULL);
	struct fid_eq *eq = open_eq(&opened, FI_WAIT_NONE);
	struct fi_eq_entry entry;
	struct fid_mr *mr;
	uint32_t type;
	char memory[8] = "";

	ck_assert_int_eq(fi_domain_bind(opened.domain, &opened.fabric->fid, 0), -FI_EINVAL);
	ck_assert_int_eq(fi_domain_bind(opened.domain, &eq->fid, FI_REG_MR), 0);
	ck_assert_int_eq(
		fi_mr_reg(opened.domain, memory, sizeof(memory), FI_SEND, 0, 42, 0, &mr, memory),
		0);
	ck_assert_uint_eq(fi_mr_key(mr), 42);
	ck_assert_int_eq(fi_eq_read(eq, &type, &entry, sizeof(entry), 0), sizeof(entry));
	ck_assert(type == FI_MR_COMPLETE && entry.fid == &mr->fid && entry.context == memory);

	ck_assert_int_eq(fi_close(&opened.fabric->fid), -FI_EBUSY);
	ck_assert_int_eq(fi_close(&opened.domain->fid), -FI_EBUSY);
	ck_assert_int_eq(fi_close(&eq->fid), -FI_EBUSY);
	ck_assert_int_eq(fi_close(&mr->fid), 0);
	ck_assert_int_eq(fi_close(&opened.domain->fid), 0);
	ck_assert_int_eq(fi_close(&eq->fid), 0);
	ck_assert_int_eq(fi_close(&opened.fabric->fid), 0);
	fi_freeinfo(opened.info);
}
END_TEST

void domain_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "domain");

	tcase_add_test(tests, only_a_serialised_domain_goes_unlocked);
	tcase_add_test(tests, the_callers_key_reaches_the_domain);
	tcase_add_test(tests, an_edited_info_is_checked);
	tcase_add_test(tests, a_region_keeps_its_domain_fabric_and_eq_open);
}
