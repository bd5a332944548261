/* Pinning, among the CPUs that the process is allowed. */
#pragma once

unsigned allowed_cpu_count(void);

/* Pins the calling thread to the allowed CPU of that rank, or to the last one. */
void pin_to_cpu(unsigned rank);
