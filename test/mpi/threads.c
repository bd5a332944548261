/* MPI_THREAD_MULTIPLE: several threads of each rank use one endpoint at once. */
#include "harness.h"

#include <pthread.h>
#include <stdatomic.h>

#define THREADS 4
#define ROUNDS 6
#define WINDOW 16
#define MESSAGES_PER_THREAD (ROUNDS * WINDOW)

struct worker {
	pthread_t thread;
	int number;
	void (*work)(int number);
};

static void *start_worker(void *argument)
{
	const struct worker *worker = argument;

	worker->work(worker->number);
	return NULL;
}

static void run_in_threads(void (*work)(int number))
{
	struct worker workers[THREADS];

	for (int i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){.number = i, .work = work};
		EXPECT_EQUAL(pthread_create(&workers[i].thread, NULL, start_worker, &workers[i]),
			     0);
	}
	for (int i = 0; i < THREADS; i++)
		EXPECT_EQUAL(pthread_join(workers[i].thread, NULL), 0);
}

static int length_for(int id)
{
	return id % 8 == 0 ? 150 * KIB + id : id * 5;
}

static void stream_on_own_tag(int number)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct message sends[WINDOW], receives[WINDOW];
		int first = number * MESSAGES_PER_THREAD + round * WINDOW;

		for (int i = 0; i < WINDOW; i++) {
			receives[i] = start_receive(length_for(first + i), previous, number);
			sends[i] = start_send(length_for(first + i), first + i, next, number);
		}
		for (int i = 0; i < WINDOW; i++) {
			finish_receive(&receives[i], length_for(first + i), first + i);
			finish_send(&sends[i]);
		}
	}
}

static void streams_stay_apart(void)
{
	run_in_threads(stream_on_own_tag);
}

static atomic_int times_received[THREADS * MESSAGES_PER_THREAD];

static void compete_for_messages(int number)
{
	struct message sends[MESSAGES_PER_THREAD];

	for (int i = 0; i < MESSAGES_PER_THREAD; i++) {
		int id = number * MESSAGES_PER_THREAD + i;

		sends[i] = start_send(length_for(id), id, next, id);
	}
	for (int i = 0; i < MESSAGES_PER_THREAD; i++) {
		MPI_Message handle;
		MPI_Status status;

		MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &handle, &status);

		int id = status.MPI_TAG;
		struct message receive = incoming_message(length_for(id));

		EXPECT(id >= 0 && id < COUNT_OF(times_received));
		expect_status(&status, previous, id, receive.length);
		MPI_Mrecv(receive.bytes, receive.length, MPI_BYTE, &handle, MPI_STATUS_IGNORE);
		expect_received(&receive, receive.length, previous, id);
		times_received[id]++;
	}
	for (int i = 0; i < MESSAGES_PER_THREAD; i++)
		finish_send(&sends[i]);
}

static void each_message_goes_to_one_thread(void)
{
	run_in_threads(compete_for_messages);
	for (int id = 0; id < COUNT_OF(times_received); id++)
		EXPECT_EQUAL(times_received[id], 1);
}

const struct test_case thread_cases[] = {
	{"each thread's stream stays in order", streams_stay_apart},
	{"each message goes to one thread", each_message_goes_to_one_thread},
	{0},
};
