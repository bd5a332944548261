/* A whole life of two endpoints in one process, in which anything may fail but nothing may hang. */
#pragma once

#include "sandbox.h"

/*
 * Opens every kind of object, sends each way, and closes. `relieve` ends the hardship once anything
 * has failed, and endpoints that are open must then work; it may be NULL. Returns the first error,
 * negative, which must be `cause` or come with a line that names it.
 */
int attempt_life(struct rank *self, int cause, void (*relieve)(void));
