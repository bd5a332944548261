/* Atomic accesses that order nothing, for fields that a reader may catch changing. */
#pragma once

#include <stdatomic.h>

#define weft_load_relaxed(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define weft_store_relaxed(field, value) \
	atomic_store_explicit(&(field), value, memory_order_relaxed)
