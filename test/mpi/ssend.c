/* A synchronous send ends only after a receive has matched it. */
#include "harness.h"

#define TAG 5

static void waits_for_match(void)
{
	for (int id = 0; id < TYPICAL_LENGTHS; id++) {
		struct message send = outgoing_message(typical_lengths[id], id);
		int done;

		MPI_Issend(send.bytes, send.length, MPI_BYTE, next, TAG, comm, &send.request);
		/* After this barrier every message has arrived, and none has been received. */
		MPI_Probe(previous, TAG, comm, MPI_STATUS_IGNORE);
		MPI_Barrier(comm);
		MPI_Test(&send.request, &done, MPI_STATUS_IGNORE);
		EXPECT(!done);
		MPI_Barrier(comm);

		receive_from_previous(send.length, id, TAG);
		finish_send(&send);
	}
}

static void meets_posted_receive(void)
{
	for (int id = 0; id < TYPICAL_LENGTHS; id++) {
		struct message send = outgoing_message(typical_lengths[id], id);
		struct message receive = start_receive(send.length, MPI_ANY_SOURCE, MPI_ANY_TAG);

		MPI_Ssend(send.bytes, send.length, MPI_BYTE, next, TAG, comm);
		finish_send(&send);

		MPI_Status status = finish_receive(&receive, receive.length, id);

		expect_status(&status, previous, TAG, receive.length);
	}
}

const struct test_case ssend_cases[] = {
	{"it waits for the match", waits_for_match},
	{"it meets a posted wildcard receive", meets_posted_receive},
	{0},
};
