/* Seeded sequences of heap calls, checked against a bitmap with one bit for each cell. */
#include "base/compiler.h"
#include "heap_util.h"

#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <sys/mman.h>

#define CELLS 8192
#define SLOTS 160

/* Requests are whole cells once rounded, so a small bitmap can stand for a large range. */
struct model {
	struct weft_heap *heap;
	uint64_t first_address, cell_size;
	uint64_t bitmap[CELLS / 64];
	struct block {
		uint64_t cell, cells;
	} blocks[SLOTS];
	uint64_t used_cells, refused_allocs, refused_resizes, grown;
};

static uint64_t address_of(const struct model *model, uint64_t cell)
{
	return model->first_address + cell * model->cell_size;
}

/* The first cell from `cell` on that is taken, or that is free; else CELLS. */
static uint64_t next_cell(const struct model *model, uint64_t cell, bool taken)
{
	for (; cell < CELLS; cell = (cell / 64 + 1) * 64) {
		uint64_t word = model->bitmap[cell / 64];
		uint64_t matches = (taken ? word : ~word) >> cell % 64;

		if (matches)
			return cell + __builtin_ctzll(matches);
	}
	return CELLS;
}

static void mark(struct model *model, struct block block, bool taken)
{
	uint64_t end = block.cell + block.cells;

	expect(block.cell < CELLS && next_cell(model, block.cell, taken) >= end);
	for (uint64_t cell = block.cell, bits; cell < end; cell += bits) {
		bits = end - cell < 64 - cell % 64 ? end - cell : 64 - cell % 64;
		model->bitmap[cell / 64] ^= UINT64_MAX >> (64 - bits) << cell % 64;
	}
	model->used_cells += taken ? block.cells : -block.cells;
}

/* The bytes of the largest free stretch that starts at a multiple of `align`. */
static uint64_t largest_free(const struct model *model, uint64_t align)
{
	uint64_t largest = 0;

	for (uint64_t start, end = 0; (start = next_cell(model, end, false)) < CELLS;) {
		end = next_cell(model, start, true);

		uint64_t bytes = (end - start) * model->cell_size;
		uint64_t gap = (align - address_of(model, start) % align) % align;
		if (bytes > gap + largest)
			largest = bytes - gap;
	}
	return largest;
}

static uint64_t unrounded_size(const struct model *model, uint64_t cells)
{
	return cells * model->cell_size - random_below(16);
}

static void try_alloc(struct model *model, struct block *block, uint64_t cells)
{
	uint64_t align = random_below(3) ? 0 : model->cell_size / 16 << random_below(14), address;
	int error = weft_heap_alloc(model->heap, unrounded_size(model, cells), align, &address);

	if (align < 16)
		align = 16;
	if (error) {
		expect(error == -FI_ENOMEM);
		expect(largest_free(model, align) < cells * model->cell_size);
		model->refused_allocs++;
		return;
	}
	*block = (struct block){(address - model->first_address) / model->cell_size, cells};
	expect(address % align == 0 && address == address_of(model, block->cell));
	mark(model, *block, true);
}

static void try_resize(struct model *model, struct block *block, uint64_t cells)
{
	uint64_t room = next_cell(model, block->cell + block->cells, true) - block->cell;
	int error = weft_heap_resize(model->heap, address_of(model, block->cell),
				     unrounded_size(model, cells));

	expect(error == (cells <= room ? 0 : -FI_ENOMEM));
	if (error) {
		model->refused_resizes++;
		return;
	}
	model->grown += cells > block->cells;
	mark(model, *block, false);
	block->cells = cells;
	mark(model, *block, true);
}

static void release(struct model *model, struct block *block)
{
	uint64_t address = address_of(model, block->cell), size;

	expect(!weft_heap_allocated_size(model->heap, address, &size));
	expect(size == block->cells * model->cell_size);
	expect(weft_heap_release(model->heap, address + size - 8) == -FI_EINVAL);
	expect(!weft_heap_release(model->heap, address));
	expect(weft_heap_release(model->heap, address) == -FI_EINVAL);
	mark(model, *block, false);
	block->cells = 0;
}

static void check_totals(const struct model *model)
{
	struct weft_heap_totals totals = weft_heap_totals(model->heap);

	expect(totals.used == model->used_cells * model->cell_size);
	expect(totals.free == (CELLS - model->used_cells) * model->cell_size);
	expect(totals.largest_free == largest_free(model, 1));
}

static void random_call(struct model *model)
{
	struct block *block = &model->blocks[random_below(SLOTS)];
	uint64_t cells = random_magnitude(0, 10);

	if (!block->cells)
		try_alloc(model, block, cells);
	else if (random_below(3))
		release(model, block);
	else
		try_resize(model, block, cells);
}

/* The range has `margin` more bytes at each end, too few for a block. */
static void run_model(uint64_t first_address, uint64_t cell_size, uint64_t margin, unsigned calls)
{
	struct model model = {
		.heap = open_heap(first_address - margin, CELLS * cell_size + 2 * margin),
		.first_address = first_address,
		.cell_size = cell_size,
	};

	srand48((long)(cell_size + margin + calls));
	for (unsigned call = 0; call < calls; call++) {
		random_call(&model);
		if (call % 16 == 0)
			check_totals(&model);
	}
	for (int slot = 0; slot < SLOTS; slot++)
		if (model.blocks[slot].cells)
			release(&model, &model.blocks[slot]);
	check_totals(&model);
	ck_assert_uint_eq(weft_heap_totals(model.heap).largest_free, CELLS * cell_size);
	/* The sequence must have reached the cases that it exists for. */
	ck_assert_uint_gt(model.refused_allocs, calls / 200);
	ck_assert_uint_gt(model.refused_resizes, calls / 200);
	ck_assert_uint_gt(model.grown, calls / 200);
	weft_heap_close(model.heap);
}

START_TEST(a_million_calls_at_an_unaligned_base)
{
	run_model(0x12345670, 16, 7, 1000000);
}
END_TEST

START_TEST(a_range_of_16_gib)
{
	run_model(6 * WEFT_MIB, 2 * WEFT_MIB, 0, 200000);
}
END_TEST

START_TEST(a_range_that_ends_with_the_address_space)
{
	run_model(-(uint64_t)(CELLS * 16), 16, 0, 100000);
}
END_TEST

START_TEST(a_range_that_cannot_be_touched)
{
	uint8_t *range = mmap(NULL, CELLS * 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(range, MAP_FAILED);
	run_model((uintptr_t)range, 16, 0, 200000);
	munmap(range, CELLS * 16);
}
END_TEST

void heap_model_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "heap_model");

	tcase_add_test(tests, a_million_calls_at_an_unaligned_base);
	tcase_add_test(tests, a_range_of_16_gib);
	tcase_add_test(tests, a_range_that_ends_with_the_address_space);
	tcase_add_test(tests, a_range_that_cannot_be_touched);
}
