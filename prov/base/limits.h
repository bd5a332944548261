/* The limits that fi_getinfo advertises and the layers below it enforce. */
#pragma once

#include <stddef.h>

#define WEFT_IOV_LIMIT 8
#define WEFT_INJECT_SIZE 4096
#define WEFT_MAX_MESSAGE_SIZE ((size_t)1 << 46)
/* Sends in flight, or receives posted, on one endpoint. Past it, a post gets -FI_EAGAIN. */
#define WEFT_QUEUE_LIMIT ((size_t)1 << 22)
/* What fi_getinfo reports without a hint; some clients size their own pools by it. */
#define WEFT_QUEUE_DEFAULT 16384
#define WEFT_AUTH_KEY_LIMIT 256
/* The text of an error entry, with its terminator. */
#define WEFT_ERROR_TEXT_SIZE 192
/* Remote ranges in one RMA or atomic call. */
#define WEFT_RANGE_LIMIT 4
/* The bytes that one atomic call may change. */
#define WEFT_ATOMIC_LIMIT ((size_t)4096)
/* Transmit or receive contexts of a scalable endpoint. */
#define WEFT_CONTEXT_LIMIT 256
