/*
 * How a link begins. On the network the listener sends a challenge; the dialer answers with a
 * hello, and the listener with a welcome. Each greeting proves knowledge of the listener's token
 * and key without revealing them. Local peers of one uid need no challenge.
 */
#pragma once

#include "base/address.h"
#include "base/local.h"
#include "base/settings.h"
#include "link/verbs/card.h"

#define WEFT_WIRE_MAGIC 0x74666557
#define WEFT_WIRE_VERSION 3
#define WEFT_GREETING_DATA_LIMIT 256

struct weft_secret {
	uint8_t bytes[32];
};

struct weft_nonce {
	uint8_t bytes[16];
};

struct weft_preamble {
	uint32_t magic, version;
};

struct weft_challenge {
	struct weft_preamble preamble;
	struct weft_nonce nonce;
};

enum weft_greeting_kind {
	WEFT_HELLO = 1,	       /* From one connectionless endpoint to another. */
	WEFT_HELLO_CONNECTION, /* From fi_connect to a passive endpoint. */
	WEFT_WELCOME,
	WEFT_REJECTED, /* By the application. */
	WEFT_UNPROVEN, /* The hello had a wrong proof, so this has none. */
	WEFT_MISDIRECTED,
	WEFT_OVERLOADED,
};

/* What the application says when it connects, accepts or rejects. */
struct weft_greeting_data {
	uint32_t size;
	uint8_t bytes[WEFT_GREETING_DATA_LIMIT];
};

struct weft_greeting {
	struct weft_preamble preamble;
	uint64_t incarnation;
	uint32_t kind;
	uint32_t allowance; /* What the other side may send before it hears from us. */
	struct weft_identity identity;
	union weft_socket_address target; /* What the dialer dialed. */
	struct weft_nonce nonce;
	uint32_t lane;	       /* Shared memory: the offset of the sender's lane, */
	uint8_t bell_bit;      /* the bit that wakes it, */
	uint8_t barriers;      /* and whether it can issue a membarrier. */
	uint16_t last_context; /* The highest receive context that may be addressed. */
	uint8_t probe_seconds; /* TCP: how often it must hear from the other side's kernel. */
	uint8_t unused[3];
	struct weft_verbs_card verbs;
	struct weft_greeting_data data;
	struct weft_secret proof;
};
static_assert(sizeof(struct weft_greeting) == 448, "peers read this");

/* A message being received. Starts as WEFT_INBOX_INIT. */
struct weft_inbox {
	union {
		struct weft_preamble preamble;
		struct weft_challenge challenge;
		struct weft_greeting greeting;
	};
	size_t received;
	int fd; /* What came with it, or -1. */
};

#define WEFT_INBOX_INIT ((struct weft_inbox){.fd = -1})
#define WEFT_PREAMBLE ((struct weft_preamble){WEFT_WIRE_MAGIC, WEFT_WIRE_VERSION})

struct weft_secret weft_secret_of(const struct weft_address *listener,
				  const struct weft_auth_key *key);

/* `nonce` is the other side's latest. */
void weft_greeting_sign(struct weft_greeting *greeting, const struct weft_secret *secret,
			const struct weft_nonce *nonce);
bool weft_greeting_is_proven(const struct weft_greeting *greeting, const struct weft_secret *secret,
			     const struct weft_nonce *nonce);

/* With `fd` unless that is -1. -EAGAIN: too many descriptors are in flight; try later. */
int weft_greeting_send(int socket, const struct weft_greeting *greeting, int fd);

/* 0 once `size` bytes are in; -EAGAIN; -EPROTO for junk; -EPROTONOSUPPORT for another version. */
int weft_inbox_receive(struct weft_inbox *inbox, int socket, size_t size, bool brings_fd);
void weft_inbox_clear(struct weft_inbox *inbox);

/* The abstract Unix socket of whoever listens on `socket`. */
struct weft_local_name weft_greeting_place(const union weft_socket_address *socket);
