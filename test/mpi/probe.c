/* Probes describe a message without receiving it; matched probes also reserve it. */
#include "harness.h"

#define TAG 11

static bool can_probe(int source, int tag)
{
	int found;

	MPI_Iprobe(source, tag, comm, &found, MPI_STATUS_IGNORE);
	return found;
}

static void probe_misses(void)
{
	EXPECT(!can_probe(MPI_ANY_SOURCE, MPI_ANY_TAG));
	MPI_Barrier(comm);

	struct message send = start_send(8, 0, next, TAG);

	MPI_Probe(previous, TAG, comm, MPI_STATUS_IGNORE);
	EXPECT(!can_probe(previous, TAG + 1));
	EXPECT(!can_probe(rank, TAG));
	receive_from_previous(8, 0, TAG);
	EXPECT(!can_probe(previous, TAG));
	finish_send(&send);
}

static void probe_leaves_message(void)
{
	for (int id = 0; id < TYPICAL_LENGTHS; id++) {
		int length = typical_lengths[id], found = 0;
		struct message send = start_send(length, id, next, id);
		MPI_Status status;

		while (!found)
			MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &status);
		expect_status(&status, previous, id, length);
		MPI_Probe(previous, id, comm, &status);
		expect_status(&status, previous, id, length);
		receive_from_previous(length, id, id);
		finish_send(&send);
	}
}

static void matched_probe_reserves(void)
{
	for (int id = 0; id < TYPICAL_LENGTHS; id++) {
		int length = typical_lengths[id];
		struct message reserved = start_send(length, id, next, TAG);
		struct message follower = start_send(33, id + 1, next, TAG);
		struct message receive = incoming_message(length);
		MPI_Message handle;
		MPI_Status status;

		MPI_Mprobe(MPI_ANY_SOURCE, TAG, comm, &handle, &status);
		expect_status(&status, previous, TAG, length);
		receive_from_previous(33, id + 1, TAG);
		MPI_Mrecv(receive.bytes, length, MPI_BYTE, &handle, &status);
		expect_status(&status, previous, TAG, length);
		expect_received(&receive, length, previous, id);
		finish_send(&reserved);
		finish_send(&follower);
	}
}

static void reserved_messages_in_reverse(void)
{
	struct message sends[TYPICAL_LENGTHS];
	MPI_Message handles[TYPICAL_LENGTHS];

	for (int id = 0; id < TYPICAL_LENGTHS; id++)
		sends[id] = start_send(typical_lengths[id], id, next, TAG);
	for (int id = 0, found; id < TYPICAL_LENGTHS; id += found)
		MPI_Improbe(previous, MPI_ANY_TAG, comm, &found, &handles[id], MPI_STATUS_IGNORE);
	EXPECT(!can_probe(MPI_ANY_SOURCE, MPI_ANY_TAG));

	for (int id = TYPICAL_LENGTHS - 1; id >= 0; id--) {
		struct message receive = incoming_message(typical_lengths[id]);

		MPI_Imrecv(receive.bytes, receive.length, MPI_BYTE, &handles[id], &receive.request);
		EXPECT_EQUAL(finish_receive(&receive, receive.length, id).MPI_SOURCE, previous);
		finish_send(&sends[id]);
	}
}

const struct test_case probe_cases[] = {
	{"a probe misses other tags and sources", probe_misses},
	{"a probe leaves the message", probe_leaves_message},
	{"a matched probe reserves the message", matched_probe_reserves},
	{"reserved messages are received in any order", reserved_messages_in_reverse},
	{0},
};
