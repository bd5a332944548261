/* What the MPI tests share: the ranks' ring, assertions, and messages whose bytes are checked. */
#ifndef WEFT_TEST_MPI_HARNESS_H
#define WEFT_TEST_MPI_HARNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB 1024
#define MIB (1024 * KIB)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

struct test_case {
	const char *name;
	void (*run)(void);
};

/* Each list ends with an empty row. */
extern const struct test_case cancel_cases[];
extern const struct test_case collective_cases[];
extern const struct test_case matching_cases[];
extern const struct test_case one_sided_cases[];
extern const struct test_case point_to_point_cases[];
extern const struct test_case probe_cases[];
extern const struct test_case ssend_cases[];
extern const struct test_case thread_cases[];

/* Each case gets a new communicator, so that its wildcards meet only its own messages. */
extern MPI_Comm comm;
extern int rank, ranks, next, previous;

/* Ends the whole job: the other ranks would wait for this one for ever. */
__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line,
							     const char *format, ...);
void expect_equal_at(const char *file, int line, const char *what, long actual, long expected);

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define EXPECT_EQUAL(actual, expected) \
	expect_equal_at(__FILE__, __LINE__, #actual, (actual), (expected))

/* A send or a receive with its own buffer. Its bytes depend on their offset, the sender and an id.
 */
struct message {
	uint8_t *bytes;
	int length;
	MPI_Request request;
};

/* Lengths that providers treat differently: empty, inline, eager and rendezvous. */
#define TYPICAL_LENGTHS 5
extern const int typical_lengths[TYPICAL_LENGTHS];

void fill_payload(uint8_t *bytes, int length, int sender, int id);
void expect_payload(const uint8_t *bytes, int length, int sender, int id);
/* What this rank has received from others and checked: Weft must have carried at least that. */
long checked_bytes(void);

struct message outgoing_message(int length, int id);
struct message incoming_message(int capacity);
struct message start_send(int length, int id, int destination, int tag);
struct message start_receive(int capacity, int source, int tag);

/* These three wait for the request, if there is one, and free the buffer. */
void finish_send(struct message *send);
MPI_Status finish_receive(struct message *receive, int length, int id);
void cancel_receive(struct message *receive);

/* Checks a finished receive's payload and that the bytes after it are untouched, and frees it. */
void expect_received(struct message *receive, int length, int sender, int id);
void expect_status(const MPI_Status *status, int source, int tag, int length);

void receive_from_previous(int length, int id, int tag);
/* Returns once the messages that the previous rank has started can be matched here. */
void await_previous_sends(void);

#endif
