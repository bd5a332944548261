/* A typed array that grows. Unlike utarray's, its growth may fail without ending the process. */
#pragma once

#include "base/compiler.h"
#include "base/iov.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* Starts as zeros. Release it with free(vector.at). */
#define WEFT_VECTOR(type) \
	struct { \
		__typeof__(type) *at; \
		uint32_t count, room; \
	}

/* NULL, and nothing changed, without memory. */
static inline void *weft_vector_grow(void *items, uint32_t *room, size_t wanted, size_t item_size)
{
	size_t next = weft_max(wanted, 2 * (size_t)*room);
	void *grown = next <= UINT32_MAX ? reallocarray(items, next, item_size) : NULL;

	if (grown)
		*room = next;
	return grown;
}

/* Makes room for `more` items, or is false. */
#define weft_vector_reserve(vector, more) \
	__extension__({ \
		size_t weft_wanted = (size_t)(vector)->count + (more); \
		bool weft_fits = weft_wanted <= (vector)->room; \
		if (weft_unlikely(!weft_fits)) { \
			void *weft_grown = \
				weft_vector_grow((vector)->at, &(vector)->room, weft_wanted, \
						 sizeof(__typeof__(*(vector)->at))); \
			weft_fits = weft_grown; \
			if (weft_grown) \
				(vector)->at = weft_grown; \
		} \
		weft_fits; \
	})

#define weft_vector_push(vector, ...) \
	(weft_vector_reserve(vector, 1) && ((vector)->at[(vector)->count++] = (__VA_ARGS__), true))

#define WEFT_EACH(item, vector) \
	for (__typeof__(*(vector).at) *(item) = (vector).at; \
	     (item) && (item) < (vector).at + (vector).count; (item)++)
