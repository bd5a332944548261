/* The weft_stats extension. */
#include "api/objects.h"
#include "base/log.h"
#include "base/sheet_print.h"
#include "base/survey.h"

#include <string.h>

static int survey_domain(struct fid_domain *fid, size_t listed, struct weft_survey *survey)
{
	if (!fid || fid->fid.fclass != FI_CLASS_DOMAIN)
		return weft_refuse(FI_EINVAL, DOMAIN, "statistics need a domain");
	*survey =
		(struct weft_survey){.domain = &weft_domain_of(&fid->fid)->lock, .listed = listed};
	return weft_survey_take(survey);
}

static int sum(const struct weft_sheet *sheet, const char *table_name, const char *word,
	       const char *column, uint64_t *value)
{
	for (int table = 0; table < WEFT_TABLES; table++) {
		if (strcmp(table_name, weft_table_names[table]) != 0)
			continue;
		if (weft_sheet_sum(sheet, table, word, column, value))
			return 0;
		return weft_refuse(FI_ENODATA, DOMAIN, "no row of %s has the quantity \"%s\"",
				   table_name, column);
	}
	return weft_refuse(FI_EINVAL, DOMAIN, "there is no table \"%s\"", table_name);
}

static int stats_sum(struct fid_domain *fid, const char *table, const char *word,
		     const char *column, uint64_t *value)
{
	struct weft_survey survey;
	uint64_t total;

	if (!table || !column || !value)
		return weft_refuse(FI_EINVAL, DOMAIN,
				   "a sum needs a table, a column and a place for the result");

	int ret = survey_domain(fid, 0, &survey);
	if (ret)
		return ret;
	ret = sum(&survey.sheet, table, word, column, &total);
	weft_sheet_fini(&survey.sheet);
	if (!ret)
		*value = total;
	return ret;
}

static int stats_dump(struct fid_domain *fid, int fd, size_t listed, uint64_t flags)
{
	struct weft_survey survey;

	if (flags & ~FI_WEFT_STATS_JSON)
		return weft_refuse(FI_EBADFLAGS, DOMAIN, "a dump takes only FI_WEFT_STATS_JSON");

	int ret = survey_domain(fid, listed, &survey);
	if (ret)
		return ret;
	ret = weft_sheet_write(fd, &survey.sheet, "", flags & FI_WEFT_STATS_JSON);
	weft_sheet_fini(&survey.sheet);
	return ret ? weft_refuse(-ret, DOMAIN, "cannot write the dump: %s", strerror(-ret)) : 0;
}

struct fi_weft_stats_ops weft_stats_ops = {
	.size = sizeof(struct fi_weft_stats_ops),
	.sum = stats_sum,
	.dump = stats_dump,
};
