/* Sends and receives of every size and shape, whether the receive or the message comes first. */
#include "harness.h"

#include <stdlib.h>

#define TAG 7
#define LARGEST_POWER (2 * MIB)
#define FLOOD_MESSAGES 5000

static void pass_to_posted_receive(int length, int id)
{
	struct message receive = start_receive(length + 9, previous, TAG);

	MPI_Barrier(comm);

	struct message send = start_send(length, id, next, TAG);
	MPI_Status status = finish_receive(&receive, length, id);

	expect_status(&status, previous, TAG, length);
	finish_send(&send);
}

static void pass_unexpected(int length, int id)
{
	struct message send = start_send(length, id, next, TAG);

	await_previous_sends();
	receive_from_previous(length, id, TAG);
	finish_send(&send);
}

/* Each power of two and its neighbours, since that is where protocols change. */
static void sweep_lengths(void (*pass)(int length, int id))
{
	int id = 0;

	for (int power = 1; power <= LARGEST_POWER; power *= 2) {
		for (int length = power - 1; length <= power + 1; length++)
			pass(length, id++);
	}
	pass(17 * MIB + 12345, id);
}

static void posted_lengths(void)
{
	sweep_lengths(pass_to_posted_receive);
}

static void unexpected_lengths(void)
{
	sweep_lengths(pass_unexpected);
}

static void blocking_calls(void)
{
	for (int id = 0; id < TYPICAL_LENGTHS; id++) {
		int length = typical_lengths[id];
		struct message send = outgoing_message(length, id);
		struct message receive = incoming_message(length);
		MPI_Status status;

		if (rank == 0)
			MPI_Send(send.bytes, length, MPI_BYTE, next, TAG, comm);
		MPI_Recv(receive.bytes, length, MPI_BYTE, previous, TAG, comm, &status);
		if (rank != 0)
			MPI_Send(send.bytes, length, MPI_BYTE, next, TAG, comm);
		finish_send(&send);
		expect_status(&status, previous, TAG, length);
		expect_received(&receive, length, previous, id);
	}
}

static void to_self(void)
{
	for (int id = 0; id < TYPICAL_LENGTHS; id++) {
		int length = typical_lengths[id];
		struct message early = start_receive(length, rank, TAG);
		struct message first = start_send(length, id, rank, TAG);
		struct message second = start_send(length, id + 1, rank, TAG);
		struct message late = start_receive(length, rank, TAG);

		EXPECT_EQUAL(finish_receive(&early, length, id).MPI_SOURCE, rank);
		EXPECT_EQUAL(finish_receive(&late, length, id + 1).MPI_SOURCE, rank);
		finish_send(&first);
		finish_send(&second);
	}
}

/* Sends every third number, and receives them as pairs with a gap after each. */
static void pass_strided(int pairs)
{
	int *sent = calloc(6 * pairs, sizeof(*sent));
	int *received = calloc(3 * pairs, sizeof(*received));
	MPI_Datatype thirds, gapped_pairs;

	EXPECT(sent && received);
	for (int i = 0; i < 6 * pairs; i++)
		sent[i] = i * ranks + rank + 1;
	MPI_Type_vector(2 * pairs, 1, 3, MPI_INT, &thirds);
	MPI_Type_vector(pairs, 2, 3, MPI_INT, &gapped_pairs);
	MPI_Type_commit(&thirds);
	MPI_Type_commit(&gapped_pairs);

	MPI_Sendrecv(sent, 1, thirds, next, TAG, received, 1, gapped_pairs, previous, TAG, comm,
		     MPI_STATUS_IGNORE);
	for (int i = 0; i < 3 * pairs; i++) {
		int sent_index = 3 * (i - i / 3);

		EXPECT_EQUAL(received[i], i % 3 == 2 ? 0 : sent_index * ranks + previous + 1);
	}
	MPI_Type_free(&thirds);
	MPI_Type_free(&gapped_pairs);
	free(sent);
	free(received);
}

static void derived_datatypes(void)
{
	pass_strided(1);
	pass_strided(301);
	pass_strided(200003);
}

static void pass_truncated(int length, int capacity, bool unexpected)
{
	struct message send, receive;
	MPI_Status status;
	int error_class;

	if (unexpected) {
		send = start_send(length, 1, next, TAG);
		await_previous_sends();
		receive = start_receive(capacity, previous, TAG);
	} else {
		receive = start_receive(capacity, previous, TAG);
		MPI_Barrier(comm);
		send = start_send(length, 1, next, TAG);
	}
	MPI_Error_class(MPI_Wait(&receive.request, &status), &error_class);
	EXPECT_EQUAL(error_class, MPI_ERR_TRUNCATE);
	EXPECT_EQUAL(status.MPI_SOURCE, previous);
	expect_received(&receive, capacity, previous, 1);
	finish_send(&send);

	/* The bytes that did not fit must not leak into the next message. */
	pass_unexpected(100, 2);
}

static void truncation(void)
{
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	for (int i = 0; i < TYPICAL_LENGTHS; i++) {
		int length = typical_lengths[i] + 2;

		for (int unexpected = 0; unexpected <= 1; unexpected++) {
			pass_truncated(length, 1, unexpected);
			pass_truncated(length, length - 1, unexpected);
		}
	}
}

static int flood_length(int id)
{
	return id % 500 == 0 ? 200 * KIB + id : id % 700;
}

static void unexpected_flood(void)
{
	static struct message sends[FLOOD_MESSAGES];

	for (int id = 0; id < FLOOD_MESSAGES; id++)
		sends[id] = start_send(flood_length(id), id, next, id);
	await_previous_sends();
	for (int id = FLOOD_MESSAGES - 1; id >= 0; id--)
		receive_from_previous(flood_length(id), id, id);
	for (int id = 0; id < FLOOD_MESSAGES; id++)
		finish_send(&sends[id]);
}

const struct test_case point_to_point_cases[] = {
	{"every length, receive first", posted_lengths},
	{"every length, message first", unexpected_lengths},
	{"blocking calls", blocking_calls},
	{"to self", to_self},
	{"derived datatypes", derived_datatypes},
	{"truncation", truncation},
	{"a flood of unexpected messages", unexpected_flood},
	{0},
};
