/* Linked into a copy of the plugin with --wrap, so that any one of its calls can fail. */
#include "injection.h"

#include <ifaddrs.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* clang-format off */
WRAP(malloc, void *, NULL, (size_t a), a)
WRAP(calloc, void *, NULL, (size_t a, size_t b), a, b)
WRAP(realloc, void *, NULL, (void *a, size_t b), a, b)
WRAP(reallocarray, void *, NULL, (void *a, size_t b, size_t c), a, b, c)
WRAP(aligned_alloc, void *, NULL, (size_t a, size_t b), a, b)
WRAP(strdup, char *, NULL, (const char *a), a)
WRAP(fi_dupinfo, struct fi_info *, NULL, (const struct fi_info *a), a)
WRAP(mmap, void *, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f), a, b, c, d, e, f)
WRAP(memfd_create, int, -1, (const char *a, unsigned b), a, b)
WRAP(ftruncate, int, -1, (int a, off_t b), a, b)
WRAP(fcntl, int, -1, (int a, int b, long c), a, b, c)
WRAP(open, int, -1, (const char *a, int b, mode_t c), a, b, c)
WRAP(fstat, int, -1, (int a, struct stat *b), a, b)
WRAP(pipe2, int, -1, (int *a, int b), a, b)
WRAP(eventfd, int, -1, (unsigned a, int b), a, b)
WRAP(timerfd_create, int, -1, (int a, int b), a, b)
WRAP(epoll_create1, int, -1, (int a), a)
WRAP(socket, int, -1, (int a, int b, int c), a, b, c)
WRAP(bind, int, -1, (int a, const struct sockaddr *b, socklen_t c), a, b, c)
WRAP(listen, int, -1, (int a, int b), a, b)
WRAP(connect, int, -1, (int a, const struct sockaddr *b, socklen_t c), a, b, c)
WRAP(accept4, int, -1, (int a, struct sockaddr *b, socklen_t *c, int d), a, b, c, d)
WRAP(getsockname, int, -1, (int a, struct sockaddr *b, socklen_t *c), a, b, c)
WRAP(getsockopt, int, -1, (int a, int b, int c, void *d, socklen_t *e), a, b, c, d, e)
WRAP(setsockopt, int, -1, (int a, int b, int c, const void *d, socklen_t e), a, b, c, d, e)
WRAP(send, ssize_t, -1, (int a, const void *b, size_t c, int d), a, b, c, d)
WRAP(sendmsg, ssize_t, -1, (int a, const struct msghdr *b, int c), a, b, c)
WRAP(recvmsg, ssize_t, -1, (int a, struct msghdr *b, int c), a, b, c)
WRAP(getifaddrs, int, -1, (struct ifaddrs **a), a)
WRAP(pthread_create, int, ENOMEM, (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), a, b, c, d)
/* clang-format on */

int real_epoll_ctl(int epoll, int change, int fd,
		   struct epoll_event *event) __asm__("__real_epoll_ctl");
int wrap_epoll_ctl(int epoll, int change, int fd,
		   struct epoll_event *event) __asm__("__wrap_epoll_ctl");

/* Only adding takes memory. */
int wrap_epoll_ctl(int epoll, int change, int fd, struct epoll_event *event)
{
	if (change != EPOLL_CTL_ADD || !injection_is_due("epoll_ctl"))
		return real_epoll_ctl(epoll, change, fd, event);
	errno = ENOMEM;
	return -1;
}
