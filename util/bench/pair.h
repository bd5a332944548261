/* Runs a job in two fresh processes. */
#pragma once

#include "worker.h"

/*
 * Fills one outcome for each point and returns their number. If the provider cannot run a point,
 * returns that point's index instead, with the reason in its outcome; the outcomes before it are
 * then unconfirmed and must not be used. Any other failure ends the program.
 */
size_t pair_run(const struct job *job, struct outcome *outcomes);
