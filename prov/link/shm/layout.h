/* What two local processes see of each other. Each port has one pool, which its peers map. */
#pragma once

#include "base/compiler.h"
#include "base/relaxed.h"

#include <assert.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#define WEFT_SHM_POOL_SIZE (64 * WEFT_MIB)
#define WEFT_SHM_PAGE ((size_t)4096)
#define WEFT_SHM_SHARES 8

#define WEFT_SHM_HEAPS 64
#define WEFT_SHM_WINDOWS 4096

/* A heap of the owner's, which peers may map through its descriptor. */
struct weft_shm_heap {
	_Atomic uint64_t serial; /* 0 in a free slot. Stored last. */
	_Atomic uint64_t address, size, inode;
	_Atomic int32_t fd;
};

/* A range of the owner's memory that peers may reach by its key. */
struct weft_shm_window {
	alignas(WEFT_CACHE_LINE) _Atomic uint64_t serial; /* Likewise. */
	_Atomic uint64_t key;
	_Atomic uint64_t start; /* What peers call its first byte. */
	_Atomic uint64_t size, address;
	_Atomic uint32_t terms; /* The port's user gives them meaning. */
};

/* The start of a pool. */
struct weft_shm_header {
	/* Writers whose lane asks for attention set their bit here. */
	alignas(WEFT_CACHE_LINE) _Atomic uint64_t doorbell;
	/* Set by the owner before it sleeps. The writer that clears it sends a byte. */
	_Atomic uint32_t sleeping;

	/* Whoever finds this value at this address of the owner may copy to and from it. */
	alignas(WEFT_CACHE_LINE) uint64_t cookie, cookie_address;
	uint32_t unattended; /* The owner's application need not poll for its memory to be reached.
			      */
	_Atomic uint32_t heap_count; /* Slots ever used. */
	_Atomic uint32_t omitted;    /* Keys that are valid though they have no window. */
	struct weft_shm_heap heaps[WEFT_SHM_HEAPS];

	alignas(WEFT_SHM_PAGE) struct weft_shm_window windows[WEFT_SHM_WINDOWS];
};

/* One copy that two processes do together. See proto/share.c. */
struct weft_share {
	alignas(WEFT_CACHE_LINE) _Atomic uint64_t claims;
	_Atomic uint32_t helped; /* Pieces that the helper has finished with. */
	_Atomic uint32_t failed;
};

/*
 * One direction of a link, in the writer's pool. Its frames lie in a chain of segments, the first
 * of which is the rest of the lane's page. Fields written often have a cache line each.
 */
struct weft_shm_lane {
	/* By the reader: the segments it has left. */
	alignas(WEFT_CACHE_LINE) _Atomic uint32_t consumed;
	/* By the writer: its frames may yet make the reader change the reader's memory. */
	_Atomic uint32_t entrusted;

	/* By the reader: it may not be polling, so ring the doorbell. */
	alignas(WEFT_CACHE_LINE) _Atomic uint32_t attention;
	/* By the writer: keep out of its memory. */
	_Atomic uint32_t closed;

	/* By the reader: nonzero while it is inside the writer's memory. */
	alignas(WEFT_CACHE_LINE) _Atomic uint64_t visiting;

	/* The copies that the writer leads. */
	struct weft_share shares[WEFT_SHM_SHARES];
};
static_assert(sizeof(struct weft_shm_lane) == 11 * WEFT_CACHE_LINE, "peers read this");

/*
 * A frame starts on a multiple of WEFT_SHM_LEAST_SLOT with one word, stored last: the segment's
 * stamp in the low half and a weft_packed_frame in the high half.
 */
#define WEFT_SHM_WORD sizeof(uint64_t)
#define WEFT_SHM_LEAST_SLOT 32
#define WEFT_SHM_FIRST_STAMP 0x57656674

enum weft_shm_kind {
	WEFT_SHM_JUMP = 0xf0, /* The body is a struct weft_shm_jump. */
	WEFT_SHM_CHUNK,	      /* Stream bytes, from a cache line after the start on. */
};

struct weft_shm_jump {
	uint32_t offset, size, stamp;
};
