/* Abstract Unix sockets between one user's processes, and the memory that they pass. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define WEFT_LOCAL_FD_LIMIT 4
/* For listen. The kernel cuts it to net.core.somaxconn, which may be well above SOMAXCONN. */
#define WEFT_BACKLOG_LIMIT INT32_MAX

struct weft_local_name {
	struct sockaddr_un address;
	socklen_t size;
};

/* "weft/" and the formatted text. */
WEFT_PRINTF(1) struct weft_local_name weft_local_name(const char *format, ...);

/* Each gives a non-blocking SOCK_SEQPACKET socket, or -errno. */
int weft_local_listen(const struct weft_local_name *name);
int weft_local_connect(const struct weft_local_name *name);

/* The peer's pid, 0 if it has none here, or -FI_EACCES unless it is surely this user. */
pid_t weft_local_peer(int fd);
/* For any connected socket: the other side will send no more. */
bool weft_has_hung_up(int fd);

/* One message with up to WEFT_LOCAL_FD_LIMIT descriptors. Neither blocks. */
int weft_local_send(int fd, const void *data, size_t size, const int *fds, size_t fd_count);
/* The message's size, 0 at hang-up, or -errno. Descriptors that did not come are -1. */
ssize_t weft_local_receive(int fd, void *data, size_t size, int *fds, size_t fd_count);

/* A memfd of zeros whose size cannot change, or -errno. */
int weft_sealed_memfd(const char *label, size_t size);
/* The size of a received memfd, or -FI_EIO if it could shrink under a mapping. */
ssize_t weft_sealed_size(int fd);
/* Maps it for this process and not its children. NULL sets errno. */
uint8_t *weft_map_shared(int fd, size_t size);
