/* Proving, sending and receiving greetings. */
#include "link/greeting.h"

#include "base/system.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

struct weft_secret weft_secret_of(const struct weft_address *listener,
				  const struct weft_auth_key *key)
{
	struct weft_secret secret;

	crypto_generichash(secret.bytes, sizeof(secret), key->bytes, key->size, listener->token,
			   sizeof(listener->token));
	return secret;
}

static struct weft_secret proof_of(const struct weft_greeting *greeting,
				   const struct weft_secret *secret, const struct weft_nonce *nonce)
{
	struct weft_greeting text = *greeting;
	struct weft_secret proof;

	/* The nonce stands in for the proof. The kind keeps a hello from passing for a welcome. */
	text.proof = (struct weft_secret){0};
	memcpy(&text.proof, nonce, sizeof(*nonce));
	crypto_generichash(proof.bytes, sizeof(proof), (const uint8_t *)&text, sizeof(text),
			   secret->bytes, sizeof(*secret));
	return proof;
}

void weft_greeting_sign(struct weft_greeting *greeting, const struct weft_secret *secret,
			const struct weft_nonce *nonce)
{
	greeting->preamble = WEFT_PREAMBLE;
	randombytes_buf(&greeting->nonce, sizeof(greeting->nonce));
	greeting->proof = proof_of(greeting, secret, nonce);
}

bool weft_greeting_is_proven(const struct weft_greeting *greeting, const struct weft_secret *secret,
			     const struct weft_nonce *nonce)
{
	struct weft_secret proof = proof_of(greeting, secret, nonce);

	return !crypto_verify_32(proof.bytes, greeting->proof.bytes) &&
	       greeting->data.size <= WEFT_GREETING_DATA_LIMIT;
}

int weft_greeting_send(int socket, const struct weft_greeting *greeting, int fd)
{
	int ret;

	/* A new socket has room for the whole of it. Our own limit bounds what is in flight. */
	do
		ret = weft_local_send(socket, greeting, sizeof(*greeting), &fd, fd >= 0);
	while (ret == -ETOOMANYREFS && weft_raise_fd_limit());
	return ret == -ETOOMANYREFS ? -EAGAIN : ret;
}

int weft_inbox_receive(struct weft_inbox *inbox, int socket, size_t size, bool brings_fd)
{
	bool wants_fd = brings_fd && inbox->fd < 0;

	/* At the limit, the kernel would drop a descriptor that comes with the message. */
	if (wants_fd) {
		int spare = weft_new_fd(fcntl(socket, F_DUPFD_CLOEXEC, 0));

		if (spare < 0)
			return spare;
		close(spare);
	}

	ssize_t received = weft_local_receive(socket, (uint8_t *)&inbox->greeting + inbox->received,
					      size - inbox->received, &inbox->fd, wants_fd);
	if (received <= 0)
		return received ? (int)received : -ECONNRESET;
	inbox->received += received;
	if (inbox->received < sizeof(inbox->preamble))
		return -EAGAIN;
	if (inbox->preamble.magic != WEFT_WIRE_MAGIC)
		return -EPROTO;
	if (inbox->preamble.version != WEFT_WIRE_VERSION)
		return -EPROTONOSUPPORT;
	return inbox->received == size ? 0 : -EAGAIN;
}

void weft_inbox_clear(struct weft_inbox *inbox)
{
	if (inbox->fd >= 0)
		close(inbox->fd);
	*inbox = WEFT_INBOX_INIT;
}

struct weft_local_name weft_greeting_place(const union weft_socket_address *socket)
{
	return weft_local_name("%s", weft_socket_text(socket).text);
}
