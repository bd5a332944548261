/* Abstract Unix sockets, their credentials, passed descriptors and sealed memory. */
#include "base/local.h"

#include "base/log.h"
#include "base/system.h"

#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "\0weft/"

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(WEFT_LOCAL_FD_LIMIT * sizeof(int))];
};

/* What the kernel reports for every user that this namespace does not map. */
static uid_t overflow_uid = 65534;

struct weft_local_name weft_local_name(const char *format, ...)
{
	struct weft_local_name name = {.address = {.sun_family = AF_UNIX, .sun_path = PREFIX}};
	char *text = name.address.sun_path + sizeof(PREFIX) - 1;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(name.address.sun_path) - (sizeof(PREFIX) - 1), format, arguments);
	va_end(arguments);
	name.size = text + strlen(text) - (char *)&name.address;
	return name;
}

static int new_socket(void)
{
	return weft_new_fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

static int close_on_error(int fd)
{
	int error = errno;

	close(fd);
	return -error;
}

int weft_local_listen(const struct weft_local_name *name)
{
	int fd = new_socket();

	if (fd >= 0 && (bind(fd, &name->address, name->size) || listen(fd, WEFT_BACKLOG_LIMIT)))
		return close_on_error(fd);
	return fd;
}

int weft_local_connect(const struct weft_local_name *name)
{
	int fd = new_socket();

	if (fd >= 0 && connect(fd, &name->address, name->size))
		return close_on_error(fd);
	return fd;
}

static void read_overflow_uid(void)
{
	FILE *file = fopen("/proc/sys/kernel/overflowuid", "re");
	char text[16];

	if (!file)
		return;
	if (fgets(text, sizeof(text), file))
		overflow_uid = strtoul(text, NULL, 10);
	fclose(file);
}

pid_t weft_local_peer(int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct ucred peer;
	socklen_t size = sizeof(peer);

	pthread_once(&once, read_overflow_uid);
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return -errno;
	if (peer.uid != geteuid() || peer.uid == overflow_uid)
		return weft_refuse(FI_EACCES, CORE, "a local peer's uid %u is %s", peer.uid,
				   peer.uid == overflow_uid ? "the overflow uid" : "not ours");
	return peer.pid;
}

bool weft_has_hung_up(int fd)
{
	struct pollfd socket = {.fd = fd, .events = POLLRDHUP};

	return TEMP_FAILURE_RETRY(poll(&socket, 1, 0)) > 0;
}

int weft_local_send(int fd, const void *data, size_t size, const int *fds, size_t fd_count)
{
	struct iovec part = {.iov_base = (void *)data, .iov_len = size};
	struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
	union rights rights = {.space = {0}};

	if (fd_count) {
		rights.header.cmsg_len = CMSG_LEN(fd_count * sizeof(*fds));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), fds, fd_count * sizeof(*fds));
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(*fds));
	}
	return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t weft_local_receive(int fd, void *data, size_t size, int *fds, size_t fd_count)
{
	union rights rights;
	struct iovec part = {.iov_base = data, .iov_len = size};
	/* With the exact length, the kernel closes any surplus descriptors. */
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = CMSG_LEN(fd_count * sizeof(*fds))};

	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;

	ssize_t received = recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (received < 0)
		return -errno;

	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	return received;
}

int weft_sealed_memfd(const char *label, size_t size)
{
	struct rlimit limit;

	/* Growing it would raise SIGXFSZ, which kills. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur)
		return weft_refuse(
			EFBIG, CORE,
			"%zu bytes of shared memory exceed the file size limit (ulimit -f)", size);

	int fd = weft_new_fd(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (fd >= 0 && (ftruncate(fd, (off_t)size) ||
			fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)))
		return close_on_error(fd);
	return fd;
}

ssize_t weft_sealed_size(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status))
		return weft_refuse(FI_EIO, CORE, "a peer's memory is not sealed against shrinking");
	return status.st_size;
}

uint8_t *weft_map_shared(int fd, size_t size)
{
	uint8_t *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (base == MAP_FAILED)
		return NULL;
	madvise(base, size, MADV_DONTFORK);
	return base;
}
