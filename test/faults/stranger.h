/* Plain sockets with which a test plays someone who is not part of the job. */
#pragma once

#include "link/greeting.h"
#include "sandbox.h"

/* Each is a blocking socket for the TCP port or the local name of an IPv4 address. */
int stranger_connect(const struct address *address, enum weft_link_kind kind);
int stranger_listen(const struct address *address, enum weft_link_kind kind);
int stranger_accept(int listener);

void stranger_send(int socket, const void *bytes, size_t size);
void stranger_receive(int socket, void *bytes, size_t size);
/* Reads until the other side hangs up, and closes. Returns the bytes; a descriptor is a failure. */
size_t stranger_await_hang_up(int socket);
