/* A job on its way to a server. */
#pragma once

#include "worker.h"

void request_send(int socket, const struct job *job);

/* Fills `job`, and the `options` that it points to. Ends the process if the request is bad. */
void request_receive(int socket, struct options *options, struct job *job);
