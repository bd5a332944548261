/* What the kernel and any sandbox allow. Calls that a filter might answer with a kill are made in
 * a child. */
#include "base/barrier.h"
#include "finding.h"
#include "probes.h"
#include "rcache/monitor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#define HUGE_PAGE_SETTING "/sys/kernel/mm/transparent_hugepage/shmem_enabled"

static const char *describe(int outcome)
{
	return outcome < 0 ? strsignal(-outcome) : strerror(outcome);
}

static bool has_seccomp_filter(void)
{
	return prctl(PR_GET_SECCOMP) > 0;
}

/* A child is to its parent what one rank is to another: Yama lets only ancestors in. */
static int copy_with_parent(void)
{
	static char word;
	struct iovec part = {&word, sizeof(word)};

	return process_vm_readv(getppid(), &part, 1, &part, 1, 0) < 0 ||
			       process_vm_writev(getppid(), &part, 1, &part, 1, 0) < 0
		       ? errno
		       : 0;
}

void probe_direct_copies(const struct weft_settings *settings)
{
	static const char subject[] = "cross-process copies";

	if (!settings->direct_copy) {
		finding(subject, VERDICT_OFF, "by FI_WEFT_DIRECT_COPY");
		return;
	}

	int outcome = in_child(copy_with_parent);
	long scope = strtol(first_line_of("/proc/sys/kernel/yama/ptrace_scope").text, NULL, 10);
	if (!outcome) {
		finding(subject, VERDICT_OK, "large local messages are copied once, by both cores");
		return;
	}
	if (outcome < 0) {
		finding(subject, VERDICT_FAILED, "a process that tries one is killed (%s)",
			describe(outcome));
		remedy("set FI_WEFT_DIRECT_COPY=off");
		return;
	}
	finding(subject, VERDICT_LIMITED, "%s, so large local messages are copied twice",
		describe(outcome));
	if (scope)
		remedy("kernel.yama.ptrace_scope is %ld; as root, set it to 0 with sysctl", scope);
	if (has_seccomp_filter())
		remedy("allow process_vm_readv and process_vm_writev in the seccomp filter");
	if (!scope && !has_seccomp_filter())
		remedy("use a kernel with CONFIG_CROSS_MEMORY_ATTACH, and a security policy that "
		       "lets a user's processes trace each other");
}

static int ask_for_barriers(void)
{
	return weft_barriers_work() ? 0 : errno;
}

void probe_barriers(void)
{
	int outcome = in_child(ask_for_barriers);

	if (!outcome) {
		finding("membarrier", VERDICT_OK, "local senders need no fence");
		return;
	}
	finding("membarrier", outcome < 0 ? VERDICT_FAILED : VERDICT_LIMITED,
		"%s, so small local messages are slower", describe(outcome));
	remedy(has_seccomp_filter() ? "allow membarrier in the seccomp filter"
				    : "use a kernel with CONFIG_MEMBARRIER");
}

static int see_an_unmap(void)
{
	size_t size = sysconf(_SC_PAGESIZE);
	uint8_t *page =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct weft_range range = {(uintptr_t)page, (uintptr_t)page + size}, known = {0}, gone;
	struct weft_unmap_queue queue;
	int ret = page == MAP_FAILED ? -errno : weft_monitor_subscribe(&queue);

	if (ret)
		return -ret;
	if (!weft_monitor_watch(range, &known))
		return EOPNOTSUPP;
	munmap(page, size);
	return weft_monitor_next(&queue, &gone) ? 0 : EOPNOTSUPP;
}

void probe_monitor(void)
{
	static const char subject[] = "memory monitor";
	int outcome = in_child(see_an_unmap);

	if (!outcome) {
		finding(subject, VERDICT_OK, "userfaultfd works, so RDMA registrations are cached");
		return;
	}
	finding(subject, VERDICT_LIMITED,
		"userfaultfd: %s, so RDMA registrations are not cached; other links do not mind",
		describe(outcome));
	remedy(has_seccomp_filter() ? "allow userfaultfd in the seccomp filter"
				    : "use Linux 5.11 or later, with CONFIG_USERFAULTFD");
}

void probe_huge_pages(void)
{
	struct first_line choices = first_line_of(HUGE_PAGE_SETTING);

	if (!*choices.text) {
		finding("huge pages", VERDICT_NONE, "this kernel has none for shared memory");
	} else if (strstr(choices.text, "[never]") || strstr(choices.text, "[deny]")) {
		finding("huge pages", VERDICT_LIMITED, "heaps get small pages");
		remedy("as root, write 'advise' to " HUGE_PAGE_SETTING);
	} else {
		finding("huge pages", VERDICT_OK, "heaps may get them");
	}
}
