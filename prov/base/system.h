/* Descriptors and threads, as a guest in someone else's process should make them. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

/* Doubles the soft limit on descriptors, up to the hard one. False if it is there. Keeps errno. */
bool weft_raise_fd_limit(void);
/* Raises the limit before the application's own calls run into it. Returns `fd`. */
int weft_keep_fd_headroom(int fd);

/* The descriptor that `call` makes, or -errno. A job with many peers outgrows the soft limit. */
#define weft_new_fd(call) \
	__extension__({ \
		int weft_fd; \
		do \
			weft_fd = (call); \
		while (weft_fd < 0 && errno == EMFILE && weft_raise_fd_limit()); \
		weft_fd < 0 ? -errno : weft_keep_fd_headroom(weft_fd); \
	})

/* Starts a thread with every signal blocked. */
int weft_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
