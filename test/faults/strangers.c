/* Callers and listeners that do not know the secret. Leaving checks that they caused no entry. */
#include "stranger.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define STRANGER BYSTANDER
/* The most that a listener keeps waiting for their hello. */
#define CALLER_LIMIT 512
/* What the links between the other two ranks may take, at their busiest, with a device. */
#define GENUINE_DESCRIPTORS 16

static enum weft_link_kind kind_of(const struct rank *self)
{
	return strcmp(self->config->link, "shm") == 0 ? WEFT_LINK_SHM : WEFT_LINK_TCP;
}

/* Connects, and takes the challenge if one is due. */
static int call(const struct rank *self, int rank, struct weft_challenge *challenge)
{
	int socket = stranger_connect(published_address(self, rank), kind_of(self));

	if (kind_of(self) == WEFT_LINK_TCP)
		stranger_receive(socket, challenge, sizeof(*challenge));
	return socket;
}

static void expect_refusal_of(int socket, const struct weft_greeting *hello)
{
	struct weft_greeting answer, bare = {.preamble = WEFT_PREAMBLE, .kind = WEFT_UNPROVEN};

	stranger_send(socket, hello, sizeof(*hello));
	stranger_receive(socket, &answer, sizeof(answer));
	expect(memcmp((uint8_t *)&answer, (uint8_t *)&bare, sizeof(bare)) == 0);
	expect_equal(stranger_await_hang_up(socket), 0);
}

static void misbehave(struct rank *self, uint64_t seed)
{
	struct weft_greeting hello = {.preamble = WEFT_PREAMBLE, .kind = WEFT_HELLO};
	struct weft_challenge challenge;
	uint8_t junk[2000];
	int socket;

	close(stranger_connect(published_address(self, RECEIVER), kind_of(self)));
	socket = call(self, RECEIVER, &challenge);
	stranger_send(socket, &hello, 1 + random_below(&seed, sizeof(hello) - 1));
	close(socket);

	socket = call(self, RECEIVER, &challenge);
	pattern_fill(junk, sizeof(junk), seed, 0);
	stranger_send(socket, junk, 8 + random_below(&seed, sizeof(junk) - 8));
	expect_equal(stranger_await_hang_up(socket), 0);

	pattern_fill(hello.proof.bytes, sizeof(hello.proof), seed, 0);
	expect_refusal_of(call(self, RECEIVER, &challenge), &hello);
	hello.preamble.version++;
	expect_refusal_of(call(self, RECEIVER, &challenge), &hello);
}

static void await_descriptors(struct rank *self, size_t most)
{
	for (double deadline = now() + self->patience; open_descriptors() > most; usleep(1000))
		expect_that(now() < deadline, "%zu descriptors are open, not %zu",
			    open_descriptors(), most);
}

JOB_TEST(junk_and_wrong_hellos_are_dropped, .ranks = 3, .only = ONCE_PER_LINK, NEVER_TIME_OUT)
{
	round_trip(self);

	size_t descriptors = open_descriptors();
	struct op *any = post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL, .untagged = true));

	barrier(self);
	for (uint64_t i = 0; i < 200 && self->id == STRANGER; i++)
		misbehave(self, i);
	ping_pong(self, 50);
	barrier(self);
	await_descriptors(self, descriptors + GENUINE_DESCRIPTORS);
	cancel(any);
	if (self->id == RECEIVER)
		expect_logged(self->board, RECEIVER, "another wire version");
}

JOB_TEST(silent_caller_is_dropped_in_time, .ranks = 3, .only = ONCE_PER_LINK, PEER_TIMEOUT(1))
{
	struct weft_challenge challenge;

	if (self->id == STRANGER)
		expect_equal(stranger_await_hang_up(call(self, RECEIVER, &challenge)), 0);
	round_trip(self);
	barrier_idle(self);
}

static void crowd_listener(struct rank *self, size_t most_kept)
{
	size_t descriptors = open_descriptors();
	int sockets[900] = {0};

	barrier_idle(self);
	for (size_t i = 0; i < ARRAY_SIZE(sockets) && self->id == STRANGER; i++)
		sockets[i] = stranger_connect(published_address(self, RECEIVER), kind_of(self));
	barrier_idle(self);
	ping_pong(self, 10);
	if (self->id == RECEIVER)
		expect(open_descriptors() <= descriptors + most_kept + GENUINE_DESCRIPTORS);
	barrier_idle(self);
	for (size_t i = 0; i < ARRAY_SIZE(sockets) && self->id == STRANGER; i++)
		close(sockets[i]);
}

JOB_TEST(silent_crowd_is_bounded_and_stalls_nothing, .ranks = 3, .only = ONCE_PER_LINK,
	 NEVER_TIME_OUT)
{
	crowd_listener(self, CALLER_LIMIT);
}

JOB_TEST(silent_crowd_cannot_use_up_a_low_limit, .ranks = 3, .only = ONCE_PER_LINK, NEVER_TIME_OUT)
{
	if (self->id == RECEIVER)
		expect_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}));
	crowd_listener(self, 25);
}

static int take_hello(int listener, const struct weft_challenge *challenge,
		      struct weft_greeting *hello)
{
	int socket = stranger_accept(listener);

	stranger_send(socket, challenge, sizeof(*challenge));
	stranger_receive(socket, hello, sizeof(*hello));
	return socket;
}

