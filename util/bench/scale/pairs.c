/* Every local process sends to every other at once. */
#include <math.h>

#include "base/memory_limit.h"
#include "scale.h"

#define TARGET_KIB 32

struct meeting {
	atomic_size_t opened, sized, finished, measured;
	struct {
		struct address address;
		double resident, page_tables, descriptors, start, end;
	} members[];
};

static void take_part(struct meeting *meeting, size_t count, size_t self, const char *link)
{
	__auto_type own = &meeting->members[self];
	struct endpoint member;
	uint64_t sum = self;

	member_open(&member, link, 0);
	own->address = endpoint_address(&member);
	crowd_meet(&meeting->opened, count, NULL);
	for (size_t peer = 0; peer < count; peer++)
		endpoint_insert(&member, &meeting->members[peer].address);
	own->resident = -resident_memory();
	own->page_tables = -page_table_memory();
	crowd_meet(&meeting->sized, count, NULL);

	own->start = clock_seconds();
	for (size_t i = 1; i < count; i++)
		member_inject(&member, (self + i) % count, 0, self);
	for (size_t i = 1; i < count; i++)
		sum += member_receive_word(&member, 0);
	if (sum != count * (count - 1) / 2)
		fail("pairs: process %zu got wrong messages", self);
	own->end = clock_seconds();
	crowd_meet(&meeting->finished, count, &member);

	own->resident += resident_memory();
	own->page_tables += page_table_memory();
	own->descriptors = open_descriptors();
	crowd_meet(&meeting->measured, count, NULL);
	endpoint_fini(&member);
}

void scale_pairs(size_t count, const char *link)
{
	double pairs = (double)count * (double)(count - 1) / 2;
	double resident = 0, page_tables = 0, descriptors = 0, start = INFINITY, end = 0;

	if (weft_memory_check((size_t)fmin(pairs * TARGET_KIB * KIB, 0x1p62)))
		fail("pairs: not enough memory for %zu processes; lower --count", count);

	struct meeting *meeting = child_share(sizeof(*meeting) + count * sizeof(*meeting->members));

	become_ordinary();
	for (size_t i = 0; i < count; i++)
		CROWD_RUN(take_part(meeting, count, i, link));
	crowd_reap();
	for (size_t i = 0; i < count; i++) {
		resident += meeting->members[i].resident;
		page_tables += meeting->members[i].page_tables;
		descriptors = fmax(descriptors, meeting->members[i].descriptors);
		start = fmin(start, meeting->members[i].start);
		end = fmax(end, meeting->members[i].end);
	}
	scale_report("time to connect and exchange", end - start, "s", NO_TARGET);
	scale_report("resident memory a pair", resident / pairs / KIB, "KiB", TARGET_KIB);
	scale_report("page tables a pair", page_tables / pairs / KIB, "KiB", NO_TARGET);
	scale_report("most descriptors in a process", descriptors, "", NO_TARGET);
}
