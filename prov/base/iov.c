/* Slicing and copying buffers of several parts. */
#include "base/iov.h"

size_t weft_iov_slice(struct weft_iov *slice, const struct iovec *parts, size_t count,
		      size_t offset, size_t size)
{
	size_t taken = 0;

	slice->count = 0;
	for (size_t i = 0; i < count && taken < size && slice->count < WEFT_IOV_LIMIT; i++) {
		if (offset >= parts[i].iov_len) {
			offset -= parts[i].iov_len;
			continue;
		}
		size_t length = weft_min(parts[i].iov_len - offset, size - taken);

		/* In integers: the parts may describe another process, or start at address 0. */
		slice->parts[slice->count++] =
			(struct iovec){(uint8_t *)((uintptr_t)parts[i].iov_base + offset), length};
		taken += length;
		offset = 0;
	}
	return taken;
}

/* A peer's access can have more parts than a slice holds, so these take one after another. */
size_t weft_iov_gather_with(weft_copier *copy, uint8_t *to, const struct iovec *parts, size_t count,
			    size_t offset, size_t size)
{
	struct weft_iov slice;
	size_t done = 0;

	while (done < size && weft_iov_slice(&slice, parts, count, offset + done, size - done)) {
		for (size_t i = 0; i < slice.count; done += slice.parts[i++].iov_len)
			copy(to + done, slice.parts[i].iov_base, slice.parts[i].iov_len);
	}
	return done;
}

size_t weft_iov_gather(uint8_t *to, const struct iovec *parts, size_t count, size_t offset,
		       size_t size)
{
	return weft_iov_gather_with(weft_copy, to, parts, count, offset, size);
}

size_t weft_iov_scatter_with(weft_copier *copy, const struct iovec *parts, size_t count,
			     size_t offset, const uint8_t *from, size_t size)
{
	struct weft_iov slice;
	size_t done = 0;

	while (done < size && weft_iov_slice(&slice, parts, count, offset + done, size - done)) {
		for (size_t i = 0; i < slice.count; done += slice.parts[i++].iov_len)
			copy(slice.parts[i].iov_base, from + done, slice.parts[i].iov_len);
	}
	return done;
}

size_t weft_iov_scatter(const struct iovec *parts, size_t count, size_t offset, const uint8_t *from,
			size_t size)
{
	return weft_iov_scatter_with(weft_copy, parts, count, offset, from, size);
}

void weft_copy_uncached(uint8_t *to, const uint8_t *from, size_t size)
{
	size_t done = 0;

	for (; size - done >= WEFT_CACHE_LINE; done += WEFT_CACHE_LINE) {
		memcpy(to + done, from + done, WEFT_CACHE_LINE);
		/* Or the compiler would turn the loop back into memcpy. */
		__asm__ volatile("" : : : "memory");
	}
	weft_copy(to + done, from + done, size - done);
}