/* The sender is given the stranger's port, so that the stranger sees a whole genuine hello. */
JOB_TEST(replayed_hello_is_refused, .ranks = 3, .only = ONCE_PER_NETWORK_LINK)
{
	struct address tapped = *published_address(self, RECEIVER);
	struct weft_challenge challenge, other;
	struct weft_greeting hello, answer;

	tapped.socket.sin6_port = htons(FIXED_PORT);
	if (self->id == SENDER) {
		await_notice(self, STRANGER);
		expect_unreachable(self, rank_insert(self, &tapped), &tapped);
	} else if (self->id == STRANGER) {
		int tap = stranger_listen(&tapped, WEFT_LINK_TCP);
		int first = call(self, RECEIVER, &challenge);

		notify(self, SENDER);

		int sender = take_hello(tap, &challenge, &hello);

		close(tap);
		close(sender);
		expect_refusal_of(call(self, RECEIVER, &other), &hello);
		/* It was good, but only as the answer to its own challenge. */
		stranger_send(first, &hello, sizeof(hello));
		stranger_receive(first, &answer, sizeof(answer));
		expect_equal(answer.kind, WEFT_WELCOME);
		close(first);
	}
	barrier(self);
	round_trip(self);
}

static void expect_no_token(const struct weft_greeting *hello, const struct address *address)
{
	const uint8_t *token = address->bytes + offsetof(struct weft_address, token);

	for (size_t i = 0; i + 8 <= WEFT_TOKEN_SIZE; i++)
		expect(!memmem(hello, sizeof(*hello), token + i, 8));
}

/* The stranger gets a listener on the dead receiver's port. The sender's call there must fail. */
static int inherit_port(struct rank *self, int error)
{
	const struct address *dead = published_address(self, RECEIVER);

	round_trip(self);
	barrier(self);
	if (self->id == RECEIVER)
		await_being_killed();
	if (self->id == STRANGER) {
		await_notice(self, SENDER);

		int heir = stranger_listen(dead, WEFT_LINK_TCP);

		notify(self, SENDER);
		return heir;
	}

	struct op *op = post_receive(self, RECEIVER, MESSAGE());

	kill_rank(self, RECEIVER);
	expect_peer_error(op, dead);
	notify(self, STRANGER);
	await_notice(self, STRANGER);
	op = post_send(self, RECEIVER, MESSAGE(.size = SMALL));
	expect_equal(await_end(op)->entry.err, error);
	expect_peer_error(op, dead);
	return -1;
}

JOB_TEST(silent_heir_to_a_port_stalls_nothing, .ranks = 3, .only = ONCE_PER_NETWORK_LINK,
	 PEER_TIMEOUT(1))
{
	int heir = inherit_port(self, FI_ETIMEDOUT);

	if (self->id == STRANGER) {
		expect_equal(stranger_await_hang_up(stranger_accept(heir)), 0);
		close(heir);
	}
}

JOB_TEST(heir_to_a_port_learns_nothing_and_gets_nothing, .ranks = 3, .only = ONCE_PER_NETWORK_LINK,
	 NEVER_TIME_OUT)
{
	const struct address *dead = published_address(self, RECEIVER);
	int heir = inherit_port(self, FI_EACCES);
	struct weft_challenge challenge;
	struct weft_greeting hello;

	if (self->id != STRANGER)
		return;

	/* It passes the sender's own challenge back, in the hope of getting in there. */
	int back = call(self, SENDER, &challenge);
	int socket = take_hello(heir, &challenge, &hello);

	expect_no_token(&hello, dead);
	expect_no_token(&hello, published_address(self, SENDER));
	expect_refusal_of(back, &hello);
	hello.kind = WEFT_WELCOME;
	stranger_send(socket, &hello, sizeof(hello));
	expect_equal(stranger_await_hang_up(socket), 0);
	close(heir);
}

static void expect_listener_refused(struct rank *self, const struct weft_challenge *challenge,
				    const char *cause)
{
	struct address address = *published_address(self, RECEIVER);

	address.socket.sin6_port = htons(FIXED_PORT);

	int listener = stranger_listen(&address, WEFT_LINK_TCP);
	struct op *send = post_send(self, rank_insert(self, &address), MESSAGE(.size = SMALL));
	int socket = stranger_accept(listener);

	stranger_send(socket, challenge, sizeof(*challenge));
	expect(strstr(await_end(send)->cause, cause));
	expect_peer_error(send, &address);
	expect_equal(stranger_await_hang_up(socket), 0);
	close(listener);
}

/* The kernel can lose a connection like this if its listener closes during the handshake. */
JOB_TEST(call_that_vanishes_without_a_reset_fails, .ranks = 1, .only = ON(CONFIG_TCP4),
	 NEVER_TIME_OUT, .traffic = TRAFFIC_UNCHECKED)
{
	struct address address = *published_address(self, self->id);

	address.socket.sin6_port = htons(FIXED_PORT);

	int listener = stranger_listen(&address, WEFT_LINK_TCP);
	struct op *send = post_send(self, rank_insert(self, &address), MESSAGE(.size = SMALL));
	int socket = stranger_accept(listener);

	expect_ok(setsockopt(socket, IPPROTO_TCP, TCP_REPAIR, &(int){1}, sizeof(int)));
	close(socket);
	close(listener);
	expect_peer_error(send, &address);
}

JOB_TEST(foreign_listeners_are_named, .ranks = 2, .only = ON(CONFIG_TCP4))
{
	const struct weft_challenge junk = {.preamble = {1, 2}};
	const struct weft_challenge newer = {.preamble = {WEFT_WIRE_MAGIC, WEFT_WIRE_VERSION + 1}};

	if (self->id == SENDER) {
		expect_listener_refused(self, &junk, "not Weft");
		expect_listener_refused(self, &newer, "another version");
	}
	round_trip(self);
}
