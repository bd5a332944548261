/* Messages whose every byte is checked, including the bytes that a receive must leave alone. */
#include "harness.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define GUARD_LENGTH 64
#define UNTOUCHED 0xa5
#define MARKER_TAG 32767

const int typical_lengths[TYPICAL_LENGTHS] = {0, 8, 1001, 70 * KIB + 1, MIB + 3};

static atomic_long checked;

static uint64_t payload_seed(int sender, int id)
{
	return ((uint64_t)(sender + 1) << 48) + ((uint64_t)id << 28);
}

static uint8_t payload_byte(uint64_t seed, int offset)
{
	uint64_t mixed = (seed + offset) * 0x9e3779b97f4a7c15;

	return (mixed ^ (mixed >> 31)) * 0xbf58476d1ce4e5b9 >> 56;
}

void fill_payload(uint8_t *bytes, int length, int sender, int id)
{
	uint64_t seed = payload_seed(sender, id);

	for (int i = 0; i < length; i++)
		bytes[i] = payload_byte(seed, i);
}

void expect_payload(const uint8_t *bytes, int length, int sender, int id)
{
	uint64_t seed = payload_seed(sender, id);

	for (int i = 0; i < length; i++) {
		if (bytes[i] != payload_byte(seed, i))
			FAIL("message %d from rank %d: byte %d of %d is %#x, not %#x", id, sender,
			     i, length, bytes[i], payload_byte(seed, i));
	}
	if (sender != rank)
		checked += length;
}

long checked_bytes(void)
{
	return checked;
}

struct message incoming_message(int capacity)
{
	uint8_t *bytes = malloc(capacity + GUARD_LENGTH);

	EXPECT(bytes);
	memset(bytes, UNTOUCHED, capacity + GUARD_LENGTH);
	return (struct message){bytes, capacity, MPI_REQUEST_NULL};
}

struct message outgoing_message(int length, int id)
{
	struct message send = incoming_message(length);

	fill_payload(send.bytes, length, rank, id);
	return send;
}

struct message start_send(int length, int id, int destination, int tag)
{
	struct message send = outgoing_message(length, id);
	MPI_Request request;

	MPI_Isend(send.bytes, length, MPI_BYTE, destination, tag, comm, &request);
	send.request = request;
	return send;
}

struct message start_receive(int capacity, int source, int tag)
{
	struct message receive = incoming_message(capacity);

	MPI_Irecv(receive.bytes, capacity, MPI_BYTE, source, tag, comm, &receive.request);
	return receive;
}

void finish_send(struct message *send)
{
	MPI_Wait(&send->request, MPI_STATUS_IGNORE);
	/* Spoils the data for anyone who still reads a buffer that was reported as free. */
	explicit_bzero(send->bytes, send->length);
	free(send->bytes);
}

void expect_received(struct message *receive, int length, int sender, int id)
{
	expect_payload(receive->bytes, length, sender, id);
	for (int i = length; i < receive->length + GUARD_LENGTH; i++) {
		if (receive->bytes[i] != UNTOUCHED)
			FAIL("message %d has %d bytes, but byte %d was written", id, length, i);
	}
	free(receive->bytes);
}

static int length_of(const MPI_Status *status)
{
	int length;

	MPI_Get_count(status, MPI_BYTE, &length);
	return length;
}

void expect_status(const MPI_Status *status, int source, int tag, int length)
{
	EXPECT_EQUAL(status->MPI_SOURCE, source);
	EXPECT_EQUAL(status->MPI_TAG, tag);
	EXPECT_EQUAL(length_of(status), length);
}

MPI_Status finish_receive(struct message *receive, int length, int id)
{
	MPI_Status status;

	MPI_Wait(&receive->request, &status);
	EXPECT_EQUAL(length_of(&status), length);
	expect_received(receive, length, status.MPI_SOURCE, id);
	return status;
}

void cancel_receive(struct message *receive)
{
	MPI_Status status;
	int cancelled;

	MPI_Cancel(&receive->request);
	MPI_Wait(&receive->request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	EXPECT(cancelled);
	expect_received(receive, 0, rank, 0);
}

void receive_from_previous(int length, int id, int tag)
{
	struct message receive = start_receive(length, previous, tag);
	MPI_Status status = finish_receive(&receive, length, id);

	expect_status(&status, previous, tag, length);
}

void await_previous_sends(void)
{
	MPI_Sendrecv(NULL, 0, MPI_BYTE, next, MARKER_TAG, NULL, 0, MPI_BYTE, previous, MARKER_TAG,
		     comm, MPI_STATUS_IGNORE);
}
