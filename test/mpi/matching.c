/* Which receive gets which message: wildcards, order, and what keeps messages apart. */
#include "harness.h"

#include <stdlib.h>

#define BURST 40
#define LONGEST (100 * KIB)
#define DEEP_QUEUE 500

/* Long and short in turn, so that a short message would have the chance to overtake. */
static int burst_length(int id)
{
	return id % 4 == 0 ? LONGEST - id : id;
}

static void start_burst(struct message sends[BURST], int destination, int tags)
{
	for (int id = 0; id < BURST; id++)
		sends[id] = start_send(burst_length(id), id, destination, id % tags);
}

static void finish_burst(struct message sends[BURST])
{
	for (int id = 0; id < BURST; id++)
		finish_send(&sends[id]);
}

/* Every receive could match every message, through each mix of wildcards, so only order decides. */
static void pass_burst_to_mixed_receives(bool unexpected)
{
	struct message sends[BURST], receives[BURST];

	if (unexpected) {
		start_burst(sends, next, 1);
		await_previous_sends();
	}
	for (int id = 0; id < BURST; id++)
		receives[id] = start_receive(LONGEST, id % 3 ? previous : MPI_ANY_SOURCE,
					     id % 5 < 2 ? MPI_ANY_TAG : 0);
	if (!unexpected) {
		MPI_Barrier(comm);
		start_burst(sends, next, 1);
	}
	for (int id = 0; id < BURST; id++) {
		MPI_Status status = finish_receive(&receives[id], burst_length(id), id);

		expect_status(&status, previous, 0, burst_length(id));
	}
	finish_burst(sends);
}

static void posted_order(void)
{
	pass_burst_to_mixed_receives(false);
}

static void unexpected_order(void)
{
	pass_burst_to_mixed_receives(true);
}

static void wildcard_takes_oldest_left(void)
{
	struct message sends[BURST];

	start_burst(sends, next, BURST);
	await_previous_sends();
	for (int id = BURST - 1; id >= 0; id -= 2)
		receive_from_previous(burst_length(id), id, id);
	for (int id = 0; id < BURST; id += 2) {
		struct message receive = start_receive(LONGEST, previous, MPI_ANY_TAG);

		EXPECT_EQUAL(finish_receive(&receive, burst_length(id), id).MPI_TAG, id);
	}
	finish_burst(sends);
}

static void any_source_keeps_each_senders_order(void)
{
	struct message sends[BURST];
	int *received_from = calloc(ranks, sizeof(*received_from));

	EXPECT(received_from);
	start_burst(sends, 0, 7);
	for (int i = 0; rank == 0 && i < BURST * ranks; i++) {
		struct message receive = incoming_message(LONGEST);
		MPI_Status status;

		MPI_Recv(receive.bytes, LONGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm,
			 &status);
		EXPECT(status.MPI_SOURCE >= 0 && status.MPI_SOURCE < ranks);

		int sender = status.MPI_SOURCE, id = received_from[sender]++;

		expect_status(&status, sender, id % 7, burst_length(id));
		expect_received(&receive, burst_length(id), sender, id);
	}
	finish_burst(sends);
	free(received_from);
}

static void source_selects(void)
{
	struct message send = start_send(100, 0, 0, 0);

	MPI_Barrier(comm);
	for (int source = ranks - 1; rank == 0 && source >= 0; source--) {
		struct message receive = start_receive(100, source, 0);

		EXPECT_EQUAL(finish_receive(&receive, 100, 0).MPI_SOURCE, source);
	}
	finish_send(&send);
}

static void tag_selects_in_deep_queue(void)
{
	static struct message receives[DEEP_QUEUE];

	for (int id = 0; id < DEEP_QUEUE; id++)
		receives[id] = start_receive(16, previous, id);
	MPI_Barrier(comm);
	for (int id = DEEP_QUEUE - 1; id >= 0; id--) {
		struct message send = start_send(16, id, next, id);

		finish_send(&send);
	}
	for (int id = 0; id < DEEP_QUEUE; id++)
		EXPECT_EQUAL(finish_receive(&receives[id], 16, id).MPI_TAG, id);
}

static void communicator_selects(void)
{
	struct message elsewhere = incoming_message(64);
	MPI_Comm other;

	MPI_Comm_dup(comm, &other);
	MPI_Irecv(elsewhere.bytes, 64, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, other,
		  &elsewhere.request);
	MPI_Barrier(comm);

	struct message first = start_send(64, 1, next, 0), second = outgoing_message(64, 2);

	MPI_Isend(second.bytes, 64, MPI_BYTE, next, 0, other, &second.request);
	finish_receive(&elsewhere, 64, 2);
	receive_from_previous(64, 1, 0);
	finish_send(&first);
	finish_send(&second);
	MPI_Comm_free(&other);
}

const struct test_case matching_cases[] = {
	{"posted receives match in order", posted_order},
	{"unexpected messages match in order", unexpected_order},
	{"a wildcard takes the oldest message left", wildcard_takes_oldest_left},
	{"any source keeps each sender's order", any_source_keeps_each_senders_order},
	{"the source selects", source_selects},
	{"the tag selects in a deep queue", tag_selects_in_deep_queue},
	{"the communicator selects", communicator_selects},
	{0},
};
