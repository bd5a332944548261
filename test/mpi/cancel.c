/* Cancelling receives. MPI libraries do not ask libfabric to cancel sends. */
#include "harness.h"

#define TAG 3
#define RECEIVES 30

static void cancelled_receive_takes_nothing(void)
{
	struct message exact = start_receive(64, previous, TAG);
	struct message wildcard = start_receive(MIB, MPI_ANY_SOURCE, MPI_ANY_TAG);

	cancel_receive(&exact);
	cancel_receive(&wildcard);
	MPI_Barrier(comm);

	struct message send = start_send(64, 0, next, TAG);

	receive_from_previous(64, 0, TAG);
	finish_send(&send);
}

static void other_receives_keep_order(void)
{
	struct message receives[RECEIVES];

	for (int id = 0; id < RECEIVES; id++)
		receives[id] = start_receive(64, id % 3 ? previous : MPI_ANY_SOURCE, TAG);
	for (int id = 0; id < RECEIVES; id += 2)
		cancel_receive(&receives[id]);
	MPI_Barrier(comm);
	for (int id = 1; id < RECEIVES; id += 2) {
		struct message send = start_send(64, id, next, TAG);

		finish_receive(&receives[id], 64, id);
		finish_send(&send);
	}
}

static void finished_receive_stays(void)
{
	struct message receive = start_receive(64, previous, TAG);
	struct message send = start_send(64, 0, next, TAG);
	int done = 0, cancelled;

	while (!done)
		MPI_Request_get_status(receive.request, &done, MPI_STATUS_IGNORE);
	MPI_Cancel(&receive.request);

	MPI_Status status = finish_receive(&receive, 64, 0);

	MPI_Test_cancelled(&status, &cancelled);
	EXPECT(!cancelled);
	finish_send(&send);
}

const struct test_case cancel_cases[] = {
	{"a cancelled receive takes nothing", cancelled_receive_takes_nothing},
	{"the other receives keep their order", other_receives_keep_order},
	{"a finished receive stays finished", finished_receive_stays},
	{0},
};
