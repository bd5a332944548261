/* One-sided communication: fences, locks, accumulates and dynamic windows. */
#include "harness.h"

#include <stdlib.h>

#define ROUNDS 20
#define VECTOR_LENGTH 1001

/* Over the caller's memory: the libraries reach memory that they allocate without Weft. */
static MPI_Win create_window(void *base, size_t length, int unit)
{
	MPI_Win window;

	MPI_Win_create(base, (MPI_Aint)length, unit, MPI_INFO_NULL, comm, &window);
	return window;
}

static void put_to_next(const struct message *data, MPI_Aint offset, MPI_Win window)
{
	MPI_Put(data->bytes, data->length, MPI_BYTE, next, offset, data->length, MPI_BYTE, window);
}

static void get_from_next(struct message *data, MPI_Aint offset, MPI_Win window)
{
	MPI_Get(data->bytes, data->length, MPI_BYTE, next, offset, data->length, MPI_BYTE, window);
}

static void put_between_fences(void)
{
	for (int id = 1; id < TYPICAL_LENGTHS; id++) {
		struct message source = outgoing_message(typical_lengths[id], id);
		struct message target = incoming_message(source.length);
		MPI_Win window = create_window(target.bytes, target.length, 1);

		MPI_Win_fence(0, window);
		put_to_next(&source, 0, window);
		MPI_Win_fence(0, window);
		finish_send(&source);
		expect_payload(target.bytes, target.length, previous, id);
		MPI_Win_free(&window);
		free(target.bytes);
	}
}

static void get_under_lock(void)
{
	for (int id = 1; id < TYPICAL_LENGTHS; id++) {
		struct message source = outgoing_message(typical_lengths[id], id);
		struct message copy = incoming_message(source.length);
		MPI_Win window = create_window(source.bytes, source.length, 1);

		MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
		get_from_next(&copy, 0, window);
		MPI_Win_unlock(next, window);
		expect_received(&copy, copy.length, next, id);
		MPI_Win_free(&window);
		finish_send(&source);
	}
}

/* A read and a write that only the lock makes atomic. */
static void lock_excludes(void)
{
	long total = 0, value;
	MPI_Win window = create_window(&total, sizeof(total), sizeof(total));

	for (int round = 0; round < ROUNDS; round++) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
		MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
		MPI_Win_flush(0, window);
		value++;
		MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
		MPI_Win_unlock(0, window);
	}
	MPI_Win_free(&window);
	EXPECT_EQUAL(total, rank == 0 ? ranks * ROUNDS : 0);
}

static void all_accumulate_on_all(void)
{
	double sums[VECTOR_LENGTH] = {0}, terms[VECTOR_LENGTH];
	MPI_Win window = create_window(sums, sizeof(sums), sizeof(sums[0]));

	for (int i = 0; i < VECTOR_LENGTH; i++)
		terms[i] = i * (rank + 1);
	MPI_Win_fence(0, window);
	for (int target = 0; target < ranks; target++)
		MPI_Accumulate(terms, VECTOR_LENGTH, MPI_DOUBLE, target, 0, VECTOR_LENGTH,
			       MPI_DOUBLE, MPI_SUM, window);
	MPI_Win_fence(0, window);
	for (int i = 0; i < VECTOR_LENGTH; i++)
		EXPECT_EQUAL((long)sums[i], i * ranks * (ranks + 1) / 2);
	MPI_Win_free(&window);
}

static void fetch_add_gives_each_ticket_once(void)
{
	long counter = 0, one = 1, ticket, tickets = (long)ranks * ROUNDS;
	int *holders = calloc(tickets, sizeof(*holders));
	MPI_Win window = create_window(&counter, sizeof(counter), sizeof(counter));

	EXPECT(holders);
	MPI_Win_lock_all(0, window);
	for (int round = 0; round < ROUNDS; round++) {
		MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
		MPI_Win_flush(0, window);
		EXPECT(ticket >= 0 && ticket < tickets);
		holders[ticket]++;
	}
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);

	MPI_Allreduce(MPI_IN_PLACE, holders, (int)tickets, MPI_INT, MPI_SUM, comm);
	for (int i = 0; i < tickets; i++)
		EXPECT_EQUAL(holders[i], 1);
	free(holders);
}

/* Open MPI 4.1's btl/ofi follows a null remote handle, before it calls the provider. */
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION == 4
#define CAN_SWAP_IN_OWN_WINDOW false
#else
#define CAN_SWAP_IN_OWN_WINDOW true
#endif

static void compare_and_swap_has_one_winner(void)
{
	bool contends = rank != 0 || CAN_SWAP_IN_OWN_WINDOW;
	long nobody = -1, owner = nobody, self = rank, found;
	MPI_Win window = create_window(&owner, sizeof(owner), sizeof(owner));

	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	if (contends)
		MPI_Compare_and_swap(&self, &nobody, &found, MPI_LONG, 0, 0, window);
	MPI_Win_unlock(0, window);
	MPI_Win_free(&window);

	MPI_Bcast(&owner, 1, MPI_LONG, 0, comm);
	EXPECT(owner != nobody);
	if (contends)
		EXPECT_EQUAL(found, owner == self ? nobody : owner);
}

static void dynamic_window(void)
{
	MPI_Win window;

	MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
	for (int id = 1; id < TYPICAL_LENGTHS; id++) {
		struct message source = outgoing_message(typical_lengths[id], id);
		struct message target = incoming_message(source.length);
		struct message copy = incoming_message(source.length);
		MPI_Aint own_address, next_address;

		MPI_Win_attach(window, target.bytes, target.length);
		MPI_Get_address(target.bytes, &own_address);
		MPI_Sendrecv(&own_address, 1, MPI_AINT, previous, 0, &next_address, 1, MPI_AINT,
			     next, 0, comm, MPI_STATUS_IGNORE);

		MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
		put_to_next(&source, next_address, window);
		MPI_Win_flush(next, window);
		get_from_next(&copy, next_address, window);
		MPI_Win_unlock(next, window);
		MPI_Barrier(comm);

		MPI_Win_detach(window, target.bytes);
		finish_send(&source);
		expect_received(&target, target.length, previous, id);
		expect_received(&copy, copy.length, rank, id);
	}
	MPI_Win_free(&window);
}

const struct test_case one_sided_cases[] = {
	{"put between fences", put_between_fences},
	{"get under a shared lock", get_under_lock},
	{"an exclusive lock excludes", lock_excludes},
	{"all accumulate on all", all_accumulate_on_all},
	{"fetch-and-add gives each ticket once", fetch_add_gives_each_ticket_once},
	{"compare-and-swap has one winner", compare_and_swap_has_one_winner},
	{"put and get in a dynamic window", dynamic_window},
	{0},
};
