/* Any hello for the listener and any answer for the dialer, with a true proof or without. */
#include "subject.h"

#include "link/shm/layout.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum plan {
	LOCAL = 1,
	SIGNED = 2,
	DIALED = 4,
	CUT_SHORT = 8,
	GIFTS = 0x30
};

/* What a local greeting brings: a pool, or one that is small, unsealed or missing. */
static int make_gift(uint8_t plan)
{
	if (!(plan & LOCAL) || (plan & GIFTS) == GIFTS)
		return -1;
	if (plan & 0x20)
		return memfd_create("unsealed", 0);
	return weft_sealed_memfd("gift", plan & 0x10 ? WEFT_SHM_PAGE : WEFT_SHM_POOL_SIZE);
}

/* The input changes a plausible greeting, bit by bit. */
static void send_greeting(int socket, uint8_t plan, struct input input,
			  const struct weft_nonce *nonce)
{
	struct weft_greeting greeting = {.preamble = WEFT_PREAMBLE,
					 .kind = plan & DIALED ? WEFT_WELCOME : WEFT_HELLO,
					 .lane = sizeof(struct weft_shm_header)};
	size_t size = plan & CUT_SHORT && !(plan & DIALED) ? input.size : sizeof(greeting);
	int gift = make_gift(plan);
	uint8_t bytes[sizeof(greeting)];

	memcpy(bytes, &greeting, sizeof(bytes));
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] ^= take_byte(&input);
	memcpy(&greeting, bytes, sizeof(bytes));
	/* The opponent's token is the subject's own. */
	if (plan & SIGNED)
		weft_greeting_sign(&greeting, &subject.station->port.listener.secret, nonce);
	weft_local_send(socket, &greeting, weft_min(size, sizeof(greeting)), &gift, gift >= 0);
	if (gift >= 0)
		close(gift);
}

static int blocking(int socket)
{
	require(socket >= 0 && !fcntl(socket, F_SETFL, 0));
	return socket;
}

/* With a reset, which leaves no port waiting. */
static void hang_up(int socket)
{
	setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
	close(socket);
}

static void call_subject(uint8_t plan, struct input input)
{
	const union weft_socket_address *address = &subject.station->port.listener.address.socket;
	struct weft_local_name name = weft_greeting_place(address);
	int fd = blocking(plan & LOCAL ? weft_local_connect(&name)
				       : socket(AF_INET, SOCK_STREAM, 0));
	struct weft_challenge challenge = {0};
	struct weft_greeting answer = {0};

	if (!(plan & LOCAL)) {
		/* libFuzzer's alarm may interrupt it, and then it goes on by itself. */
		require(!connect(fd, &address->any, weft_socket_size(address)) || errno == EINTR);
		require(TEMP_FAILURE_RETRY(recv(fd, &challenge, sizeof(challenge), MSG_WAITALL)) >
			0);
	}
	send_greeting(fd, plan, input, &challenge.nonce);
	shutdown(fd, SHUT_WR);
	TEMP_FAILURE_RETRY(recv(fd, &answer, sizeof(answer), 0));
	require(plan & SIGNED || answer.kind != WEFT_WELCOME);
	hang_up(fd);
}

static void answer_subject(uint8_t plan, struct input input)
{
	struct weft_local_name name = weft_greeting_place(&subject.opponent.socket);
	int listener =
		plan & LOCAL ? blocking(weft_local_listen(&name)) : subject.opponent_listener;
	const struct weft_challenge challenge = {.preamble = WEFT_PREAMBLE};
	struct ticket ticket = {0};
	struct weft_greeting hello;

	require(!fi_tsend(subject.ep, "", 1, NULL, OPPONENT, 0, ticket_for(&ticket)));

	int fd = TEMP_FAILURE_RETRY(accept(listener, NULL, NULL));

	if (plan & LOCAL)
		close(listener);
	else
		require(!weft_local_send(fd, &challenge, sizeof(challenge), NULL, 0));
	require(TEMP_FAILURE_RETRY(recv(fd, &hello, sizeof(hello), 0)) == sizeof(hello));
	send_greeting(fd, plan, input, &hello.nonce);
	hang_up(fd);
	subject_await(&ticket);
	require(plan & SIGNED || ticket.error);
}

void fuzz_greeting(struct input input)
{
	uint8_t plan = take_byte(&input);

	(plan & DIALED ? answer_subject : call_subject)(plan, input);
	subject_recover();
}
