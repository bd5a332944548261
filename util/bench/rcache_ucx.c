/* UCX's cache. Its interface varies by release, so this loads the very library that configure saw.
 */
#include "config.h"

#ifdef WEFT_UCS_LIBRARY
#include <dlfcn.h>
#include <ucm/api/ucm.h>
#include <ucs/memory/rcache.h>
#include <unistd.h>

#include "fail.h"
#include "rcache.h"

#define UCS(name) ((__typeof__(name) *)dlsym(library, #name))

static void *library;
static ucs_rcache_t *cache;
static __typeof__(ucs_rcache_get) *get;
static __typeof__(ucs_rcache_region_put) *put;

static bool load(void)
{
	library = dlopen(WEFT_UCS_LIBRARY, RTLD_NOW);
	if (!library)
		return false;
	get = UCS(ucs_rcache_get);
	put = UCS(ucs_rcache_region_put);
	return get && put;
}

static ucs_status_t pretend_to_register(void *context, ucs_rcache_t *rcache, void *argument,
					ucs_rcache_region_t *region, uint16_t flags)
{
	(void)context, (void)rcache, (void)argument, (void)region, (void)flags;
	return UCS_OK;
}

static void pretend_to_deregister(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *region)
{
	(void)context, (void)rcache, (void)region;
}

static void open_cache(size_t regions)
{
	static const ucs_rcache_ops_t ops = {.mem_reg = pretend_to_register,
					     .mem_dereg = pretend_to_deregister};
	const ucs_rcache_params_t parameters = {.region_struct_size = sizeof(ucs_rcache_region_t),
						.alignment = getpagesize(),
						.max_alignment = getpagesize(),
						.ucm_events = UCM_EVENT_VM_UNMAPPED,
						.ops = &ops,
						.max_regions = regions,
						.max_size = SIZE_MAX,
						.max_unreleased = SIZE_MAX};

	if (UCS(ucs_rcache_create)(&parameters, "weft_bench", NULL, &cache))
		fail("rcache: UCX cannot create its cache");
}

static void use_cache(uint8_t *const *regions, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		ucs_rcache_region_t *region;

		if (get(cache, regions[i], REGION_SIZE, PROT_READ | PROT_WRITE, NULL, &region))
			fail("rcache: UCX cannot add a region");
		put(cache, region);
	}
}

static void close_cache(void)
{
	UCS(ucs_rcache_destroy)(cache);
}

const struct registrar ucx_registrar = {"ucx", true, load, open_cache, use_cache, close_cache};
#endif
