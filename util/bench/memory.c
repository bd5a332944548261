/* Takes payload memory from malloc or from the weft_heap extension. */
#include "memory.h"

#include "endpoint.h"
#include "fail.h"
#include "outcome.h"

void memory_init(struct memory *memory, size_t size, struct fid_domain *heap_domain)
{
	void *ops;
	void *bytes;

	if (!heap_domain) {
		*memory = (struct memory){.bytes = allocate(1, size)};
		return;
	}
	if (fi_open_ops(&heap_domain->fid, FI_WEFT_HEAP_OPS, 0, &ops, NULL))
		give_up(OUTCOME_CANNOT_RUN_JOB, "has no " FI_WEFT_HEAP_OPS " extension");
	memory->heap_ops = ops;
	require_success("opening a heap",
			memory->heap_ops->open(heap_domain, size, 0, &memory->heap));
	require_success("allocating from a heap",
			memory->heap_ops->alloc(memory->heap, size, 0, &bytes));
	memory->bytes = bytes;
}

void memory_fini(struct memory *memory)
{
	if (!memory->heap) {
		free(memory->bytes);
		return;
	}
	require_success("releasing to a heap",
			memory->heap_ops->release(memory->heap, memory->bytes));
	require_success("closing a heap", memory->heap_ops->close(memory->heap));
}
