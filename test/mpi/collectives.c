/* Collectives, which make many ranks talk to many at once. */
#include "harness.h"

#include <stdlib.h>

static const int block_lengths[] = {1, 1001, 200 * KIB + 1};

static void broadcast(void)
{
	for (int id = 0; id < TYPICAL_LENGTHS; id++) {
		int root = id % ranks, length = typical_lengths[id];
		struct message data =
			rank == root ? outgoing_message(length, id) : incoming_message(length);

		MPI_Bcast(data.bytes, length, MPI_BYTE, root, comm);
		expect_received(&data, length, root, id);
	}
}

/* One block for each rank. The block that a rank makes for rank N has the id N. */
static struct message blocks_for_all(int length)
{
	struct message blocks = incoming_message(ranks * length);

	for (int i = 0; i < ranks; i++)
		fill_payload(blocks.bytes + i * length, length, rank, i);
	return blocks;
}

static void expect_block_from_each(struct message *blocks, int id)
{
	int length = blocks->length / ranks;

	for (int i = 0; i < ranks; i++)
		expect_payload(blocks->bytes + i * length, length, i, id);
	free(blocks->bytes);
}

static void all_to_all(void)
{
	for (int i = 0; i < COUNT_OF(block_lengths); i++) {
		int length = block_lengths[i];
		struct message sent = blocks_for_all(length), got = incoming_message(sent.length);

		MPI_Alltoall(sent.bytes, length, MPI_BYTE, got.bytes, length, MPI_BYTE, comm);
		finish_send(&sent);
		expect_block_from_each(&got, rank);
	}
}

static void scatter_and_allgather(void)
{
	for (int i = 0; i < COUNT_OF(block_lengths); i++) {
		int length = block_lengths[i], root = i % ranks;
		struct message sent = blocks_for_all(length), all = incoming_message(sent.length);
		struct message share = incoming_message(length);

		MPI_Scatter(sent.bytes, length, MPI_BYTE, share.bytes, length, MPI_BYTE, root,
			    comm);
		expect_received(&share, length, root, rank);
		MPI_Allgather(sent.bytes, length, MPI_BYTE, all.bytes, length, MPI_BYTE, comm);
		finish_send(&sent);
		expect_block_from_each(&all, 0);
	}
}

/* Rank R contributes (R + 1) * (INDEX + 1), so the first N ranks add up to this. */
static long sum_of_ranks(int count, int index)
{
	return (long)count * (count + 1) / 2 * (index + 1);
}

static void reduce_numbers(int count)
{
	long *mine = calloc(3 * count, sizeof(*mine));

	EXPECT(mine);

	long *total = mine + count, *prefix = total + count;
	MPI_Request request;

	for (int i = 0; i < count; i++)
		mine[i] = (long)(rank + 1) * (i + 1);
	MPI_Iallreduce(mine, total, count, MPI_LONG, MPI_SUM, comm, &request);
	MPI_Scan(mine, prefix, count, MPI_LONG, MPI_SUM, comm);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Allreduce(MPI_IN_PLACE, mine, count, MPI_LONG, MPI_MAX, comm);
	for (int i = 0; i < count; i++) {
		EXPECT_EQUAL(total[i], sum_of_ranks(ranks, i));
		EXPECT_EQUAL(prefix[i], sum_of_ranks(rank + 1, i));
		EXPECT_EQUAL(mine[i], (long)ranks * (i + 1));
	}
	free(mine);
}

static void reductions(void)
{
	for (int i = 0; i < COUNT_OF(block_lengths); i++)
		reduce_numbers(block_lengths[i]);
}

static void split_communicators(void)
{
	MPI_Comm half;
	int sum, expected = 0;

	MPI_Comm_split(comm, rank % 2, -rank, &half);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, half);
	for (int member = rank % 2; member < ranks; member += 2)
		expected += member;
	EXPECT_EQUAL(sum, expected);
	MPI_Comm_free(&half);
}

const struct test_case collective_cases[] = {
	{"broadcast", broadcast},
	{"all to all", all_to_all},
	{"scatter and allgather", scatter_and_allgather},
	{"reductions, blocking and not", reductions},
	{"split communicators", split_communicators},
	{0},
};
