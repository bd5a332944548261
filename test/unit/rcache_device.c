/* The test back end. vmsplice takes a reference on a page, and tee reads through it. */
#include "rcache_device.h"

#include "base/log.h"
#include "unit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* Check records each passing assertion under a lock, which would serialize the races. */
#define expect(condition) ((condition) ? (void)0 : (void)ck_abort_msg("failed: %s", #condition))

struct pin {
	size_t size;
	int pipe[2]; /* Holds the first page. */
};

static int reg(struct weft_rcache_backend *backend, struct weft_range pages, unsigned access,
	       void **handle)
{
	struct device *device = container_of(backend, struct device, backend);
	size_t size = weft_range_size(pages);

	if (access & device->no_access)
		return -FI_EFAULT;
	if (device->pin_limit && device->pinned + size > device->pin_limit)
		return -FI_ENOMEM;

	struct pin *pin = calloc(1, sizeof(*pin));

	pin->size = size;
	if (!device->counts_only) {
		expect(!pipe(pin->pipe));
		expect(vmsplice(pin->pipe[1], &(struct iovec){(void *)pages.start, PAGE}, 1, 0) >
		       0);
	}
	device->regs++;
	device->pinned += size;
	*handle = pin;
	return 0;
}

static void dereg(struct weft_rcache_backend *backend, void *handle)
{
	struct device *device = container_of(backend, struct device, backend);
	struct pin *pin = handle;

	if (!device->counts_only) {
		close(pin->pipe[0]);
		close(pin->pipe[1]);
	}
	device->deregs++;
	device->pinned -= pin->size;
	free(pin);
}

void device_open(struct device *device, size_t max_regions, size_t max_bytes)
{
	struct weft_rcache_config config = {
		.backend = &device->backend, .max_regions = max_regions, .max_bytes = max_bytes};

	device->backend = (struct weft_rcache_backend){reg, dereg};
	expect(!weft_rcache_open(&config, &device->cache));
}

void device_close(struct device *device)
{
	weft_rcache_close(device->cache);
	ck_assert_uint_eq(device->regs, device->deregs);
	ck_assert_uint_eq(device->pinned, 0);
}

void device_use(struct device *device, const void *address, size_t size, unsigned access)
{
	struct weft_pinned *region;

	expect(!weft_rcache_get(device->cache, address, size, 0, access, &region));
	weft_rcache_put(device->cache, region);
}

uint64_t device_read(struct device *device, const uint64_t *word)
{
	uint64_t page[PAGE / sizeof(*word)];
	struct weft_pinned *region;
	int copy[2];

	expect(!weft_rcache_get(device->cache, word, sizeof(*word), 0, 0, &region));

	const struct pin *pin = region->handle;

	expect(!pipe(copy));
	expect(tee(pin->pipe[0], copy[1], PAGE, 0) == (ssize_t)PAGE);
	expect(read(copy[0], page, PAGE) == (ssize_t)PAGE);
	close(copy[0]);
	close(copy[1]);
	weft_rcache_put(device->cache, region);
	return page[(uintptr_t)word % PAGE / sizeof(*word)];
}

void device_check(struct device *device, uint64_t *word)
{
	static _Atomic uint64_t latest;
	uint64_t value = ++latest;

	*word = value;
	expect(device_read(device, word) == value);
}

uint8_t *map_pages(size_t count)
{
	uint8_t *guard =
		mmap(NULL, (count + 2) * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect(guard != MAP_FAILED);
	replace_pages(guard + PAGE, count);
	return guard + PAGE;
}

void replace_pages(void *address, size_t count)
{
	expect(mmap(address, count * PAGE, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == address);
}
