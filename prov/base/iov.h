/* Buffers made of several parts. */
#pragma once

#include "base/compiler.h"
#include "base/limits.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>

struct weft_iov {
	size_t count;
	struct iovec parts[WEFT_IOV_LIMIT];
};

WEFT_INLINE size_t weft_min(size_t a, size_t b)
{
	return a < b ? a : b;
}

WEFT_INLINE size_t weft_max(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* memcpy, without the call for the sizes that latency is judged by. */
WEFT_INLINE void weft_copy(uint8_t *to, const uint8_t *from, size_t size)
{
	if (size > 32) {
		memcpy(to, from, size);
	} else if (size > 16) {
		memcpy(to, from, 16);
		memcpy(to + size - 16, from + size - 16, 16);
	} else if (size >= 8) {
		memcpy(to, from, 8);
		memcpy(to + size - 8, from + size - 8, 8);
	} else if (size >= 4) {
		memcpy(to, from, 4);
		memcpy(to + size - 4, from + size - 4, 4);
	} else if (size) {
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
}

/*
 * For bytes that are in no cache of ours. Over WEFT_STRING_COPY, memcpy uses a string instruction,
 * which on Zen reads them at a third of the speed for some alignments.
 */
#define WEFT_STRING_COPY (2 * WEFT_KIB)
void weft_copy_uncached(uint8_t *to, const uint8_t *from, size_t size);

/* SIZE_MAX if the sum overflows. */
WEFT_INLINE size_t weft_iov_size(const struct iovec *parts, size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++) {
		if (__builtin_add_overflow(size, parts[i].iov_len, &size))
			return SIZE_MAX;
	}
	return size;
}

/* Up to `size` bytes from `offset` on, in as many parts as fit. Returns the number of bytes. */
size_t weft_iov_slice(struct weft_iov *slice, const struct iovec *parts, size_t count,
		      size_t offset, size_t size);

/* Each copies `size` bytes, or as many as the parts have after `offset`, and returns that. */
size_t weft_iov_gather(uint8_t *to, const struct iovec *parts, size_t count, size_t offset,
		       size_t size);
size_t weft_iov_scatter(const struct iovec *parts, size_t count, size_t offset, const uint8_t *from,
			size_t size);

typedef void weft_copier(uint8_t *to, const uint8_t *from, size_t size);
size_t weft_iov_gather_with(weft_copier *copy, uint8_t *to, const struct iovec *parts, size_t count,
			    size_t offset, size_t size);
size_t weft_iov_scatter_with(weft_copier *copy, const struct iovec *parts, size_t count,
			     size_t offset, const uint8_t *from, size_t size);

/* Copies the first `size` bytes of the parts, which have that many. */
WEFT_INLINE void weft_iov_pack(uint8_t *to, const struct iovec *parts, size_t count, size_t size)
{
	if (weft_likely(count == 1))
		weft_copy(to, parts->iov_base, size);
	else
		weft_iov_gather(to, parts, count, 0, size);
}

/* Fills the parts from their start with as much of `from` as fits. */
WEFT_INLINE void weft_iov_fill(const struct iovec *parts, size_t count, const uint8_t *from,
			       size_t size)
{
	if (weft_unlikely(count != 1)) {
		weft_iov_scatter(parts, count, 0, from, size);
		return;
	}
	size = weft_min(size, parts->iov_len);
	if (weft_likely(size <= WEFT_STRING_COPY))
		weft_copy(parts->iov_base, from, size);
	else
		weft_copy_uncached(parts->iov_base, from, size);
}
